"""From labelled records, and answers or a release, to the figures for every question."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from medroute.calibration.review import Review
from medroute.errors import MedrouteError
from medroute.evaluation.figures import figures
from medroute.evaluation.joining import Joined, join
from medroute.evaluation.labels import with_label_indices
from medroute.evaluation.reading import Ask, can_check_reading, reading_checks
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.release.fingerprints import seen
from medroute.router.answers import AnswerMaker
from medroute.router.release import Release
from medroute.specialist import Floats

FORMAT = 1


@dataclass(frozen=True)
class Assessment:
    """What to measure. Answers are `release`'s if they carry its digest, or none and it was named."""

    questions: Mapping[str, Question]
    release: Release
    ask: Ask
    release_named: bool = False
    others: Mapping[str, Sequence[Answer | Failure]] = field(default_factory=dict)
    prior_records: Sequence[Record] | None = None
    max_error: float | None = None
    coverage: float | None = None
    check_reading: bool = False

    def run(
        self, records: Sequence[Record | Failure], answers: Sequence[Answer | Failure] | None
    ) -> dict[str, Any]:
        """With no `answers`, the release answers the labelled records first."""
        asked = {qid: q for qid, q in self.questions.items() if any(record.qid == qid for record in records)}
        stray = [self._stray(record) for record in records if record.qid not in asked]
        labelled = self._labelled(records, asked, stray)
        priors = {qid: self._prior(question) for qid, question in asked.items()}
        if self.check_reading and not any(map(can_check_reading, asked.values())):
            raise MedrouteError("The reading checks are for evidence_effect, and no record asks it.")
        if answers is None:  # a copy, so that its models are freed before the reading checks load theirs
            answers = self.ask(Release(self.release.folder, self.release.settings), labelled)
        results = {
            qid: self._question(join(records, answers, question, self.others), priors[qid])
            for qid, question in asked.items()
        }
        return {"format": FORMAT, "records": len(records), "questions": results, "problems": stray}

    def _stray(self, record: Record | Failure) -> str:
        if isinstance(record, Failure):
            return record.error
        known = ", ".join(self.questions)
        return record.fail(f'"{record.qid}" is not one of {known}; name its release with --release').error

    def _labelled(
        self, records: Sequence[Record | Failure], asked: Mapping[str, Question], stray: list[str]
    ) -> list[Record]:
        """Checked before any model runs, since a file without labels would waste hours."""
        labelled, problems = [], []
        for qid, question in asked.items():
            good, _, failures = with_label_indices(_of(records, qid), question)
            labelled += good
            problems += [failure.error for failure in failures]
        if not labelled:
            problems += [record.error for record in records if isinstance(record, Failure)]
            raise MedrouteError(
                f"No record can be scored. {next(iter(problems + stray), 'The file holds none')}"
            )
        return labelled

    def _prior(self, question: Question) -> Floats | None:
        if self.prior_records is None:
            return None
        _, labels, _ = with_label_indices(_of(self.prior_records, question.qid), question)
        if not labels:
            raise MedrouteError(f"The prior's file has no labelled record of {question.qid}.")
        return np.bincount(labels, minlength=len(question.options)) / len(labels)

    def _question(self, joined: Joined, prior: Floats | None) -> dict[str, Any]:
        if not joined.records:
            return figures(joined) | {"notes": []}
        folder = self.release.folder / joined.question.qid
        check_reading = self.check_reading and can_check_reading(joined.question)
        if not self._gave(joined):
            if self.max_error or self.coverage or check_reading:
                raise MedrouteError(
                    f"The answers to {joined.question.qid} do not all come from this release. "
                    "Name theirs with --release, or leave out --max-error, --coverage and --reading-checks."
                )
            return figures(joined, prior) | self._seen(joined, [])
        refusals = self._mark(joined, folder)
        result = figures(joined, prior, Review.load(folder / "calibration.json").hand_off_below)
        if check_reading:
            result["reading_checks"] = reading_checks(self.release, joined, self.ask)
        return result | self._seen(joined, refusals)

    def _seen(self, joined: Joined, notes: list[str]) -> dict[str, Any]:
        """Whether the release learned from these records. Unless it answered none, that is worth saying."""
        ours = self.release_named or any(answer.release == self.release.digest for answer in joined.answers)
        met = seen(self.release.folder / joined.question.qid, joined.records) if ours else None
        if met:
            notes = [f"These figures flatter the release: {met}.", *notes]
        elif met is None:
            why = "the release does not list them" if ours else "name the answers' release with --release"
            notes = [*notes, f"Not checked against the records that the system learned from: {why}."]
        return {"seen": msgspec.to_builtins(met), "notes": notes}

    def _gave(self, joined: Joined) -> bool:
        digests = {answer.release for answer in joined.answers}
        named = self.release_named and digests == {None}
        return joined.question.qid in self.release.questions and (named or digests == {self.release.digest})

    def _mark(self, joined: Joined, folder: Path) -> list[str]:
        """Add review marks and sets as `predict` would, and say what could not be promised."""
        maker = AnswerMaker(joined.question, folder, self.release.digest, self.max_error, self.coverage)
        maker.add_review(joined.answers, joined.scored.probabilities)
        return [f"{caveat[0].upper()}{caveat[1:]}." for caveat in maker.caveats]


def _of(records: Sequence[Record | Failure], qid: str) -> list[Record]:
    return [record for record in records if isinstance(record, Record) and record.qid == qid]
