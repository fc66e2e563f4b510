"""Send a reader's least confident answers to a stronger release.

The threshold was fitted on validation records and is stored with the calibration, so each answer is judged
alone and the run still streams.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from medroute.calibration.review import REFIT, Review
from medroute.errors import MedrouteError
from medroute.records.record import Answer, Failure
from medroute.router.batches import Answerer, Records, Results

if TYPE_CHECKING:
    from medroute.router.release import Release


class HandOff:
    """An answerer that asks `stronger` wherever `first`'s reader is less confident than its threshold."""

    def __init__(self, first: Release, answer: Answerer, stronger: Release) -> None:
        self._answer = answer
        self._answer_again = stronger.answerer()
        self._below = _thresholds(first, stronger)

    def __call__(self, batch: Records) -> Results:
        results = self._answer(batch)
        unsure = {
            row: result
            for row, result in enumerate(results)
            if isinstance(result, Answer) and (result.confidence or 0) < self._below.get(result.qid, 0)
        }
        seconds = self._answer_again([batch[row] for row in unsure])
        for (row, first), second in zip(unsure.items(), seconds, strict=True):
            results[row] = _combine(first, second)
        return results


def _thresholds(first: Release, stronger: Release) -> dict[str, float]:
    shared = [
        qid
        for qid, question in first.questions.items()
        if qid not in first.tree_qids
        and qid in stronger.questions
        and stronger.questions[qid].options == question.options
    ]
    if not shared:
        raise MedrouteError(f"Nothing to hand off: {stronger.folder} answers none of the readers' questions.")
    stored = {qid: Review.load(first.folder / qid / "calibration.json").hand_off_below for qid in shared}
    if not (found := {qid: below for qid, below in stored.items() if below is not None}):
        raise MedrouteError(f"{first.folder} stores no hand-off threshold; {REFIT}.")
    return found


def _combine(first: Answer, second: Answer | Failure) -> Answer:
    """The stronger answer, if there is one.

    The stronger release's own review statistics describe all records, not these hard ones, so they promise
    nothing here. The first release's mark and set stay, and grow more careful where the two disagree.
    """
    if isinstance(second, Failure):
        first.notes.append(f"the hand-off failed, so this first answer stands: {second.error}")
        return first
    second.notes.append(
        f'handed off by {first.system}, which said "{first.answer}" with confidence {first.confidence:.2f}'
    )
    if first.needs_review is not None:
        second.needs_review = first.needs_review or second.answer != first.answer
    if first.answer_set is not None:
        members = {*first.answer_set, second.answer}
        second.answer_set = [option for option in second.probabilities if option in members]
    return second
