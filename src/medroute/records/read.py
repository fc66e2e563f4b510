"""Records from any file that medroute takes, or from Python objects."""

import io
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO, cast

from medroute.errors import MedrouteError
from medroute.records.article_cells import FILE_KEY, load_articles, named_file
from medroute.records.delimited import read_delimited
from medroute.records.fields import listed
from medroute.records.header import HeaderFinder, NoQuestion
from medroute.records.jsonl import MAX_RECORD_BYTES, read_stream, to_record
from medroute.records.pubmed_xml import read_pubmed_xml
from medroute.records.question import Question
from medroute.records.record import Failure, Record
from medroute.records.references import reference_records
from medroute.records.rows import Row, text_lines
from medroute.records.table import Asked, RowIds, Table
from medroute.records.tagged import read_medline, read_ris
from medroute.records.workbook import frame_rows, read_sheets

Questions = Mapping[str, Question]

_SUFFIXES = {".jsonl": "json", ".ndjson": "json", ".json": "json", ".csv": "table", ".tsv": "table"}
_STARTS = {  # for any other name, and for a pipe
    "xlsx": rb"\APK\x03\x04",
    "json": rb"\A\s*[{\[]",
    "xml": rb"\A\s*<",
    "medline": rb"(?m)^PMID- ",
    "ris": rb"(?m)^TY {1,2}-",
}
_OPENINGS = {"xml": b"</PubmedArticle>", "medline": b"PMID- ", "ris": b"TY  -"}
_REFUSED = {
    b"%PDF": "is a PDF. Name it in a sheet with intervention, comparator, outcome and article",
    b"\xd0\xcf\x11\xe0": "is an old Office file, or has a password. Save it as .xlsx or CSV",
    b"\x1f\x8b": "is compressed. Unpack it first",
    b"PAR1": "is Parquet. Save it as CSV, or give its DataFrame to the library",
}


def read_records(
    path: str | Path, questions: Questions, *, qid: str | None = None, question: str | None = None
) -> Iterator[Record | Failure]:
    """Stream a file's records, with a Failure in the place of each that cannot be read.

    "-" is standard input. `qid` serves records that name no question; `question` is asked of each abstract.
    """
    asked = _asked(questions, qid, question)
    return load_articles(_read(path, asked), Path(path).parent, questions)


def from_objects(objects: Any, questions: Questions, *, qid: str | None = None) -> Iterator[Record | Failure]:
    """The records of a DataFrame, or of `{"id", "qid", "state"}` dicts. Files are named from where we run."""
    asked = _asked(questions, qid, None)
    records: Iterable[Record | Failure]
    if hasattr(objects, "iloc") and hasattr(objects, "columns") and "state" in objects.columns:
        objects = objects.astype(object).where(objects.notna(), None).to_dict("records")
    if hasattr(objects, "iloc") and hasattr(objects, "columns"):
        rows = frame_rows(objects)
        header = [name.strip() for name in next(rows)[1]]
        records = Table(header, "", asked).records(rows, RowIds())
    elif isinstance(objects, str | bytes | Mapping) or not isinstance(objects, Iterable):
        raise MedrouteError(f"Expected a list of records or a DataFrame, not a {type(objects).__name__}.")
    else:
        records = (
            item if isinstance(item, Record | Failure) else to_record(item, "", number, qid)
            for number, item in enumerate(objects, 1)
        )
    return load_articles(records, Path(), questions)


def article_files(
    path: str | Path, questions: Questions, *, qid: str | None = None, question: str | None = None
) -> list[Path]:
    """The article files that a file of records names, whether or not they exist. None of them is opened."""
    if not Path(path).is_file():
        return []  # a pipe can be read only once
    asked = _asked(questions, qid, question)
    with _open(path) as (file, source, kind):
        if kind == "json":
            possible = any(FILE_KEY.encode() in line for line in _pieces(file))
        else:
            tables = _tables(file, source, kind, asked) if kind in ("table", "xlsx") else ()
            possible = any(table.may_name_files for table, _, _ in tables)
    records = _read(path, asked) if possible else ()
    names = (record.state.get(FILE_KEY) for record in records if isinstance(record, Record))
    return sorted({named_file(name, Path(path).parent) for name in names if isinstance(name, str)})


