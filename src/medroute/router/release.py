"""A release, open: it sends each record to its question's specialist and keeps the records' order."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

import medroute
from medroute.errors import MedrouteError
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.release import manifest
from medroute.router.answers import AnswerMaker
from medroute.router.batches import Answerer, Records, Results, cut, screen, unknown
from medroute.router.handoff import HandOff
from medroute.router.routes import routes
from medroute.router.runtimes import load_specialist
from medroute.router.scoring import join, score_states
from medroute.specialist import Scores, Settings, Specialist


class Release:
    """Answers the questions that its folder holds. Each model loads when a record first needs it."""

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        self.folder = folder
        self.settings = settings or Settings()
        self.routes = {qid: route for qid, route in routes(folder).items() if (folder / qid).is_dir()}
        self.questions: dict[str, Question] = {qid: route.question for qid, route in self.routes.items()}
        self.tree_qids = [qid for qid, route in self.routes.items() if route.runtime == "trees"]
        self._specialists: dict[str, Specialist] = {}
        self._makers: dict[tuple[str, float | None, float | None], AnswerMaker] = {}

    def __repr__(self) -> str:
        return f"<Release {self.digest} at {self.folder}: {', '.join(self.questions)}>"

    @cached_property
    def digest(self) -> str:
        """The name that every answer carries. It changes with any file that answers depend on."""
        return manifest.digest(self.folder)

    def predict(self, records: Any, *, qid: str | None = None, **options: Any) -> list[dict[str, Any]]:
        """Answer dicts or a DataFrame's rows, in their order. One that cannot be answered has "error".

        `qid` serves records that name none. The other options are those of `answerer`.
        """
        from medroute.records.read import from_objects

        given = list(from_objects(records, self.questions, qid=qid))
        if len(qids := {record.qid for record in given if isinstance(record, Record)}) > 1:
            self.load_trees(qids)
        return [msgspec.to_builtins(result) for _, result in self.stream(given, **options)]

    def stream(
        self, records: Iterable[Record | Failure], **options: Any
    ) -> Iterator[tuple[Record | Failure, Answer | Failure]]:
        """Each record with its answer, in order and in bounded memory. The options are `answerer`'s."""
        answer = self.answerer(**options)
        for batch in screen(records, self.routes):
            yield from zip(batch.given, answer(batch.screened), strict=True)

    def answerer(
        self,
        max_error: float | None = None,
        coverage: float | None = None,
        hand_off: "Release | str | Path | None" = None,
    ) -> Answerer:
        """The function that answers a screened batch.

        `max_error` adds needs_review, `coverage` adds answer_set, and `hand_off` is a stronger release that
        takes the readers' least confident answers.
        """
        answer = partial(self._answer, max_error, coverage)
        if hand_off is None:
            return answer
        if not isinstance(hand_off, Release):
            hand_off = medroute.load(hand_off, **(vars(self.settings) | {"base": None}))
        return HandOff(self, answer, hand_off)

    def logits(self, records: Iterable[Record]) -> Scores:
        """Uncalibrated scores of one question's records, a row each, for calibrating and training."""
        records = list(records)
        qids = sorted({record.qid for record in records})
        if len(qids) != 1:
            raise MedrouteError(f"Expected the records of one question, not of {len(qids)}.")
        if qids[0] not in self.routes:
            raise MedrouteError(f"{self.folder}: {unknown(qids[0], self.routes)}")
        parts = [self._score(qids[0], batch) for batch in cut(records, self.routes)]
        return join(parts, len(self.questions[qids[0]].options))

    def load_trees(self, qids: Iterable[str]) -> None:
        """Load the tree pools among `qids` now, so that they can share this process with later readers."""
        for qid in set(qids).intersection(self.tree_qids):
            self._specialist(qid)

    def _answer(self, max_error: float | None, coverage: float | None, batch: Records) -> Results:
        rows_of: dict[str, list[int]] = {qid: [] for qid in (*self.tree_qids, *self.routes)}  # trees first
        for row, record in enumerate(batch):
            if isinstance(record, Record):
                rows_of[record.qid].append(row)
        results: list[Any] = list(batch)  # a failure stays in its place
        for qid, rows in rows_of.items():
            if records := [results[row] for row in rows]:
                scores = self._score(qid, records)
                system = self._specialists[qid].system if len(scores.errors) < len(records) else ""
                maker = self._maker(qid, max_error, coverage)
                for row, result in zip(rows, maker.answers(records, scores, system), strict=True):
                    results[row] = result
        return results

    def _score(self, qid: str, records: Sequence[Any]) -> Scores:
        states = [record.state for record in records]
        return score_states(states, self.routes[qid], self.settings, lambda v: self._specialist(qid).score(v))

    def _maker(self, qid: str, max_error: float | None, coverage: float | None) -> AnswerMaker:
        if (key := (qid, max_error, coverage)) not in self._makers:
            self._makers[key] = AnswerMaker(
                self.questions[qid], self.folder / qid, self.digest, max_error, coverage
            )
        return self._makers[key]

    def _specialist(self, qid: str) -> Specialist:
        if qid not in self._specialists:
            self._specialists[qid] = load_specialist(self.routes[qid], self.folder / qid, self.settings)
        return self._specialists[qid]
