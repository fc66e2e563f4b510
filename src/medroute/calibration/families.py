"""The four calibration families, applied. Each is softmax(W L + b) on the log-probabilities L."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from medroute.errors import MedrouteError
from medroute.specialist import Floats

FORMAT = 1
FAMILIES = ("temperature", "temperature_intercepts", "vector", "dirichlet_odir")  # simplest first
TEMPERATURES = (0.1, 10.0)


def softmax(logits: Floats) -> Floats:
    """Each row of (rows, options) as probabilities."""
    odds: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds


def log_softmax(logits: Floats) -> Floats:
    """Each row of (rows, options) as log-probabilities."""
    shifted: Floats = logits - logits.max(axis=1, keepdims=True)
    total: Floats = np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return shifted - total


def read_calibration(path: Path) -> dict[str, Any]:
    """Every key of a calibration file; none where there is no file, as for the published tree pool."""
    if not path.exists():
        return {}
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except (OSError, msgspec.DecodeError) as error:
        raise MedrouteError(f"{path} is not a calibration file: {error}. Restore the release.") from error
    version = stored.get("format", FORMAT)
    if not isinstance(version, int) or version > FORMAT:
        raise MedrouteError(f"{path} has format {version}; this medroute reads {FORMAT}. Upgrade medroute.")
    return stored


@dataclass(frozen=True)
class Calibration:
    """A fitted family. The default is a plain softmax."""

    family: str = "temperature"
    params: Any = (0.0,)
    mirror: tuple[int, ...] | None = None  # an exchange of options that the calibration commutes with

    @classmethod
    def load(cls, path: Path) -> "Calibration":
        """The calibration in a file; a plain softmax where there is no file."""
        return cls.from_dict(read_calibration(path), str(path))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], source: str = "the calibration") -> "Calibration":
        if "family" not in stored:
            return cls()
        if stored["family"] not in FAMILIES:
            raise MedrouteError(
                f'{source} names the family "{stored["family"]}"; this medroute knows {", ".join(FAMILIES)}.'
            )
        mirror = stored.get("mirror") or []
        if not isinstance(mirror, list) or not all(place in mirror for place in range(len(mirror))):
            raise MedrouteError(f"{source}: mirror must list each option's index once. Restore the release.")
        return cls(stored["family"], stored.get("params"), tuple(mirror) if mirror else None)

    def apply(self, logits: Floats) -> Floats:
        """Calibrated probabilities from (rows, options) logits. A row's result depends on no other row."""
        logits = np.asarray(logits, dtype=np.float64)
        if self.mirror is None:
            return self._apply(logits)
        # The two terms differ only by rounding. Their mean commutes with the exchange to the last bit.
        order = list(self.mirror)
        return (self._apply(logits) + self._apply(logits[:, order])[:, order]) / 2

    def _apply(self, logits: Floats) -> Floats:
        logits = np.ascontiguousarray(logits)  # the order of a sum, and so its rounding, follows the layout
        weights, intercepts = self.affine(logits.shape[1])
        if self.family in FAMILIES[:2]:  # one scale for all options, so a row's constant drops out
            return softmax(logits * weights[0, 0] + intercepts)
        return softmax(np.einsum("nj,ij->ni", log_softmax(logits), weights) + intercepts)

    def affine(self, options: int) -> tuple[Floats, Floats]:
        """W (options, options) and b (options) from the published layout of `params`."""
        try:
            weights, intercepts = _unpack(self.family, self.params, options)
            fits = weights.shape == (options, options) and intercepts.shape == (options,)
            if fits and np.isfinite(weights).all() and np.isfinite(intercepts).all():
                return weights, intercepts
        except (TypeError, ValueError, KeyError, IndexError):
            pass
        raise MedrouteError(
            f"the calibration's params do not fit the family {self.family} with {options} options. "
            "Restore the release, or refit it with `medroute calibrate`."
        )


def _unpack(family: str, params: Any, options: int) -> tuple[Floats, Floats]:
    if family == "dirichlet_odir":
        return np.array(params["W"], dtype=np.float64), np.array(params["b"], dtype=np.float64)
    values = np.array(params, dtype=np.float64)
    if family == "vector":
        return np.diag(values[:options]), np.append(0.0, values[options:])
    if family == "temperature_intercepts":
        return np.eye(options) / np.exp(values[0]), np.append(0.0, values[1:])
    return np.eye(options) / np.clip(np.exp(values.item()), *TEMPERATURES), np.zeros(options)


def pack(family: str, weights: Floats, intercepts: Floats) -> Any:
    """The published layout of `params` from W and b: the inverse of `Calibration.affine`."""
    if family == "dirichlet_odir":
        return {"W": weights.tolist(), "b": intercepts.tolist()}
    if family == "vector":
        return [*np.diag(weights).tolist(), *intercepts[1:].tolist()]
    log_temperature = -float(np.log(weights[0, 0]))
    return [log_temperature] if family == "temperature" else [log_temperature, *intercepts[1:].tolist()]
