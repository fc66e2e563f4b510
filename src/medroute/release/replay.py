"""Answer records again and compare: a release's known answers, or a sample of an answers file."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

from medroute.errors import MedrouteError
from medroute.evaluation.metrics import same_answers
from medroute.records.question import State
from medroute.records.record import Answer, Failure, Record
from medroute.release.manifest import UNFROZEN
from medroute.release.stored import audit_path, read_json, write_json
from medroute.router.release import Release

SAMPLE = 20
MOST_KNOWN = 10  # for each question
_FILE = "known_answers.json"
_Probabilities = Mapping[str, float]


class Known(Struct):
    state: dict[str, Any]
    probabilities: dict[str, float]


class KnownAnswers(Struct):
    model: str  # the digest of the question's files when they gave these
    answers: list[Known]


@dataclass(frozen=True)
class Agreement:
    records: int
    largest: float  # difference in any probability
    same: bool

    def __str__(self) -> str:
        return f"{self.records} replayed, largest difference in a probability {self.largest:.6f}"


def read_known(release: Release, qid: str) -> KnownAnswers | None:
    return read_json(audit_path(release.folder / qid, _FILE), KnownAnswers)


def write_known(release: Release, qid: str, model: str, states: Sequence[State] = ()) -> None:
    """Store the answers to `states`, or else to the states stored before, or else to the question's example.

    Answers that this model gave already are left alone, so that freezing again changes no byte.
    """
    stored = read_known(release, qid)
    earlier: list[State] = [known.state for known in stored.answers] if stored else []
    wanted = [dict(s) for s in states[:MOST_KNOWN] or earlier or [release.questions[qid].example] if s]
    if not wanted or (stored and stored.model == model and wanted == earlier):
        return
    answers = []
    for state, answer in zip(wanted, _answer(release, qid, wanted), strict=True):
        if isinstance(answer, Failure):
            raise MedrouteError(f"{qid} cannot answer a known-answer record: {answer.error}")
        answers.append(Known(state, {option: round(p, 6) for option, p in answer.probabilities.items()}))
    write_json(audit_path(release.folder / qid, _FILE), KnownAnswers(model, answers))


def replay_known(release: Release, qid: str, known: KnownAnswers) -> Agreement:
    again = _answer(release, qid, [one.state for one in known.answers])
    return _agreement([one.probabilities for one in known.answers], again, _tolerance(release, qid))


def check_answers(release: Release, records: Sequence[Record], answers: Sequence[Answer | Failure]) -> None:
    """Refuse an answers file unless this release gives the same for a sample of one question's records.

    A file that names another digest may still be right, as when only another question has changed
    since. It gets no allowance for a different machine or precision.
    """
    qid = records[0].qid
    by_id = {str(answer.id): answer for answer in answers if isinstance(answer, Answer)}
    answered = [record for record in records if str(record.id) in by_id]
    if not answered:
        raise MedrouteError(f"No answer for {qid} has the id of a test record. Give those records' answers.")
    sample = random.Random(0).sample(answered, min(SAMPLE, len(answered)))
    claimed = [by_id[str(record.id)] for record in sample]
    named = {(answer.release or "").removeprefix(UNFROZEN) for answer in claimed}
    tolerance = _tolerance(release, qid) if named == {release.digest} else 1e-3
    again = _answer(release, qid, [record.state for record in sample])
    agreement = _agreement([answer.probabilities for answer in claimed], again, tolerance)
    if not agreement.same:
        raise MedrouteError(
            f"The answers for {qid} are not this release's ({agreement}). "
            "Predict again, or leave out --answers."
        )


def _answer(release: Release, qid: str, states: Sequence[State]) -> list[Answer | Failure]:
    records = [Record(number, qid, state, line=number) for number, state in enumerate(states, 1)]
    return [answer for _, answer in release.stream(records)]


def _tolerance(release: Release, qid: str) -> float | None:
    """Trees agree closely everywhere. A reader's arithmetic differs between devices: None."""
    return 1e-4 if release.routes[qid].runtime == "trees" else None


def _agreement(
    expected: Sequence[_Probabilities], again: Sequence[Answer | Failure], tolerance: float | None
) -> Agreement:
    """With no tolerance, Fiorillo's rule for readers decides."""
    old = np.array([list(one.values()) for one in expected])
    found = [answer.probabilities if isinstance(answer, Answer) else {} for answer in again]
    new = np.array(
        [[ours.get(option, np.inf) for option in one] for one, ours in zip(expected, found, strict=True)]
    )
    gaps = np.abs(new - old)
    if tolerance is not None:
        return Agreement(len(old), float(gaps.max()), bool(gaps.max() <= tolerance))
    return Agreement(len(old), float(gaps.max()), same_answers(old, new))