def count_records(path: str | Path) -> int | None:
    """About how many records a table or an export holds, for a progress bar. None if it is slow to tell."""
    if not Path(path).is_file():
        return None
    with _open(path) as (file, source, kind):
        if kind in _OPENINGS:
            return sum(line.count(_OPENINGS[kind]) for line in _pieces(file))
        if kind == "table":  # a line ends a row when the quotation marks so far are even
            quotes = accumulate(line.count(b'"') for line in _pieces(file))
            return max(sum(1 for total in quotes if total % 2 == 0) - 1, 0)
        if kind == "xlsx" and Path(path).stat().st_size < 1 << 20:
            sheets = read_sheets(file, source)
            return sum(max(sum(any(cells) for _, cells, _ in rows) - 1, 0) for _, rows in sheets)
    return None


def _asked(questions: Questions, qid: str | None, question: str | None) -> Asked:
    if qid is not None and qid not in questions:
        raise MedrouteError(f"There is no question {listed([qid])}; choose one of {listed(questions)}.")
    return Asked(questions, qid, question.strip() if question else None)


def _read(path: str | Path, asked: Asked) -> Iterator[Record | Failure]:
    with _open(path) as (file, source, kind):
        if kind == "json":
            if asked.question:
                raise MedrouteError(f"{source} holds whole records; --question is for exports and tables.")
            yield from read_stream(file, source, asked.qid)
        elif kind == "xml":
            yield from reference_records(read_pubmed_xml(file, source), source, asked)
        elif kind in ("medline", "ris"):
            read = read_medline if kind == "medline" else read_ris
            yield from reference_records(read(text_lines(file, source)), source, asked)
        else:
            ids = RowIds()
            for table, rows, delimiter in _tables(file, source, kind, asked):
                yield from table.records(rows, ids, delimiter)


def _tables(
    file: BinaryIO, source: str, kind: str, asked: Asked
) -> Iterator[tuple[Table, Iterator[Row], str]]:
    """A CSV file's table, or each of a workbook's, with its rows and delimiter."""
    finder = HeaderFinder(asked.questions.values())
    if kind == "table":
        delimiter, rows = read_delimited(file, source, finder.score)
        header, rows = finder.split(rows, source)
        if header:
            yield Table(header, source, asked), rows, delimiter
        return
    found, passed_over = False, []
    for name, rows in read_sheets(file if file.seekable() else io.BytesIO(file.read(1 << 30)), source):
        sheet = f'{source} sheet "{name}"'
        header, rows = finder.split(rows, sheet)
        try:
            table = Table(header, sheet, asked) if header else None
        except NoQuestion as error:  # a sheet of notes, codes or totals
            passed_over.append(error)
            continue
        if table:
            found = True
            yield table, rows, ""
    if passed_over and not found:
        raise passed_over[0]


@contextmanager
def _open(path: str | Path) -> Iterator[tuple[BinaryIO, str, str]]:
    """The open file, its name for messages and its kind."""
    piped = str(path) == "-"
    source = "standard input" if piped else Path(path).name
    try:
        with open(sys.stdin.fileno() if piped else path, "rb", 1 << 16, closefd=not piped) as file:
            start = cast(io.BufferedReader, file).peek()
            yield file, source, _kind(start, Path(path).suffix.lower(), source)
    except OSError as error:
        raise MedrouteError(f"Cannot read {source if piped else path}: {error.strerror}.") from error


def _kind(start: bytes, suffix: str, source: str) -> str:
    for magic, reason in _REFUSED.items():
        if start.startswith(magic):
            raise MedrouteError(f"{source} {reason}.")
    if suffix == ".xlsx" or re.match(_STARTS["xlsx"], start):
        return "xlsx"
    start = start.removeprefix(b"\xef\xbb\xbf").replace(b"\r", b"\n")
    by_content = next((kind for kind, pattern in _STARTS.items() if re.search(pattern, start)), None)
    if suffix in (".ris", ".nbib") and by_content is None and b"\0" not in start and start.strip():
        raise MedrouteError(f'{source} holds no reference: no line starts with "TY  - " or "PMID- ".')
    return _SUFFIXES.get(suffix) or by_content or ("xml" if suffix == ".xml" else "table")


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    """The lines, with any that is over a record's limit in pieces."""
    return iter(partial(file.readline, MAX_RECORD_BYTES), b"")
