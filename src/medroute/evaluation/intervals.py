"""Percentile bootstrap intervals, drawn exactly as the published ones are."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from medroute.evaluation.metrics import SEED, Ints, Scored, ratio
from medroute.specialist import Floats

RESAMPLES = 1000
Statistic = Callable[[Floats], dict[str, float]]  # figures under a weight for each row
Estimates = dict[str, dict[str, float | None]]


def estimate(statistic: Statistic, clusters: Ints, resamples: int = RESAMPLES) -> Estimates:
    """Each figure's `value`, with the `low` and `high` of its 95% interval; None where it is undefined.

    Whole clusters are resampled. Every call draws the same resamples for the same clusters.
    """
    values = statistic(np.ones(len(clusters)))
    rng, count = np.random.default_rng(SEED), int(clusters.max()) + 1
    draws = np.empty((resamples if count > 1 else 0, len(values)))  # one cluster shows no variation
    for draw in draws:
        times = np.bincount(rng.integers(0, count, count), minlength=count).astype(np.float64)
        draw[:] = list(statistic(times[clusters]).values())
    return {name: _interval(values[name], column) for name, column in zip(values, draws.T, strict=True)}


def difference(ours: Scored, theirs: Scored, clusters: Ints) -> Estimates:
    """Our headline figures minus theirs, on the same resamples."""

    def statistic(weights: Floats) -> dict[str, float]:
        second = theirs.headline(weights)
        return {name: value - second[name] for name, value in ours.headline(weights).items()}

    return estimate(statistic, clusters)


def means(clusters: Ints, **columns: Any) -> Estimates:
    """The mean of each column, over its rows that are not NaN or None."""
    values = {name: np.array(column, dtype=np.float64) for name, column in columns.items()}
    parts = {name: (np.nan_to_num(value), np.isfinite(value) * 1.0) for name, value in values.items()}
    return estimate(
        lambda w: {name: ratio(np.dot(w, a), np.dot(w, b)) for name, (a, b) in parts.items()}, clusters
    )


def _defined(value: float) -> float | None:
    """JSON has no NaN."""
    return float(value) if math.isfinite(value) else None


def _interval(value: float, draws: Floats) -> dict[str, float | None]:
    draws = draws[np.isfinite(draws)]
    low, high = np.percentile(draws, [2.5, 97.5]) if len(draws) else (math.nan, math.nan)
    return {"value": _defined(value), "low": _defined(low), "high": _defined(high)}
