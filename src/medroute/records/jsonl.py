"""JSON Lines, in and out. A clean line takes one typed msgspec call; any other is looked at closely."""

import json
import re
import sys
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import msgspec

from medroute.errors import MedrouteError
from medroute.records.record import Answer, Failure, Record, where

MAX_RECORD_BYTES = 16 << 20
MAX_DOCUMENT_BYTES = 128 << 20  # a JSON array is read whole
_FLAT = {str, int, float, bool, type(None)}
MAX_DEPTH = 32

_Name = Annotated[str, msgspec.Meta(min_length=1)]
_Scalar = str | int | float | bool | None
_Flat = _Scalar | list[_Scalar] | dict[str, _Scalar]
_Shallow = _Scalar | list[_Flat] | dict[str, _Flat]


class _Clean(msgspec.Struct, gc=False):
    """A record that needs no second look. Its types also bound its nesting, at no cost."""

    id: _Name | int
    qid: _Name
    state: dict[str, _Shallow]
    label: _Scalar = None
    group: dict[str, _Scalar] | None = None
    evidence: _Shallow = None
    licence: _Flat = None


_decode_clean = msgspec.json.Decoder(_Clean).decode
# NaN is how pandas writes "absent". Infinity stays as a word, for the question's parser to refuse.
_tolerant = json.JSONDecoder(parse_constant=lambda word: None if word == "NaN" else word, strict=False)
_encoder = msgspec.json.Encoder()
_OPENS_DOCUMENT = re.compile(rb"\s*+(?:\[\s*+(?:\{|\]?\s*+$)|\{\s*+$)")
_NEXT_ITEM = re.compile(rb'\{|"(?:[^"\\\n]++|\\.)*+"?|[^\s,\[\]{]+')
_NEXT_BRACE = re.compile(rb'(?:[^"{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}]|\Z)')


def read_jsonl(path: str | Path, qid: str | None = None) -> Iterator[Record | Failure]:
    """Stream the records of a JSON Lines file or a JSON array. `qid` serves records that name none."""
    source = "standard input" if str(path) == "-" else Path(path).name
    with _open(path) as file:
        yield from read_stream(file, source, qid)


def read_stream(file: BinaryIO, source: str, qid: str | None = None) -> Iterator[Record | Failure]:
    """`read_jsonl` for a file that is already open."""
    lines = enumerate(_lines(file), 1)
    number, first = next(((n, text) for n, text in lines if text.removeprefix(BOM_UTF8).strip()), (0, b""))
    if first.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise MedrouteError(f"{source} is saved as UTF-16; save it as UTF-8.")
    if _OPENS_DOCUMENT.match(first.removeprefix(BOM_UTF8)) or b"}\r{" in first:  # or lines that end in CR
        data = b"\n" * (number - 1) + first.removeprefix(BOM_UTF8) + file.read(MAX_DOCUMENT_BYTES)
        return _told_apart(_read_lines(_split_document(data, source), source, qid))
    return _read_lines(chain([(number, first)], lines), source, qid)


def to_record(value: Any, source: str, line: int, qid: str | None = None) -> Record | Failure:
    """Check one `{"id", "qid", "state"}` object. One with no id is named after its line."""
    if not isinstance(value, Mapping):
        return Failure(None, None, f'{where(source, line)}: expected an object with "id", "qid" and "state".')
    id, qid, group = value.get("id"), value.get("qid") or qid, value.get("group")
    if isinstance(id, float):
        id = int(id) if id.is_integer() else str(id)
    if id is None or id == "":
        id = f"line-{line}"
    if isinstance(id, bool) or not isinstance(id, str | int):
        return Failure(None, None, f"{where(source, line)}: the id must be text or a number.")
    place = where(source, line, id)
    if not isinstance(qid, str):
        return Failure(id, None, f'{place}: "qid" must name the question; add it, or pass --qid.')
    if not isinstance(value.get("state"), Mapping):
        return Failure(id, qid, f'{place}: "state" must be an object that holds the question\'s fields.')
    if _deeper_than(MAX_DEPTH, value):
        return Failure(id, qid, f"{place}: nested over {MAX_DEPTH} levels deep, which is the limit.")
    if not isinstance(group, dict | None):
        group = {"article": group}  # a bare value says which records belong together
    return Record(
        id,
        qid,
        value["state"],
        value.get("label"),
        group,
        source,
        line,
        evidence=value.get("evidence"),
        licence=value.get("licence"),
    )


def read_answers(path: str | Path) -> Iterator[Answer | Failure]:
    """Stream an answers file, medroute's or Fiorillo's. Unknown keys are ignored."""
    with _open(path) as file:
        for number, text in enumerate(file, 1):
            if text.strip():
                try:
                    yield decode_answer(text.removeprefix(BOM_UTF8))
                except (ValueError, RecursionError) as error:
                    raise MedrouteError(f"{where(str(path), number)} is not an answer: {error}.") from error


