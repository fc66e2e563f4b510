"""Put each labelled record beside its answer, and account for every record that has none."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from medroute.evaluation.labels import article_group, with_label_indices
from medroute.evaluation.metrics import Ints, Scored, cluster_codes
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record

Results = Iterable[Answer | Failure]
SUM_TOLERANCE = 0.02  # other systems' files may round to two decimals


@dataclass(frozen=True)
class Other:
    """Another system's answers to some of the scored records."""

    rows: Ints
    scored: Scored


@dataclass(frozen=True)
class Joined:
    """One question's scored records, a row each, and what became of the rest."""

    question: Question
    records: list[Record]
    answers: list[Answer]
    scored: Scored
    groups: list[str | None]  # each row's article
    others: dict[str, Other]
    counts: dict[str, int]
    problems: list[str]  # one a record that is not scored

    def clusters(self, rows: Ints | None = None) -> Ints:
        """The resampling unit of each row, or of each of `rows`, numbered from 0."""
        return cluster_codes(self.groups if rows is None else [self.groups[row] for row in rows])


def join(
    records: Iterable[Record | Failure],
    answers: Results,
    question: Question,
    others: Mapping[str, Results] | None = None,
) -> Joined:
    """Join by id. Records and answers of other questions are passed over."""
    ours = [record for record in records if record.qid == question.qid]
    readable, unreadable = readable_records(ours)
    labelled, labels, unlabelled = with_label_indices(readable, question)
    by_id = _by_id(answers, question)
    found = [by_id.get(str(record.id)) for record in labelled]
    rows = [row for row, answer in enumerate(found) if isinstance(answer, Answer)]
    failed = [answer for answer in found if isinstance(answer, Failure)]
    missing = [
        r.fail("it has no answer") for r, answer in zip(labelled, found, strict=True) if answer is None
    ]
    kept = [labelled[row] for row in rows]
    good = [answer for answer in found if isinstance(answer, Answer)]
    scored = _scored(good, np.array(labels, dtype=np.intp)[rows], question)
    lost = {"failed": failed, "missing": missing, "unlabelled": unlabelled, "unreadable": unreadable}
    counts = {"records": len(ours), "scored": len(rows)} | {name: len(some) for name, some in lost.items()}
    counts["answers_without_record"] = len(by_id.keys() - {str(record.id) for record in ours})
    return Joined(
        question,
        kept,
        good,
        scored,
        [article_group(record) for record in kept],
        {name: other(kept, scored.labels, results, question) for name, results in (others or {}).items()},
        counts,
        [failure.error for some in lost.values() for failure in some],
    )


def other(records: list[Record], labels: Ints, results: Results, question: Question) -> Other:
    """The rows of `records` that `results` answer, scored against their `labels`."""
    by_id = _by_id(results, question)
    found = [by_id.get(str(record.id)) for record in records]
    rows = np.flatnonzero([isinstance(answer, Answer) for answer in found])
    return Other(rows, _scored([a for a in found if isinstance(a, Answer)], labels[rows], question))


def readable_records(records: Iterable[Record | Failure]) -> tuple[list[Record], list[Failure]]:
    """The records, and the failures. Of records with one id the first counts, as in `predict`."""
    readable, failures, times = [], [], Counter[str]()
    for record in records:
        if isinstance(record, Failure):
            failures.append(record)
            continue
        times[str(record.id)] += 1
        if times[str(record.id)] == 1:
            readable.append(record)
        else:
            failures.append(record.fail("an earlier record has this id; give each record its own"))
    return readable, failures


def _by_id(results: Results, question: Question) -> dict[str, Answer | Failure]:
    """Ids are compared as text, since a table cannot tell 7 from "7"."""
    answers: dict[str, Answer] = {}
    failures: dict[str, Failure] = {}
    refused: dict[str, Failure] = {}
    for result in results:
        if result.qid != question.qid or result.id is None:
            continue
        key = str(result.id)
        if isinstance(result, Failure):
            failures.setdefault(key, result)
        elif fault := _fault(result, answers.setdefault(key, result), question):
            refused[key] = Failure(result.id, result.qid, f'the answer with id "{key}": {fault}')
    return {**failures, **answers, **refused}


def _fault(answer: Answer, first: Answer, question: Question) -> str | None:
    values = answer.probabilities.values()
    if answer.probabilities.keys() != set(question.options):
        return f"its probabilities must name exactly these options: {', '.join(question.options)}"
    if not (min(values) >= 0 and max(values) <= 1 and abs(sum(values) - 1) <= SUM_TOLERANCE):
        return "its probabilities must lie between 0 and 1 and sum to 1"
    if answer.probabilities != first.probabilities:
        return "the file answers it twice, differently; keep one"
    return None


def _scored(answers: list[Answer], labels: Ints, question: Question) -> Scored:
    rows = [[answer.probabilities[option] for option in question.options] for answer in answers]
    return Scored(np.reshape(rows, (len(rows), len(question.options))), labels)
