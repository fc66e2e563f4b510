"""Choose a calibration family out of fold, fit it, and store what review and hand-off need."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from medroute.calibration.bounds import EVEN_MARGIN, review_statistics
from medroute.calibration.families import FAMILIES, TEMPERATURES, Calibration, log_softmax, pack, softmax
from medroute.calibration.likelihood import Family
from medroute.errors import MedrouteError
from medroute.evaluation.metrics import SEED, Ints, cluster_codes, log_loss
from medroute.specialist import Floats

FOLDS, REPEATS = 5, 20
FEWEST = 5  # examples of each option, and wrong answers, to fit more than a temperature
MOST_DIRICHLET_OPTIONS = 10  # beyond this it has over 110 parameters, too many for a validation set
Groups = Sequence[Hashable | None] | None


@dataclass(frozen=True)
class _Trial:
    """A family fitted on all rows, and how it did on rows that it had not seen."""

    calibration: Calibration
    loss: float
    held_out: Floats  # (rows, options): probabilities, the mean over the repeats


def calibrate(
    logits: ArrayLike, labels: ArrayLike, groups: Groups = None, mirror: Sequence[int] | None = None
) -> dict[str, Any]:
    """The keys of a calibration file, from (rows, options) logits and each row's option index.

    Rows with the same entry in `groups` (an article; None for none) stay in one fold.

    `mirror` marks a reader of comparisons. Its calibration commutes with that exchange of options. It also
    leaves an even answer nearly even, since that is how the reader says that an article is off the subject.
    """
    scores, y, clusters = _checked(logits, labels, groups, mirror)
    trials = _trials(scores, y, clusters, mirror)
    best = min(trials, key=lambda trial: trial.loss)
    return {
        "family": best.calibration.family,
        "params": best.calibration.params,
        **({"mirror": list(mirror)} if mirror else {}),
        "out_of_fold_log_loss": {trial.calibration.family: round(trial.loss, 6) for trial in trials},
        "uncalibrated_log_loss": round(log_loss(Calibration().apply(scores), y), 6),
        **review_statistics(best.calibration.apply(scores), best.held_out, y, clusters),
    }


def out_of_fold_loss(
    logits: ArrayLike, labels: ArrayLike, groups: Groups = None, mirror: Sequence[int] | None = None
) -> float:
    """The best family's out-of-fold log loss: a run's score under the recipe rule."""
    return min(trial.loss for trial in _trials(*_checked(logits, labels, groups, mirror), mirror))


def assign_folds(labels: Ints, clusters: Ints, rng: np.random.Generator, folds: int = FOLDS) -> Ints:
    """Each row's fold. Clusters are shuffled, sorted by their commonest label and dealt out in turn."""
    counts = np.zeros((clusters.max() + 1, labels.max() + 1))
    np.add.at(counts, (clusters, labels), 1)
    present = rng.permutation(np.flatnonzero(counts.any(axis=1)))
    order = present[np.argsort(counts[present].argmax(axis=1), kind="stable")]
    fold = np.zeros(len(counts), dtype=np.intp)
    fold[order] = np.arange(len(order)) % folds
    return fold[clusters]


def _checked(
    logits: ArrayLike, labels: ArrayLike, groups: Groups, mirror: Sequence[int] | None
) -> tuple[Floats, Ints, Ints]:
    scores, y = np.asarray(logits, dtype=np.float64), np.asarray(labels, dtype=np.intp)
    clusters = cluster_codes([None] * len(y) if groups is None else groups)
    if len(np.unique(clusters)) < 2:
        raise MedrouteError(
            "calibrating needs labelled records from at least two articles or cases; add more."
        )
    if scores.ndim != 2 or not len(scores) == len(y) == len(clusters):
        raise ValueError("calibrating needs one row of logits, one label and one group a record")
    if y.min() < 0 or y.max() >= scores.shape[1]:
        raise ValueError(f"labels must be indices from 0 to {scores.shape[1] - 1}")
    if mirror and [mirror[i] for i in mirror] != list(range(scores.shape[1])):
        raise ValueError("mirror must exchange options in pairs")
    if not np.isfinite(scores).all():
        raise MedrouteError("the model gave a score that is not a finite number, so it cannot be calibrated.")
    return scores, y, clusters


def _candidates(logits: Floats, y: Ints, mirror: Sequence[int] | None) -> list[Family]:
    """The families that these rows can fit. Maximum likelihood takes what it rarely sees to be impossible."""
    options, right = logits.shape[1], int((logits.argmax(axis=1) == y).sum())
    if len(y) - right < FEWEST:  # the mean confidence may reach only Laplace's estimate of the accuracy
        scales = np.geomspace(1 / TEMPERATURES[1], 1 / TEMPERATURES[0], 201)
        limit = (right + 1) / (len(y) + 2)
        modest = [scale for scale in scales if softmax(logits * scale).max(axis=1).mean() <= limit]
        return [Family("temperature", options, sharpest=max(modest, default=scales[0]))]
    if np.bincount(y, minlength=options).min() < FEWEST:
        return [Family("temperature", options)]
    names = FAMILIES if options <= MOST_DIRICHLET_OPTIONS else FAMILIES[:-1]
    return [Family(name, options, mirror) for name in names]


def _trials(logits: Floats, y: Ints, clusters: Ints, mirror: Sequence[int] | None) -> list[_Trial]:
    options = logits.shape[1]
    x = np.vstack([log_softmax(logits).T, np.ones(len(y))])
    inner = assign_folds(y, clusters, np.random.default_rng(SEED))
    splits = list(_splits(y, clusters))
    trials = []
    for family in _candidates(logits, y, mirror):
        theta = family.fit(x, y, family.identity, inner)
        matrix = family.matrix(theta)
        calibration = Calibration(
            family.name, pack(family.name, matrix[:, :-1], matrix[:, -1]), tuple(mirror or ()) or None
        )
        if mirror and calibration.apply(np.zeros((1, options))).max() > 1 / options + EVEN_MARGIN:
            continue
        held_out, loss = np.zeros_like(logits), 0.0
        for kept, out, inner_folds in splits:
            fitted = family.fit(x.take(kept, axis=1), y[kept], theta, inner_folds)
            probabilities = np.exp(family.log_probabilities(fitted, x.take(out, axis=1))).T
            held_out[out] += probabilities / REPEATS
            loss += log_loss(probabilities, y[out]) * len(out) / (len(y) * REPEATS)
        trials.append(_Trial(calibration, loss, held_out))
    return trials


def _splits(y: Ints, clusters: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """The rows to fit on, the rows to score, and inner folds for the former. Every family gets the same."""
    rng = np.random.default_rng(SEED)
    for _ in range(REPEATS):
        folds = assign_folds(y, clusters, rng)
        for fold in np.unique(folds):
            kept = np.flatnonzero(folds != fold)
            yield kept, np.flatnonzero(folds == fold), assign_folds(y[kept], clusters[kept], rng)
