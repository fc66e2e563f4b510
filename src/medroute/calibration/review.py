"""Which answers a person should read, and answer sets, from the statistics in a calibration file.

`bounds.py` writes those statistics and explains them. This side needs numpy alone.
"""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from medroute.calibration.families import read_calibration
from medroute.errors import MedrouteError
from medroute.specialist import Floats

ASSURANCE = 0.9  # the chance, over validation sets, that the promised error rate holds
REFIT = "`medroute calibrate` fits this on your own labelled records"


class Step(Struct, frozen=True):
    """The validation answers whose confidence is at least `confidence`."""

    confidence: float
    answers: int
    errors: int
    effective_answers: float  # how many independent answers they are worth
    expected_error: float  # by their own probabilities, without the labels
    error_bound: float


class Floor(Struct, frozen=True):
    """The options with at least `probability` hold the label at least `coverage` of the time."""

    coverage: float
    probability: float


class Review(Struct, frozen=True):
    """What a question's validation answers allow to be promised. Empty for a release that stores none."""

    review_steps: tuple[Step, ...] = ()  # most confident first
    set_floors: tuple[Floor, ...] = ()  # lowest coverage first
    hand_off_below: float | None = None
    records: int = 0

    @classmethod
    def load(cls, path: Path) -> "Review":
        return cls.from_dict(read_calibration(path), str(path))

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], source: str = "the calibration") -> "Review":
        try:
            return msgspec.convert(stored, cls)
        except msgspec.ValidationError as error:
            raise MedrouteError(f"{source} has damaged review statistics: {error}; {REFIT}.") from error

    def threshold(self, max_error: float) -> float:
        """The least confidence that needs no review; infinite where `max_error` cannot be promised.

        Thresholds are tested in a fixed order, down to the first that fails, so no correction for their
        number is needed. The order starts where the probabilities alone expect the most errors to spare.
        """
        _check_share("the largest error rate", max_error)
        steps, threshold = self.review_steps, math.inf
        margins = [(max_error - step.expected_error) * step.effective_answers for step in steps]
        for step in steps[margins.index(max(margins)) :] if steps else ():
            if step.error_bound > max_error:
                break
            threshold = step.confidence
        return threshold

    def no_threshold(self, max_error: float) -> str | None:
        """Why every answer is marked at `max_error`; None where the rate can be promised."""
        if math.isfinite(self.threshold(max_error)):
            return None
        start = f"an error rate of {max_error:g} cannot be promised, so every answer is marked for review"
        if not self.records:
            return f"{start}: this release stores no validation statistics; {REFIT}"
        rates = (rate / 100 for rate in range(math.floor(100 * max_error) + 1, 100))
        lowest = next((rate for rate in rates if math.isfinite(self.threshold(rate))), None)
        supported = f"support {lowest:g} at best" if lowest else "support no rate"
        return f"{start}: the {self.records:,} validation answers {supported}"

    def floor(self, coverage: float) -> float:
        """The least probability that puts an option in the set; 0 where `coverage` cannot be promised."""
        _check_share("the coverage", coverage)
        return next((floor.probability for floor in self.set_floors if floor.coverage >= coverage), 0.0)

    def no_floor(self, coverage: float) -> str | None:
        """Why every set holds every option at `coverage`; None where smaller sets can be promised."""
        if self.floor(coverage) > 0:
            return None
        reason = "has too few validation answers" if self.records else "stores no validation statistics"
        return f"at a coverage of {coverage:g} every set holds every option: this release {reason}; {REFIT}"


def needs_review(probabilities: Floats, threshold: float) -> NDArray[np.bool_]:
    """For each row of (rows, options), whether a person should read it."""
    marked: NDArray[np.bool_] = ~(probabilities.max(axis=1) >= threshold)
    return marked


def answer_sets(probabilities: Floats, floor: float) -> NDArray[np.bool_]:
    """For each row of (rows, options), which options are in its set. The answer itself always is."""
    members: NDArray[np.bool_] = probabilities >= np.minimum(floor, probabilities.max(axis=1, keepdims=True))
    return members


def _check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise MedrouteError(f"{name} is {value:g}; expected a share between 0 and 1, such as 0.1 or 0.9.")
