"""Measure one question on test records. `freeze` writes the result into the card; `audit` repeats it."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from medroute.calibration.families import read_calibration
from medroute.errors import MedrouteError
from medroute.evaluation.bar import release_bar
from medroute.evaluation.figures import figures
from medroute.evaluation.joining import join
from medroute.evaluation.overlap import find_overlap
from medroute.records.jsonl import read_answers
from medroute.records.question import Question
from medroute.records.record import Answer, Record
from medroute.release import baseline, manifest
from medroute.release.data import Data
from medroute.release.fingerprints import seen
from medroute.release.provenance import describe
from medroute.release.replay import check_answers
from medroute.release.results import METRICS, MOST_OVERLAP, Figure, OverlapResult, Results, Verdict
from medroute.router.release import Release

Reference = list[list[float]]  # a system's probabilities for each test record; empty where it gave none
OURS = "this release"


def measure(release: Release, qid: str, data: Data, name: str, reference: Reference) -> Results:
    """The figures, the bar against the reference system called `name`, and the overlap with training."""
    folder, question, test = release.folder / qid, release.questions[qid], data.test[qid]
    if answers := data.answers.get(qid):
        check_answers(release, test, answers)
    else:
        answers = [answer for _, answer in release.stream(test)]
    others = {name: _as_answers(reference, test, question)} if any(reference) else {}
    joined = join(test, answers, question, others)
    if not joined.records:
        raise MedrouteError(f"No test record of {qid} could be scored. The first: {joined.problems[0]}")
    found = figures(joined)
    systems = {OURS: found["metrics"], name: found.get("against", {}).get(name, {}).get("metrics")}
    systems["prior"] = found["prior"]
    criteria = release_bar(joined, read_calibration(folder / "calibration.json"), name if others else None)
    return Results(
        model=manifest.present_digest(release.folder, qid),
        test=describe(test),
        counts=joined.counts,
        systems={
            system: {metric: msgspec.convert(row[metric], Figure) for metric in METRICS}
            for system, row in systems.items()
            if row
        },
        bar=[
            Verdict(one.number, None if one.passed is None else bool(one.passed), one.detail)
            for one in criteria
        ],
        overlap=overlaps(release, qid, data),
        seen=str(seen(folder, test) or ""),
        quotes=msgspec.convert(found.get("quotes", {}).get("any_overlaps"), Figure | None),
        sampled=qid in data.answers,
    )


def overlaps(release: Release, qid: str, data: Data) -> list[OverlapResult]:
    """Against the question's own training records and, for text, against every other text question's."""
    test, results = data.test[qid], []
    for other, training in sorted(data.training.items()):
        text = _is_text(release, qid) and _is_text(release, other)
        if text or other == qid:
            found = find_overlap(training, test, text=text)
            allowed = int(MOST_OVERLAP * len(test)) + found.by_chance * (other == qid)
            method = "n-grams" if text else "identical states"
            flagged = len(found.training), len(found.evaluation)
            results.append(OverlapResult(other, describe(training), method, *flagged, allowed))
    return results


def baseline_reference(release: Release, qid: str, data: Data) -> Reference:
    options, text = len(release.questions[qid].options), _is_text(release, qid)
    rows: Reference = baseline.baseline(data.training[qid], data.test[qid], options, text=text).tolist()
    return [_rounded(row) for row in rows]


def file_reference(path: Path, question: Question, test: Sequence[Record]) -> Reference:
    joined = join(test, read_answers(path), question)
    if joined.problems:
        raise MedrouteError(
            f"The reference {path} must answer every test record of {question.qid}: {joined.problems[0]}"
        )
    return [_rounded(row) for row in joined.scored.probabilities.tolist()]


def _rounded(row: list[float]) -> list[float]:
    """As they are stored. Significant digits, so that a tiny probability keeps its log loss."""
    return [float(f"{p:.6g}") for p in row]


def _as_answers(reference: Reference, test: Sequence[Record], question: Question) -> list[Answer]:
    options = question.options
    return [
        Answer(record.id, record.qid, "", dict(zip(options, p, strict=True)), options[p.index(max(p))], 0, [])
        for record, p in zip(test, reference, strict=True)
        if p
    ]


def _is_text(release: Release, qid: str) -> bool:
    return release.routes[qid].runtime != "trees"
