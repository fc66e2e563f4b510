"""From a specialist's logits to typed, calibrated answers, a whole batch at a time."""

from collections.abc import Sequence
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from medroute.calibration.families import Calibration
from medroute.calibration.review import Review, answer_sets, needs_review
from medroute.records.question import Question
from medroute.records.record import Answer, Record
from medroute.router.batches import Results
from medroute.specialist import Floats, Scores


class AnswerMaker:
    """Turns one question's scores into answers, by its calibration file and the user's review settings."""

    def __init__(
        self, question: Question, folder: Path, digest: str, max_error: float | None, coverage: float | None
    ) -> None:
        self._question = question
        self._digest = digest
        self._calibration = Calibration.load(folder / "calibration.json")
        self._threshold: float | None = None
        self._floor: float | None = None
        caveats = []
        if max_error is not None:
            review = Review.load(folder / "calibration.json")
            self._threshold = review.threshold(max_error)
            caveats.append(review.no_threshold(max_error))
        if coverage is not None:
            review = Review.load(folder / "calibration.json")
            self._floor = review.floor(coverage)
            caveats.append(review.no_floor(coverage))
        self.caveats = [caveat for caveat in caveats if caveat]  # what was asked for and cannot be promised

    def answers(self, records: Sequence[Record], scores: Scores, system: str) -> Results:
        """One answer or failure a record. `scores` has a row for each."""
        qid, options, digest, caveats = self._question.qid, self._question.options, self._digest, self.caveats
        probabilities = self._calibration.apply(scores.logits)
        by_option = map(dict, map(zip, repeat(options), probabilities.tolist()))
        tops = [options[top] for top in probabilities.argmax(axis=1).tolist()]
        answers = [
            Answer(record.id, qid, system, p, top, passes, [*record.notes, *caveats], p[top], digest)
            for record, p, top, passes in zip(records, by_option, tops, scores.passes, strict=True)
        ]
        _add_details(answers, scores)
        self._add_typed(answers, probabilities)
        self.add_review(answers, probabilities)
        results: Results = list(answers)
        for row, reason in scores.errors.items():
            results[row] = records[row].fail(reason)
        return results

    def _add_typed(self, answers: list[Answer], probabilities: Floats) -> None:
        if self._question.type == "score":
            levels = (probabilities * np.arange(probabilities.shape[1])).sum(axis=1)
            for answer, level in zip(answers, levels.tolist(), strict=True):
                answer.expected_level = level
        elif self._question.type == "noul":  # its options are false, then true
            for answer, p_true in zip(answers, probabilities[:, 1].tolist(), strict=True):
                answer.p_true = p_true

    def add_review(self, answers: list[Answer], probabilities: Floats) -> None:
        """Add needs_review and answer_set, where they were asked for."""
        if self._threshold is not None:
            marks = needs_review(probabilities, self._threshold).tolist()
            for answer, marked in zip(answers, marks, strict=True):
                answer.needs_review = marked
        if self._floor is not None:
            sets = answer_sets(probabilities, self._floor).tolist()
            for answer, members in zip(answers, sets, strict=True):
                answer.answer_set = list(compress(self._question.options, members))


def _add_details(answers: list[Answer], scores: Scores) -> None:
    for row, notes in scores.notes.items():
        answers[row].notes += notes
    for row, quotes in scores.evidence.items():
        answers[row].evidence = quotes
    for row, contributions in scores.contributions.items():
        answers[row].contributions = contributions
