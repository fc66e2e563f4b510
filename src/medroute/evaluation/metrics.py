"""The published metrics. Probabilities are (rows, options) and labels are option indices.

`Scored` computes each metric under row weights, so that a resample is a vector of counts and the rows are
sorted and binned only once.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from medroute.specialist import Floats

Ints = NDArray[np.intp]
SEED = 20260927
BINS = 15
FLOOR = 1e-12


def cluster_codes(groups: Sequence[Hashable | None]) -> Ints:
    """Number the articles in the order of their names as text, then each row that has none, in row order."""
    names = sorted({str(group) for group in groups if group is not None})
    code = {name: number for number, name in enumerate(names)}
    alone = iter(range(len(names), len(names) + len(groups)))
    return np.array([next(alone) if group is None else code[str(group)] for group in groups], dtype=np.intp)


def confidence_bins(confidence: Floats) -> Ints:
    """Which of the equal bins (low, high] each confidence is in."""
    return np.searchsorted(np.linspace(0, 1, BINS + 1)[1:-1], confidence, side="left")


def log_loss(probabilities: ArrayLike, labels: ArrayLike) -> float:
    return float(Scored(probabilities, labels).losses.mean())


def summary(probabilities: ArrayLike, labels: ArrayLike) -> dict[str, float]:
    """log_loss, ece, brier, accuracy and macro_f1."""
    scored = Scored(probabilities, labels)
    return scored.headline(np.ones(len(scored.labels)))


class Scored:
    """One system's probabilities beside the labels."""

    def __init__(self, probabilities: ArrayLike, labels: ArrayLike) -> None:
        self.probabilities = np.asarray(probabilities, dtype=np.float64)
        self.labels = np.asarray(labels, dtype=np.intp)
        self.options: int = self.probabilities.shape[1]
        self.of_label: Floats = self.probabilities[np.arange(len(self.labels)), self.labels]
        self.losses: Floats = -np.log(np.maximum(self.of_label, FLOOR))

    @cached_property
    def answers(self) -> Ints:
        return np.asarray(self.probabilities.argmax(axis=1), dtype=np.intp)

    @cached_property
    def confidence(self) -> Floats:
        return np.asarray(self.probabilities.max(axis=1), dtype=np.float64)

    @cached_property
    def right(self) -> Floats:
        return np.asarray(self.answers == self.labels, dtype=np.float64)

    @cached_property
    def bins(self) -> Ints:
        return confidence_bins(self.confidence)

    @cached_property
    def _squared_errors(self) -> Floats:
        return np.asarray((self.probabilities**2).sum(axis=1) - 2 * self.of_label + 1, dtype=np.float64)

    def confusion(self, weights: Floats) -> Floats:
        """(labels, answers)."""
        cells = np.bincount(self.labels * self.options + self.answers, weights, self.options**2)
        return cells.astype(np.float64).reshape(self.options, self.options)

    def headline(self, weights: Floats) -> dict[str, float]:
        """The five figures of the published tables."""
        total, confusion = weights.sum(), self.confusion(weights)
        occurrences = confusion.sum(axis=0) + confusion.sum(axis=1)
        gaps = np.bincount(self.bins, weights * (self.right - self.confidence))
        return {
            "log_loss": float(weights @ self.losses / total),
            "ece": float(np.abs(gaps).sum() / total),
            "brier": float(weights @ self._squared_errors / total),
            "accuracy": float(confusion.trace() / total),
            "macro_f1": float(
                (2 * confusion.diagonal()[occurrences > 0] / occurrences[occurrences > 0]).mean()
            ),
        }
