"""The release bar: four criteria, fixed before the test split is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from medroute.evaluation.intervals import estimate
from medroute.evaluation.joining import Joined
from medroute.evaluation.metrics import BINS, SEED, Scored, confidence_bins

ECE_LIMIT = 0.05
SIMULATIONS = 5000
RESAMPLES = 10_000
CRITERIA = (
    "ECE is at most the larger of 0.05 and the 95th percentile of ECE over 5,000 simulated test sets of "
    "that size, whose labels are drawn from the model's own calibrated validation probabilities.",
    "Log loss is below the prior's, with the whole interval of the difference below zero.",
    "Log loss is below the reference system's, with the whole interval of the difference below zero.",
    "Macro-F1 is not below the reference system's.",
)
Verdict = tuple[bool | None, str]


@dataclass(frozen=True)
class Criterion:
    number: int
    text: str
    passed: bool | None  # None: it cannot be judged, and `detail` says why
    detail: str


def release_bar(joined: Joined, calibration: Mapping[str, Any], reference: str | None) -> list[Criterion]:
    """Judge scored test answers. `reference` is a key of `joined.others`; `calibration` is the stored file.

    The prior is the test labels' own shares, which no other constant answer beats.
    """
    verdicts: list[Verdict] = [(None, "no record was scored")] * len(CRITERIA)
    if joined.records:
        verdicts = [
            _calibrated(joined.scored, calibration.get("confidence_quantiles")),
            _lower_loss(joined, joined.scored.prior(), "the prior"),
            *_against_reference(joined, reference),
        ]
    return [Criterion(n + 1, CRITERIA[n], passed, detail) for n, (passed, detail) in enumerate(verdicts)]


def chance_ece(confidences: Sequence[float], size: int) -> float:
    """The 95th percentile of the ECE that a perfectly calibrated model shows on `size` answers."""
    rng, values = np.random.default_rng(SEED), np.asarray(confidences, dtype=np.float64)
    drawn = rng.multinomial(size, np.full(len(values), 1 / len(values)), SIMULATIONS)
    gaps = (rng.binomial(drawn, values) - drawn * values) @ np.eye(BINS)[confidence_bins(values)]
    return float(np.percentile(np.abs(gaps).sum(axis=1) / size, 95))


def _calibrated(scored: Scored, confidences: Sequence[float] | None) -> Verdict:
    ece = scored.summary()["ece"]
    if not confidences:
        detail = (
            f"ECE {ece:.4f} against {ECE_LIMIT}; the release stores no validation confidences to simulate"
        )
        return ece <= ECE_LIMIT or None, detail
    chance = chance_ece(confidences, len(scored.labels))
    limit = max(ECE_LIMIT, chance)
    return ece <= limit, f"ECE {ece:.4f} against a limit of {limit:.4f} (simulated percentile {chance:.4f})"


def _lower_loss(joined: Joined, theirs: Scored, name: str) -> Verdict:
    gaps = joined.scored.losses - theirs.losses
    gap = estimate(lambda weights: {"gap": weights @ gaps / weights.sum()}, joined.clusters(), RESAMPLES)[
        "gap"
    ]
    detail = f"log loss {joined.scored.losses.mean():.4f} against {theirs.losses.mean():.4f} for {name}"
    if gap["high"] is None:
        return None, f"{detail}; one article or record gives no interval"
    return gap["high"] < 0, f"{detail}; difference {gap['value']:.4f} ({gap['low']:.4f} to {gap['high']:.4f})"


def _against_reference(joined: Joined, reference: str | None) -> list[Verdict]:
    if reference is None:
        return [(None, "no reference system was given")] * 2
    other = joined.others[reference]
    if unanswered := len(joined.records) - len(other.rows):
        return [
            (None, f"{reference} has no answer to {unanswered:,} of the {len(joined.records):,} records")
        ] * 2
    ours, theirs = joined.scored.summary()["macro_f1"], other.scored.summary()["macro_f1"]
    return [
        _lower_loss(joined, other.scored, reference),
        (ours >= theirs, f"macro-F1 {ours:.4f} against {theirs:.4f} for {reference}"),
    ]
