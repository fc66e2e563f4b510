"""Answers as a table or a page. Whatever the user's text holds, it stays text."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from medroute.errors import MedrouteError
from medroute.records.answer_table import Cell, Pair, answer_table
from medroute.records.header import MAX_COLUMNS
from medroute.records.question import Question
from medroute.records.workbook import SHEET_ROWS

SUFFIXES = (".csv", ".tsv", ".xlsx", ".html", ".htm")
CELL_BYTES = 64_000  # of UTF-16, which is how Excel counts its 32,767 characters

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FORMULA = re.compile(r"\s*(?![-+]\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?\Z)[-=+@].|[\t\r]", re.DOTALL)
_NUMBER = re.compile(
    r"0|-?[1-9][0-9]{0,10}|-?(?:0|[1-9][0-9]{0,6})\.[0-9]{0,7}[1-9]"
)  # shown as it was typed
_WIDE = ("quote", "quote_2", "quote_3", "notes", "error", "contributions", "title", "question")


def write_answers(
    pairs: Iterable[Pair], path: str | Path, suffix: str, questions: Mapping[str, Question]
) -> None:
    """Write each record beside its answer, in the format that `suffix` names. Memory stays flat."""
    path, suffix = Path(path), suffix.lower()
    if suffix not in SUFFIXES:
        raise MedrouteError(f"Cannot write {suffix} files; use .jsonl, {', '.join(SUFFIXES)}.")
    if suffix.startswith(".htm"):
        from medroute.records.review_page import write_page

        write_page(pairs, path, questions)
        return
    with answer_table(pairs, questions, path.parent) as (header, rows):
        if suffix == ".xlsx":
            _write_workbook(header, rows, path)
        else:
            _write_delimited(header, rows, path, "\t" if suffix == ".tsv" else ",")


def _write_delimited(header: list[str], rows: Iterator[list[Cell]], path: Path, delimiter: str) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the mark to see UTF-8
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerow(map(_inert, header))
        for row in rows:
            writer.writerow(
                [cell if type(cell) is not str or _is_word(cell) else _inert(cell) for cell in row]
            )


def _is_word(text: str) -> bool:
    return len(text) < 100 and text.isalnum()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    text = _fitted(text)
    return f"'{text}" if _FORMULA.match(text) else text


def _fitted(text: str) -> str:
    """Text that a cell can hold."""
    if not text.isprintable():
        text = _ILLEGAL.sub(" ", text)
    if len(text) * 4 > CELL_BYTES and len(encoded := text.encode("utf-16-le")) > CELL_BYTES:
        return encoded[:CELL_BYTES].decode("utf-16-le", "ignore") + " [cut to fit a cell]"
    return text


def _write_workbook(header: list[str], rows: Iterator[list[Cell]], path: Path) -> None:
    import xlsxwriter

    if len(header) > MAX_COLUMNS:
        raise MedrouteError(f"A sheet holds {MAX_COLUMNS:,} columns, not {len(header):,}; write CSV instead.")
    with TemporaryDirectory() as scratch, path.open("wb") as file:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        first = list(islice(rows, 1))
        for number in count(1):
            name = "answers" if number == 1 else f"answers {number}"
            _fill_sheet(book, name, header, islice(chain(first, rows), SHEET_ROWS - 1))
            if not (first := list(islice(rows, 1))):
                break
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # the OSError that it wraps, such as a full disk


def _fill_sheet(book: Any, name: str, header: list[str], rows: Iterable[list[Cell]]) -> None:
    sheet = book.add_worksheet(name)
    bold, share = book.add_format({"bold": True, "bottom": 1}), book.add_format({"num_format": "0.000"})
    for place, title in enumerate(header):
        ours = title in ("confidence", "expected_level", "p_true") or title.startswith("p(")
        width = 60 if title in _WIDE else 24 if title == "answer" else min(max(len(title) + 4, 14), 32)
        sheet.set_column(place, place, width, share if ours else None)
        sheet.write_string(0, place, _sheet_text(title), bold)
    number = 0
    for number, row in enumerate(rows, 1):
        for place, cell in enumerate(row):
            if isinstance(cell, bool):
                sheet.write_boolean(number, place, cell)
            elif isinstance(cell, float) or _NUMBER.fullmatch(text := str(cell)):
                sheet.write_number(number, place, float(cell))
            elif text:
                sheet.write_string(number, place, _sheet_text(text))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, number, len(header) - 1)


def _sheet_text(text: str) -> str:
    """XlsxWriter takes a string between <r> and </r> for its own markup, and writes it unescaped."""
    text = _fitted(text)
    return f"{text} " if text.endswith("</r>") else text
