"""What the readers of tables and of reference exports have in common."""

import io
from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, BinaryIO

from medroute.errors import MedrouteError
from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.record import Failure, Record

Row = tuple[int, list[str], str]  # its line, its cells, and what is wrong with it (usually nothing)

TOO_LONG = f"longer than {MAX_RECORD_BYTES >> 20} MB, the limit for a record"
NOT_UTF8 = 'holds bytes that are not UTF-8 text; save the file as UTF-8 (in Excel, "CSV UTF-8" or .xlsx)'


class FailedRow(Failure, dict=True, gc=True):
    """A Failure that remembers the user's cells for table output. They are no part of its JSON."""

    @cached_property
    def columns(self) -> dict[str, Any]:
        return {}


def fail_row(record: Record, reason: str) -> FailedRow:
    """`record.fail`, keeping its cells."""
    failure = FailedRow(record.id, record.qid or None, record.fail(reason).error)
    failure.columns.update(record.columns or {})
    return failure


class ArticleIds:
    """Ids from a PMID or DOI. An article may rightly come up twice: "123", then "123#2"."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def next(self, name: str) -> str:
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name}#{self._seen[name]}"


def text_lines(file: BinaryIO, source: str) -> Iterator[str]:
    """Each line with its ending, cut just past the limit. Bytes that are not UTF-8 are kept for `is_text`."""
    text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")
    pieces = iter(partial(text.readline, MAX_RECORD_BYTES + 1), "")
    for number, line in enumerate(pieces):
        if number == 0 and ("\0" in line or line.startswith(("\udcff\udcfe", "\udcfe\udcff"))):
            raise MedrouteError(f"{source} is not UTF-8 text (it may be UTF-16); save it as UTF-8.")
        yield line
        while len(line) > MAX_RECORD_BYTES and not line.endswith(("\n", "\r")):
            line = next(pieces, "")


def is_text(text: str) -> bool:
    """Whether `text_lines` could decode all of this."""
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False
