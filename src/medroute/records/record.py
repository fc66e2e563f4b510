"""What goes in and what comes out. These are msgspec structs because a file may hold millions."""

from typing import Any

from msgspec import Struct

from medroute.records.question import State


class Record(Struct, gc=False):
    """One question about one state. The state is as the user gave it; its question's parser checks it."""

    id: str | int
    qid: str
    state: State
    label: Any = None  # an option's index or name
    group: dict[str, Any] | None = None  # subgroups; "pmcid" or "article" names a shared article
    source: str = ""  # the file's name, for messages
    line: int = 0
    columns: dict[str, Any] | None = None  # the user's own cells, carried through to table output
    notes: tuple[str, ...] = ()  # what reading the file changed or left out
    evidence: Any = None  # the article's marked [start, end) spans, for scoring quotes
    licence: Any = None  # the article's {open, name, citation}, for training

    def fail(self, reason: str) -> "Failure":
        return Failure(self.id, self.qid, f"{where(self.source, self.line, self.id)}: {reason}")


class Failure(Struct, gc=False):
    """Stands in the place of a record that cannot be read or answered."""

    id: str | int | None
    qid: str | None
    error: str


class Quote(Struct, frozen=True):
    """Evidence: `article[start:end] == text`."""

    text: str
    start: int
    end: int
    section: str


class Answer(Struct, omit_defaults=True, gc=False):
    """One line of an answers file. Keys that are None are left out."""

    id: str | int
    qid: str
    system: str
    probabilities: dict[str, float]
    answer: str
    passes: int
    notes: list[str]
    confidence: float | None = None  # the answer's probability
    release: str | None = None  # the digest of the release that answered
    expected_level: float | None = None  # score questions
    p_true: float | None = None  # noul questions
    evidence: list[Quote] | None = None
    contributions: list[dict[str, Any]] | None = None  # the fields that moved a tree pool most
    needs_review: bool | None = None
    answer_set: list[str] | None = None


def where(source: str, line: int, id: str | int | None = None) -> str:
    """Name a place for a message: `records.csv line 41 (id "p-17")`."""
    place = f"{source} line {line}" if source else f"record {line}"
    return place if id is None else f'{place} (id "{id}")'
