"""A release, open: it sends each record to its question's specialist and keeps the records' order."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from medroute.errors import MedrouteError
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.release import manifest
from medroute.router.answers import AnswerMaker, Review
from medroute.router.batches import Batch, Results, batches, with_unique_ids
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
        self._specialists: dict[str, Specialist] = {}
        self._makers: dict[str, AnswerMaker] = {}

    def __repr__(self) -> str:
        return f"<Release {self.digest} at {self.folder}: {', '.join(self.questions)}>"

    @cached_property
    def digest(self) -> str:
        """The name that every answer carries. It changes with any file that answers depend on."""
        return manifest.digest(self.folder)

    def predict(self, records: Any, *, qid: str | None = None, **options: Any) -> list[dict[str, Any]]:
        """Answer dicts or a DataFrame's rows, in their order. One that cannot be answered has "error".

        `qid` serves records that name none. The other options are those of `stream`.
        """
        from medroute.records.read import from_objects

        given = list(from_objects(records, self.questions, qid=qid))
        self.load_trees({record.qid for record in given if isinstance(record, Record)})
        return [msgspec.to_builtins(result) for _, result in self.stream(given, **options)]

    def stream(
        self,
        records: Iterable[Record | Failure],
        *,
        max_error: float | None = None,
        coverage: float | None = None,
    ) -> Iterator[tuple[Record | Failure, Answer | Failure]]:
        """Each record with its answer, in order and in bounded memory."""
        review = Review(max_error, coverage)
        for batch in with_unique_ids(batches(records, self.routes)):
            yield from zip(batch, self.answer(batch, review), strict=True)

    def logits(self, records: Iterable[Record]) -> Scores:
        """Uncalibrated scores of one question's records, a row each, for calibrating and training."""
        records = list(records)
        qids = sorted({record.qid for record in records})
        if len(qids) != 1:
            raise MedrouteError(f"Expected the records of one question, not of {len(qids)}.")
        if qids[0] not in self.routes:
            raise MedrouteError(f"{self.folder}: {self._unknown(qids[0])}")
        parts = [self._score(qids[0], batch) for batch in batches(records, self.routes)]
        return join(parts, len(self.questions[qids[0]].options))

    def answer(self, batch: Batch, review: Review) -> Results:
        """Answer one batch, question by question."""
        rows_of: dict[str, list[int]] = {}
        for row, record in enumerate(batch):
            if isinstance(record, Record):
                rows_of.setdefault(record.qid, []).append(row)
        results: list[Any] = list(batch)  # a failure stays in its place
        for qid in sorted(rows_of, key=lambda qid: not self._is_trees(qid)):
            records = [results[row] for row in rows_of[qid]]
            for row, result in zip(rows_of[qid], self._answer_one(qid, records, review), strict=True):
                results[row] = result
        return results

    def load_trees(self, qids: Iterable[str]) -> None:
        """Load the tree pools among `qids` now, so that they can share this process with later readers."""
        for qid in filter(self._is_trees, qids):
            self._specialist(qid)

    def _is_trees(self, qid: str) -> bool:
        return qid in self.routes and self.routes[qid].runtime == "trees"

    def _answer_one(self, qid: str, records: Sequence[Record], review: Review) -> Results:
        if qid not in self.routes:
            reason = self._unknown(qid)
            return [record.fail(reason) for record in records]
        scores = self._score(qid, records)
        if len(scores.errors) == len(records):
            return [record.fail(scores.errors[row]) for row, record in enumerate(records)]
        if qid not in self._makers:
            self._makers[qid] = AnswerMaker(self.questions[qid], self.folder / qid, self.digest)
        return self._makers[qid].answers(records, scores, self._specialist(qid).system, review)

    def _score(self, qid: str, records: Sequence[Any]) -> Scores:
        states = [record.state for record in records]
        return score_states(states, self.routes[qid], self.settings, lambda v: self._specialist(qid).score(v))

    def _specialist(self, qid: str) -> Specialist:
        if qid not in self._specialists:
            self._specialists[qid] = load_specialist(self.routes[qid], self.folder / qid, self.settings)
        return self._specialists[qid]

    def _unknown(self, qid: str) -> str:
        near = get_close_matches(qid[:100].strip().lower(), self.questions, n=1, cutoff=0.75)
        hint = (
            f'did you mean "{near[0]}"?' if near else f"it answers {', '.join(self.questions) or 'nothing'}."
        )
        return f'this release has no question "{qid[:100]}"; {hint}'
