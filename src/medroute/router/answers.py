"""From a specialist's logits to typed, calibrated answers, a whole batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.specialist import Floats, Scores


@dataclass(frozen=True)
class Review:
    """What to add so that a person knows which answers to read."""

    max_error: float | None = None  # adds needs_review
    coverage: float | None = None  # adds answer_set


class AnswerMaker:
    """Holds what turns one question's scores into answers: its calibration and its release's name."""

    def __init__(self, question: Question, folder: Path, digest: str) -> None:
        self._question = question
        self._digest = digest
        self._file = folder / "calibration.json"
        self._calibration = None
        if self._file.exists():
            from medroute.calibration.families import Calibration

            self._calibration = Calibration.load(self._file)

    def probabilities(self, logits: Floats) -> Floats:
        if self._calibration is not None:
            return self._calibration.apply(logits)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def answers(
        self, records: Sequence[Record], scores: Scores, system: str, review: Review
    ) -> list[Answer | Failure]:
        """One answer or failure a record. `scores` has a row for each."""
        qid, options, digest = self._question.qid, self._question.options, self._digest
        probabilities = self.probabilities(scores.logits)
        rows = zip(
            records, probabilities.tolist(), probabilities.argmax(1).tolist(), scores.passes, strict=True
        )
        answers = [
            Answer(
                record.id,
                qid,
                system,
                dict(zip(options, p)),
                options[top],
                passes,
                [*record.notes],
                p[top],
                digest,  # noqa: B905
            )
            for record, p, top, passes in rows
        ]
        _add_typed(answers, self._question, probabilities)
        _add_details(answers, scores)
        results: list[Answer | Failure] = list(answers)
        for row, reason in scores.errors.items():
            results[row] = records[row].fail(reason)
        return results


def _add_typed(answers: list[Answer], question: Question, probabilities: Floats) -> None:
    if question.type == "score":
        levels = (probabilities * np.arange(len(question.options))).sum(axis=1)
        for answer, level in zip(answers, levels.tolist(), strict=True):
            answer.expected_level = level
    elif question.type == "noul":
        for answer, p_true in zip(answers, probabilities[:, 1].tolist(), strict=True):  # false, then true
            answer.p_true = p_true


def _add_details(answers: list[Answer], scores: Scores) -> None:
    for row, notes in scores.notes.items():
        answers[row].notes += notes
    for row, quotes in scores.evidence.items():
        answers[row].evidence = quotes
    for row, contributions in scores.contributions.items():
        answers[row].contributions = contributions
