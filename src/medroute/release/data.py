"""The records and answers that `freeze` and `audit` are given, sorted by question."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from medroute.errors import MedrouteError
from medroute.evaluation.labels import with_label_indices
from medroute.records.jsonl import read_answers
from medroute.records.question import Question
from medroute.records.read import read_records
from medroute.records.record import Answer, Failure, Record

ByQuestion = dict[str, list[Record]]


@dataclass(frozen=True)
class Data:
    """Every record's label is an option's index."""

    test: ByQuestion = field(default_factory=dict)
    training: ByQuestion = field(default_factory=dict)  # and validation: all that the models learned from
    answers: dict[str, list[Answer | Failure]] = field(default_factory=dict)


def read_data(
    questions: Mapping[str, Question],
    test: Sequence[Path],
    training: Sequence[Path] = (),
    answers: Sequence[Path] = (),
    qid: str | None = None,
) -> Data:
    data = Data(read_labelled(test, questions, qid), read_labelled(training, questions, qid))
    for path in answers:
        found = [answer for answer in read_answers(path) if answer.qid in data.test]
        if not found:
            raise MedrouteError(f"{path} answers none of the test records' questions.")
        for answer in found:
            data.answers.setdefault(str(answer.qid), []).append(answer)
    return data


def read_by_question(
    paths: Iterable[Path], questions: Mapping[str, Question], qid: str | None = None
) -> ByQuestion:
    """Whole files or nothing: a model or a card made from part of a file would not be what was asked for."""
    found: ByQuestion = {}
    for path in paths:
        read = list(read_records(path, questions, qid=qid))
        if not read:
            raise MedrouteError(f"{path} holds no record.")
        refuse(r for r in read if isinstance(r, Failure))
        records = [r for r in read if isinstance(r, Record)]
        expected = f"expected a record of {' or '.join(questions)}"
        refuse(r.fail(f'its qid is "{r.qid}"; {expected}') for r in records if r.qid not in questions)
        for record in records:
            found.setdefault(record.qid, []).append(record)
    return found


def read_labelled(
    paths: Iterable[Path], questions: Mapping[str, Question], qid: str | None = None
) -> ByQuestion:
    """`read_by_question`, with each label as an option's index."""
    found = read_by_question(paths, questions, qid)
    for name, records in found.items():
        _, labels, failures = with_label_indices(records, questions[name])
        refuse(failures)
        found[name] = [replace(record, label=label) for record, label in zip(records, labels, strict=True)]
    return found


def refuse(failures: Iterable[Failure], most: int = 10) -> None:
    """Stop, listing the first failures, if there are any."""
    if errors := [failure.error for failure in failures]:
        more = [f"and {len(errors) - most:,} more"] * (len(errors) > most)
        lines = ["Correct or remove these records first:", *errors[:most], *more]
        raise MedrouteError("\n  ".join(lines))
