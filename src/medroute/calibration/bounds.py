"""Summarise validation answers as counts and quantiles, from which any error rate can be promised later."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from medroute.calibration.review import ASSURANCE, Floor, Step
from medroute.evaluation.metrics import Ints
from medroute.specialist import Floats

STEPS = 40
EVEN_MARGIN = 0.1  # a confidence within this of 1 / options says "cannot tell", and is always marked
FEW_ERRORS = 10  # fewer cannot show how errors cluster, so an article is taken to be all right or all wrong
HAND_OFF_SHARE = 0.35  # leaves room for sampling error under a budget of 40%
COVERAGES = (*(percent / 100 for percent in range(50, 100)), 0.995, 0.999)
QUANTILES = 200


def review_statistics(fitted: Floats, held_out: Floats, labels: Ints, clusters: Ints) -> dict[str, Any]:
    """The calibration file's keys for review, sets, hand-off and the release bar.

    Whatever counts errors uses `held_out`, the probabilities from fits that had not seen the row.
    """
    confidence = fitted.max(axis=1)
    wrong = held_out.argmax(axis=1) != labels
    even = 1 / fitted.shape[1] + EVEN_MARGIN
    return {
        "records": len(labels),
        "articles": len(np.unique(clusters)),
        "hand_off_below": round(float(np.quantile(confidence, HAND_OFF_SHARE)), 6),
        "confidence_quantiles": np.quantile(confidence, (np.arange(QUANTILES) + 0.5) / QUANTILES)
        .round(4)
        .tolist(),
        "review_steps": msgspec.to_builtins(review_steps(held_out.max(axis=1), wrong, clusters, even)),
        "set_floors": msgspec.to_builtins(set_floors(held_out, labels, clusters)),
    }


def review_steps(
    confidence: Floats, wrong: NDArray[np.bool_], clusters: Ints, least: float = 0
) -> list[Step]:
    """An upper bound on the error rate above each of a falling series of confidences, down to `least`.

    It is the exact binomial (Clopper-Pearson) bound where every answer has its own article. Answers that
    share one count for fewer, by the design effect, as in Korn and Graubard's bound for surveys.
    """
    from scipy.special import betaincinv

    quantiles = np.maximum(np.quantile(confidence, np.arange(STEPS) / STEPS, method="lower"), least)
    quantiles = quantiles[quantiles <= confidence.max()]
    overall = _correlation(wrong, clusters) if wrong.sum() >= FEW_ERRORS else 1.0
    steps = []
    for threshold in np.unique(np.floor(quantiles * 1e6) / 1e6)[::-1]:
        kept = confidence >= threshold
        answers, errors = int(kept.sum()), int(wrong[kept].sum())
        # The few errors above a threshold can hide their clustering, so that of all errors is a floor.
        correlation = max(overall, _correlation(wrong[kept], clusters[kept]))
        companions = (np.bincount(clusters[kept]) ** 2).sum() / answers - 1
        effective = answers / (1 + correlation * companions)
        share = errors / answers
        bound = betaincinv(effective * share + 1, effective * (1 - share), ASSURANCE) if share < 1 else 1.0
        expected = round(float(1 - confidence[kept].mean()), 4)
        steps.append(
            Step(float(threshold), answers, errors, round(float(effective), 1), expected, _up(bound))
        )
    return steps


def _correlation(wrong: NDArray[np.bool_], clusters: Ints) -> float:
    """The correlation between the errors of two answers about one article, from 0 to 1.

    It is the larger of two estimates. That over pairs of answers sees errors that gather in large articles;
    that from the variance within articles still sees clustering when the large ones happen to be right.
    """
    sizes, errors, share = np.bincount(clusters), np.bincount(clusters, wrong), wrong.mean()
    sizes, errors, variance = sizes[sizes > 1], errors[sizes > 1], share * (1 - share)
    if not len(sizes) or not variance:
        return 0.0
    products = (errors - share * sizes) ** 2 - (errors * (1 - 2 * share) + sizes * share**2)
    over_pairs = products.sum() / (sizes * (sizes - 1)).sum() / variance
    within = (errors * (1 - errors / sizes)).sum() / (sizes - 1).sum()
    return float(np.clip(max(over_pairs, 1 - within / variance), 0, 1))


def set_floors(probabilities: Floats, labels: Ints, clusters: Ints) -> list[Floor]:
    """Split conformal floors for the label's probability.

    The usual rule allows for one new record being missed. Here a whole new article may be, as large as the
    largest seen: conformal risk control with an article as the unit.
    """
    of_label = np.sort(probabilities[np.arange(len(labels)), labels])
    largest = int(np.bincount(clusters).max())
    misses = {
        level: int(np.floor((1 - level) * (len(labels) + largest) + 1e-9)) - largest for level in COVERAGES
    }
    return [
        Floor(level, float(np.floor(of_label[allowed] * 1e6) / 1e6))
        for level, allowed in misses.items()
        if allowed >= 0
    ]


def _up(value: float) -> float:
    return float(np.ceil(value * 1e5) / 1e5)
