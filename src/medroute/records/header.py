"""Find a table's header among its first rows, and the question that its columns ask."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

from medroute.errors import MedrouteError
from medroute.records.article_cells import ARTICLE, FILE_COLUMNS
from medroute.records.fields import listed, match_fields, plain
from medroute.records.question import Question
from medroute.records.record import where
from medroute.records.rows import Row

HEAD_ROWS = 50  # titles and notes may stand above the header
MAX_COLUMNS = 16_384
ROW_IDS = ("id", "recordid", "encounterid", "promptid", "rowid")
ARTICLE_IDS = ("pmid", "pubmedid", "pmcid", "doi")
ENOUGH_FIELDS = 4  # to recognise a question whose fields are all optional


class NoQuestion(MedrouteError):
    """A table is about something else altogether."""


class HeaderFinder:
    """Knows the column names that mean something for these questions."""

    def __init__(self, questions: Iterable[Question]) -> None:
        names = (name for q in questions for field in q.fields for name in (field.name, *field.aliases))
        self._known = {*map(plain, names), *FILE_COLUMNS, *ROW_IDS, *ARTICLE_IDS, "qid", "label"}

    def score(self, cells: list[str]) -> tuple[int, int]:
        """How much a row looks like the header: its known names, or failing any, its filled cells."""
        cells = cells[:MAX_COLUMNS]
        known = len(self._known.intersection(plain(cell) for cell in cells if len(cell) < 200))
        return known, 0 if known else min(2, sum(1 for cell in cells if cell.strip()))

    def split(self, rows: Iterator[Row], source: str) -> tuple[list[str], Iterator[Row]]:
        """The header (empty for an empty table) and the rows below it."""
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            return [], rows
        place = max(range(len(head)), key=lambda index: self.score(head[index][1]))
        line, cells, problem = head[place]
        if len(cells) > MAX_COLUMNS:
            problem = f"more than {MAX_COLUMNS:,} columns, which is the limit"
        if problem:
            raise MedrouteError(f"{where(source, line)}: {problem}.")
        header = [cell.strip() for cell in cells]
        return header if any(header) else [], chain(head[place + 1 :], rows)


def column(header: Sequence[str], names: Iterable[str]) -> int | None:
    """The place of the first of these plain names that the header has."""
    spelt = [plain(name) for name in header]
    return next((spelt.index(name) for name in names if name in spelt), None)


def with_file_columns(question: Question) -> Question:
    """In a table, a column of file names also gives the article."""
    fields = [
        replace(field, aliases=(*field.aliases, *FILE_COLUMNS)) if field.name == ARTICLE else field
        for field in question.fields
    ]
    return replace(question, fields=tuple(fields))


def choose_question(header: Sequence[str], questions: Mapping[str, Question], source: str) -> Question:
    """The one question that these columns fit. A near miss is chosen too, so that its fault is named."""
    shares = {qid: fit(header, question) for qid, question in questions.items()}
    fitting = [qid for qid, share in shares.items() if share >= 1]
    if len(fitting) > 1:
        raise MedrouteError(f"{source}: its columns fit {listed(fitting)}; choose one with --qid.")
    best = max(shares, key=shares.__getitem__, default="")
    if fitting or (shares.get(best, 0) >= 0.5 and is_refused(header, questions[best])):
        return questions[best]
    raise NoQuestion(
        f"{source}: its columns ({listed(filter(None, header))}) fit none of {listed(questions)}. "
        "`medroute questions` shows the columns that each needs; the first row must name them."
    )


def is_refused(header: Sequence[str], question: Question) -> bool:
    """Whether a field is missing, misspelt or repeated."""
    return bool(match_fields(header, with_file_columns(question)).problem)


def fit(header: Sequence[str], question: Question) -> float:
    """How much of what the question needs the header has; 1 is all of it."""
    found = match_fields(header, with_file_columns(question)).keys
    if required := [field.name for field in question.fields if field.required]:
        return sum(name in found for name in required) / len(required)
    return min(1, len(found) / min(ENOUGH_FIELDS, len(question.fields))) if question.fields else 1
