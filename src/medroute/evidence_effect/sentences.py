"""Cuts an article into the units that can be quoted: sentences, and the rows of tables."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from medroute.articles.sections import Section, sections

LONGEST = 600  # characters; anything longer is a table or a list, and is cut further
ROW = 90  # a table's short rows are joined until they have this many characters

_END = re.compile(
    r"(?<!\bvs)(?<!\b[Ff]ig)(?<!\bFigs)(?<!\bal)(?<!\b[ei]\.[ge])(?<!\b[Nn]o)(?<!\bDr)(?<!\bSt)(?<!\bVs)"
    r"[.!?][\"”')]?(?:\d{1,2}(?:[,–-]\d{1,2})*(?<![\d ]\.\d)(?<![\d ]\.\d\d)(?=\s+[A-Z][a-z]))?"
    r"(?:\s+(?=[A-Z“\"*•α-ω]|[a-z]+[A-Z]|\d+\s?[a-zA-Z%-])|(?=[A-Z][a-z]{2})|[ \t]*\r?\n)"
    r"|\n[ \t\r]*\n"
)
_ROW_END = re.compile(r"(?<=[\d)\]*%])\s*(?=[A-Z][A-Za-z]{2})")
_CLAUSE_END = re.compile(r"[;,]\s+")
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W\d]{2}")


@dataclass(frozen=True, slots=True)
class Sentence:
    text: str
    start: int
    end: int
    section: Section
    header: int | None = None  # for a table's row: the index of the table's first row


def split(article: str) -> list[Sentence]:
    """The article's sentences in order, without its headings and reference list."""
    found: list[Sentence] = []
    for section in sections(article):
        if section.kind == "references":
            continue
        for start, end in _cut(article, section.start, section.end, _END, 1):
            table = end - start > 3 * ROW and len(_DIGIT.findall(article, start, end)) > (end - start) / 7
            table = table and len(_ROW_END.findall(article, start, end)) > 3
            first = len(found)
            for low, high in _pieces(article, start, end, table):
                header = first if table and len(found) > first else None
                found.append(Sentence(article[low:high], low, high, section, header))
    return found


def _pieces(article: str, start: int, end: int, table: bool) -> Iterator[tuple[int, int]]:
    """Cut a table at its rows, and whatever is still too long at its clauses or, failing that, anywhere."""
    by_row = table or end - start > LONGEST
    for low, high in _cut(article, start, end, _ROW_END, ROW) if by_row else [(start, end)]:
        too_long = high - low > LONGEST
        for a, b in _cut(article, low, high, _CLAUSE_END, LONGEST // 2) if too_long else [(low, high)]:
            for at in range(a, b, LONGEST):
                if _WORD.search(article, at, min(at + LONGEST, b)):
                    yield at, min(at + LONGEST, b)


def _cut(text: str, start: int, end: int, after: re.Pattern[str], least: int) -> Iterator[tuple[int, int]]:
    """Stripped spans of at least `least` characters (but for the last), each ending with a match."""
    for stop in [*(match.end() for match in after.finditer(text, start, end)), end]:
        if stop - start >= least or stop == end:
            piece = text[start:stop]
            if piece.strip():
                yield stop - len(piece.lstrip()), start + len(piece.rstrip())
            start = stop