def decode_answer(text: bytes) -> Answer | Failure:
    """One line of an answers file."""
    value = msgspec.json.decode(text, type=dict[str, Any])
    if "error" in value:
        return msgspec.convert({"id": None, "qid": None} | value, Failure)
    return msgspec.convert({"system": "", "passes": 0, "notes": []} | value, Answer)


def encode_answers(answers: Iterable[Answer | Failure]) -> bytes:
    """Lines of an answers file."""
    return _encoder.encode_lines(answers)


def write_jsonl(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write records as the published files are written, so that their checksums agree."""
    with Path(path).open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _open(path: str | Path) -> AbstractContextManager[BinaryIO]:
    try:
        return nullcontext(sys.stdin.buffer) if str(path) == "-" else Path(path).open("rb", 1 << 20)
    except OSError as error:
        raise MedrouteError(f"Cannot read {path}: {error.strerror}.") from error


def _lines(file: BinaryIO) -> Iterator[bytes]:
    """Each line, cut just past the limit, so that one endless line cannot fill memory."""
    pieces = iter(partial(file.readline, MAX_RECORD_BYTES + 1), b"")
    for text in pieces:
        yield text
        while len(text) > MAX_RECORD_BYTES and not text.endswith(b"\n"):
            text = next(pieces, b"")


def _read_lines(
    lines: Iterable[tuple[int, bytes]], source: str, qid: str | None
) -> Iterator[Record | Failure]:
    for number, text in lines:
        if len(text) > MAX_RECORD_BYTES:
            reason = (
                f"longer than {MAX_RECORD_BYTES >> 20} MB, the limit for a record; write one record a line."
            )
            yield Failure(None, None, f"{where(source, number)}: {reason}")
            continue
        try:
            r = _decode_clean(text)
        except (ValueError, RecursionError):
            if text := text.removeprefix(BOM_UTF8).strip():
                yield _read_untidy(text, source, number, qid)
        else:
            yield Record(
                r.id, r.qid, r.state, r.label, r.group, source, number, None, (), r.evidence, r.licence
            )


def _read_untidy(text: bytes, source: str, line: int, qid: str | None) -> Record | Failure:
    try:
        value = _tolerant.decode(text.decode().removesuffix(","))
        _encoder.encode(value)  # refuses half a surrogate pair, which is not text
    except UnicodeError:
        reason = "holds bytes that are not UTF-8 text; save the file as UTF-8."
    except RecursionError:
        reason = f"nested over {MAX_DEPTH} levels deep, which is the limit."
    except ValueError as error:
        reason = f"not valid JSON ({str(error).replace('line 1 ', '')}); write one whole record a line."
    else:
        return to_record(value, source, line, qid)
    return Failure(None, None, f"{where(source, line)}: {reason}")


def _split_document(data: bytes, source: str) -> Iterator[tuple[int, bytes]]:
    """Cut a JSON array, or indented records, into records, each with the line that it starts on.

    Only brackets and strings are followed here, so a mistake inside one record fails that record alone.
    """
    if len(data) > MAX_DOCUMENT_BYTES:
        raise MedrouteError(
            f"{source} is one JSON document of over {MAX_DOCUMENT_BYTES >> 20} MB, which is the limit. "
            "Write one record a line (JSON Lines), which has no limit."
        )
    data, line, end = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), 1, 0
    while found := _NEXT_ITEM.search(data, end):
        start = found.start()
        line += data.count(b"\n", end, start)
        end = _end_of_object(data, start) if found[0] == b"{" else found.end()
        yield line, data[start:end]
        line += data.count(b"\n", start, end)


def _told_apart(records: Iterable[Record | Failure]) -> Iterator[Record | Failure]:
    """Records with no id may share a line of a document. The second on line 1 is "line-1#2"."""
    uses: Counter[int] = Counter()
    for record in records:
        if isinstance(record, Record) and record.id == f"line-{record.line}":
            uses[record.line] += 1
            if uses[record.line] > 1:
                record.id = f"{record.id}#{uses[record.line]}"
        yield record


def _end_of_object(data: bytes, start: int) -> int:
    depth = 0
    for brace in _NEXT_BRACE.finditer(data, start):
        if depth and data.startswith(b'\n{"', brace.end() - 2):  # the next record; this one was left open
            return brace.end() - 2
        depth += {b"{": 1, b"}": -1}.get(brace[1], 0)
        if depth == 0:
            return brace.end()
    return len(data)


def _deeper_than(limit: int, value: Any) -> bool:
    if not isinstance(value, dict | list | tuple):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return limit == 0 or any(_deeper_than(limit - 1, item) for item in inner if type(item) not in _FLAT)
