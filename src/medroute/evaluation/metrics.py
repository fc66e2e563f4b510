"""The published metrics. Probabilities are (rows, options) and labels are option indices.

`Scored` computes each metric under row weights, so that a resample is a vector of counts and the rows are
sorted and binned only once.
"""

import math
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
    return Scored(probabilities, labels).summary()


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

    def summary(self) -> dict[str, float]:
        return self.headline(np.ones(len(self.labels)))

    def take(self, rows: Ints) -> "Scored":
        return Scored(self.probabilities[rows], self.labels[rows])

    @cached_property
    def _confidence_ranks(self) -> Ints:
        """0 for the most confident rows; equal confidences share a rank."""
        return np.unique(-self.confidence, return_inverse=True)[1]

    def errors_by_coverage(self, weights: Floats) -> Floats:
        """The errors among the 1, 2, ... most confident. Ties share theirs, so row order plays no part."""
        sizes = np.bincount(self._confidence_ranks, weights)
        errors = np.bincount(self._confidence_ranks, weights * (1 - self.right))
        return np.repeat(errors / np.maximum(sizes, 1), sizes.astype(np.intp)).cumsum()

    def selective(self, weights: Floats) -> dict[str, float]:
        """How well confidence ranks the errors last."""
        errors = self.errors_by_coverage(weights)
        total = len(errors)
        covered = np.arange(1, total + 1)
        aurc = float((errors / covered).mean())
        return {
            "aurc": aurc,
            "e_aurc": aurc - float((np.maximum(covered - (total - errors[-1]), 0) / covered).mean()),
            "augrc": float((errors.sum() - errors[-1] / 2) / total**2),
        }

    def ordered(self, weights: Floats) -> dict[str, float]:
        """For options that are levels, in order. Kappa has quadratic weights."""
        levels, shares = np.arange(self.options), self.confusion(weights) / weights.sum()
        apart = np.abs(levels[:, None] - levels)
        by_chance = np.outer(shares.sum(axis=1), shares.sum(axis=0))
        return {
            "weighted_kappa": 1 - ratio((shares * apart**2).sum(), (by_chance * apart**2).sum()),
            "mae": float((shares * apart).sum()),
            "within_one_level": float(shares[apart <= 1].sum()),
        }

    @cached_property
    def _option_ranks(self) -> list[Ints]:
        return [np.unique(column, return_inverse=True)[1] for column in self.probabilities.T]

    def auroc(self, option: int, weights: Floats) -> float:
        """The chance that a row with this label gives it a higher probability than a row without."""
        ranks, is_label = self._option_ranks[option], self.labels == option
        with_label, without = np.bincount(ranks, weights * is_label), np.bincount(ranks, weights * ~is_label)
        return ratio(with_label @ (without.cumsum() - without / 2), with_label.sum() * without.sum())

    def prior(self, shares: Floats | None = None) -> "Scored":
        """The system that always gives `shares`; by default these labels' own, the best constant answer."""
        if shares is None:
            shares = np.bincount(self.labels, minlength=self.options) / len(self.labels)
        return Scored(np.tile(shares, (len(self.labels), 1)), self.labels)


def ratio(part: float, whole: float) -> float:
    """Not a number where the whole is nothing, such as an error rate among no answers."""
    return float(part / whole) if whole else math.nan


def same_answers(old: Floats, new: Floats) -> bool:
    """Fiorillo's rule for two runs: no answer of 0.6 or more changes, and the mean gap is within 0.02."""
    changed = (old.max(axis=1) >= 0.6) & (old.argmax(axis=1) != new.argmax(axis=1))
    return bool(np.abs(new - old).mean() <= 0.02 and not changed.any())
