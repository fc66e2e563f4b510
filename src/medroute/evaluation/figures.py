"""Every figure for one question, as plain data: what `medroute evaluate --json` prints."""

from collections import defaultdict
from typing import Any

import numpy as np

from medroute.evaluation import curves
from medroute.evaluation.intervals import difference, estimate, means
from medroute.evaluation.joining import Joined, Other
from medroute.evaluation.labels import subgroups
from medroute.evaluation.metrics import Scored, ratio
from medroute.records.record import Answer, Record
from medroute.specialist import Floats

MOST_SUBGROUPS = 30  # a key with more values names individuals, not groups


def figures(
    joined: Joined, prior: Floats | None = None, hand_off_below: float | None = None
) -> dict[str, Any]:
    """`prior` is the prior's share for each option; by default the scored labels' own."""
    question, scored, counts = joined.question, joined.scored, joined.counts
    result: dict[str, Any] = {
        "type": question.type,
        "options": list(question.options),
        "systems": sorted({answer.system for answer in joined.answers} - {""}),
        "releases": sorted({answer.release for answer in joined.answers if answer.release}),
        "counts": counts,
        "problems": joined.problems,
    }
    if not joined.records:
        return result
    clusters, constant = joined.clusters(), scored.prior(prior)
    result |= {
        "resampled": {
            "unit": "article" if any(joined.groups) else "record",
            "units": int(clusters.max()) + 1,
        },
        "metrics": estimate(lambda weights: _metrics(scored, question.type, weights), clusters),
        "accuracy_with_unanswered_as_wrong": ratio(
            scored.right.sum(), counts["scored"] + counts["failed"] + counts["missing"]
        ),
        "prior": estimate(constant.headline, clusters),
        "prior_shares": constant.probabilities[0].tolist(),
        "minus_prior": difference(scored, constant, clusters),
        "by_option": _by_option(joined),
        "confusion": scored.confusion(np.ones(len(clusters))).astype(int).tolist(),
        "reliability": curves.reliability(scored.confidence, scored.right),
        "risk_coverage": curves.risk_coverage(scored),
    }
    optional = {
        "review": _review(joined),
        "sets": _sets(joined),
        "quotes": _quotes(joined),
        "subgroups": _subgroups(joined),
        "against": {name: _against(joined, other, hand_off_below) for name, other in joined.others.items()},
    }
    return result | {name: part for name, part in optional.items() if part}


def _metrics(scored: Scored, type: str, weights: Floats) -> dict[str, float]:
    ordered = scored.ordered(weights) if type == "score" else {}
    return scored.headline(weights) | scored.selective(weights) | ordered


def _by_option(joined: Joined) -> dict[str, Any]:
    scored, options = joined.scored, joined.question.options
    aurocs = estimate(
        lambda w: {name: scored.auroc(i, w) for i, name in enumerate(options)}, joined.clusters()
    )
    result = {}
    for index, name in enumerate(options):
        probability, happened = scored.probabilities[:, index], (scored.labels == index).astype(np.float64)
        result[name] = {
            "n": int(happened.sum()),
            "auroc": aurocs[name],
            **curves.calibration_line(probability, happened),
            "reliability": curves.reliability(probability, happened),
        }
    return result


def _review(joined: Joined) -> dict[str, Any] | None:
    if all(answer.needs_review is None for answer in joined.answers):
        return None
    unmarked = np.array([answer.needs_review is False for answer in joined.answers])
    wrong = 1 - joined.scored.right
    return {"unmarked": int(unmarked.sum()), "marked": int((~unmarked).sum())} | means(
        joined.clusters(),
        unmarked_share=unmarked,
        unmarked_error=np.where(unmarked, wrong, np.nan),
        marked_error=np.where(unmarked, np.nan, wrong),
    )


def _sets(joined: Joined) -> dict[str, Any] | None:
    sets, options = [answer.answer_set for answer in joined.answers], joined.question.options
    if all(members is None for members in sets):
        return None
    pairs = zip(sets, joined.scored.labels, strict=True)
    return {"n": sum(members is not None for members in sets)} | means(
        joined.clusters(),
        coverage=[None if members is None else options[label] in members for members, label in pairs],
        mean_size=[None if members is None else len(members) for members in sets],
        single_share=[None if members is None else len(members) == 1 for members in sets],
    )


def _quotes(joined: Joined) -> dict[str, Any] | None:
    """Of the records with marked evidence, how often a quote overlaps it. No quote is a miss."""
    if all(answer.evidence is None for answer in joined.answers):
        return None
    hits = [_overlaps(*pair) for pair in zip(joined.records, joined.answers, strict=True)]
    if all(hit is None for hit in hits):
        return None
    return {"n": sum(hit is not None for hit in hits)} | means(
        joined.clusters(),
        any_overlaps=[None if hit is None else any(hit) for hit in hits],
        first_overlaps=[None if hit is None else any(hit[:1]) for hit in hits],
    )


def _overlaps(record: Record, answer: Answer) -> list[bool] | None:
    """For each quote, whether it shares a character with a marked span; None with no span."""
    marked = record.evidence if isinstance(record.evidence, list | tuple) else ()
    spans = [span for span in marked if _is_span(span)]
    if not spans:
        return None
    return [any(q.start < end and start < q.end for start, end in spans) for q in answer.evidence or ()]


def _is_span(span: Any) -> bool:
    return (
        isinstance(span, list | tuple)
        and [type(end) for end in span] == [int, int]
        and 0 <= span[0] < span[1]
    )


def _subgroups(joined: Joined) -> dict[str, Any]:
    """Figures for each value of each key of `group`. A key with one value, or too many, has only a count."""
    groups = [subgroups(record) for record in joined.records]
    result = {}
    for key in sorted({key for group in groups for key in group}):
        rows_of = defaultdict(list)
        for row, group in enumerate(groups):
            rows_of[group.get(key, "unknown")].append(row)
        shown = sorted(rows_of.items()) if 1 < len(rows_of) <= MOST_SUBGROUPS else []
        result[key] = {
            "values": len(rows_of),
            "groups": {name: _subgroup(joined, rows) for name, rows in shown},
        }
    return result


def _subgroup(joined: Joined, members: list[int]) -> dict[str, Any]:
    rows = np.array(members)
    return {"n": len(rows), "metrics": estimate(joined.scored.take(rows).headline, joined.clusters(rows))}


def _against(joined: Joined, other: Other, hand_off_below: float | None) -> dict[str, Any]:
    """A comparison on the records that both systems answered."""
    result: dict[str, Any] = {"n": len(other.rows), "unanswered": len(joined.records) - len(other.rows)}
    if len(other.rows):
        ours, clusters = joined.scored.take(other.rows), joined.clusters(other.rows)
        result["metrics"] = estimate(other.scored.headline, clusters)
        result["difference"] = difference(ours, other.scored, clusters)
        result["hand_off"] = curves.hand_off_curve(ours, other.scored)
        if hand_off_below is not None:
            result["hand_off_at_threshold"] = curves.hand_off_at(ours, other.scored, hand_off_below)
    return result
