"""The rows of a CSV or TSV file. A broken row fails alone, and reading goes on from the next line."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from medroute.errors import MedrouteError
from medroute.records.header import HEAD_ROWS
from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.rows import NOT_UTF8, TOO_LONG, Row, is_text, text_lines

DELIMITERS = ",;\t|"
MAX_RUNAWAY_QUOTES = 20  # each may cost reading a record's worth of lines twice
BAD_QUOTE = 'a quotation mark is left open or stands inside a quoted cell; inside a cell, write it twice ("")'


def read_delimited(
    file: BinaryIO, source: str, score: Callable[[list[str]], tuple[int, int]]
) -> tuple[str, Iterator[Row]]:
    """The delimiter and the rows. The delimiter is the one that gives the header with the best `score`."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = text_lines(file, source)
    head, size = [], 0
    for line in islice(lines, HEAD_ROWS):
        head.append(line)
        if (size := size + len(line)) > 1 << 20:
            break

    def best_header(delimiter: str) -> tuple[int, int]:
        return max((score(cells) for _, cells, _ in split_rows(head, delimiter, source)), default=(0, 0))

    delimiter = max(DELIMITERS, key=best_header)
    return delimiter, split_rows(chain(head, lines), delimiter, source)


def split_rows(lines: Iterable[str], delimiter: str, source: str) -> Iterator[Row]:
    """Cut lines into rows, as the csv module does. A line with no quotation mark needs only `split`."""
    rest = iter(lines)
    number = runaways = 0
    while line := next(rest, ""):
        number += 1
        if len(line) > MAX_RECORD_BYTES:
            yield number, [], TOO_LONG
        elif '"' not in line:
            yield _row(number, line.rstrip("\r\n").split(delimiter), line)
        elif (cells := _quoted_row(used := [line], rest, delimiter)) is not None:
            yield _row(number, cells, "".join(used))
            number += len(used) - 1
        elif delimiter == "\t" and line.count('"') % 2 == 0 and len(used) == 1:
            yield _row(number, line.rstrip("\r\n").split(delimiter), line)  # many TSV writers never quote
        else:
            too_long = sum(map(len, used)) > MAX_RECORD_BYTES
            yield number, [], f"{TOO_LONG}, or {BAD_QUOTE}" if too_long else BAD_QUOTE
            if len(used) > 1:
                rest = chain(used[1:], rest)
                runaways += 1
            if runaways > MAX_RUNAWAY_QUOTES and len(used) > HEAD_ROWS:
                raise MedrouteError(f"{source} line {number}: {BAD_QUOTE}. Too many rows have this fault.")


def _quoted_row(used: list[str], rest: Iterator[str], delimiter: str) -> list[str] | None:
    """The row that starts with `used`'s line, or None. Each further line that it takes is added to `used`."""

    def lines() -> Iterator[str]:
        size = len(used[0])
        yield used[0]
        for line in rest:
            used.append(line)
            if (size := size + len(line)) > MAX_RECORD_BYTES:
                return
            yield line

    try:
        return next(csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return None


def _row(number: int, cells: list[str], text: str) -> Row:
    if is_text(text):
        return number, cells, ""
    return number, [cell.encode(errors="replace").decode() for cell in cells], NOT_UTF8
