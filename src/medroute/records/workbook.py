"""The rows of an XLSX workbook or a DataFrame, with each cell as the text that a CSV file would hold."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

from medroute.errors import MedrouteError
from medroute.records.cells import UNCALCULATED
from medroute.records.rows import Row

MAX_UNPACKED_BYTES = 1 << 30
MAX_EXPANSION = 100  # real workbooks unpack to between 5 and 20 times their size
MAX_HELD_BYTES = 256 << 20  # everything but the sheets is held in memory
MAX_SHEET_CELLS = 50_000_000  # blanks too: a few bytes can put a cell 16,384 columns out
SHEET_ROWS = 1_048_576  # Excel's own limits
CELL_CHARACTERS = 32_767
CUT_CELL = "a cell is as long as Excel allows, so its text was probably cut; name a file in it instead"

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_NO_VALUE = re.compile(
    rb'<c r="([A-Z]{1,3})(\d{1,7})"(?![^<>]*t="str")[^<>]*><f[^<>]*>(?:[^<]*</f>)?(?:<v ?/>|<v></v>)?</c>()'
)


def read_sheets(file: BinaryIO, source: str) -> Iterator[tuple[str, Iterator[Row]]]:
    """Each visible sheet's name and rows. A formula gives the value that was saved with it."""
    import openpyxl

    with _readable(source):
        _check_size(file, source)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    with closing(book):
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                yield sheet.title, _sheet_rows(sheet, source)


def frame_rows(frame: Any) -> Iterator[Row]:
    """A DataFrame's header and rows. An index with a name counts as a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    yield 0, [str(name) for name in frame.columns], ""
    for start in range(0, len(frame), 4096):
        part = frame.iloc[start : start + 4096].astype(object)
        for number, values in enumerate(part.where(part.notna(), "").to_numpy().tolist(), start + 1):
            yield number, [value if type(value) is str else cell_text(value) for value in values], ""


def cell_text(value: Any) -> str:
    """A typed cell as a person sees it: 4.0 is "4"."""
    if value is None:
        return ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e16 else f"{value:.15g}"
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _sheet_rows(sheet: Any, source: str) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # the size that a sheet declares is often wrong
    with _readable(source):
        patches = _Patches(sheet)
    rows = enumerate(sheet.iter_rows(values_only=True), 1)
    size = 0
    while True:
        with _readable(source):
            some = list(islice(rows, 256))
        if not some:
            return
        if some[-1][0] > SHEET_ROWS:
            raise MedrouteError(f"{source} has more than {SHEET_ROWS:,} rows in a sheet; save it as CSV.")
        for number, values in some:
            cells = [cell_text(value) for value in values] if values.count(None) < len(values) else []
            cells = [unescape(cell) if "_x00" in cell else cell for cell in cells]
            patches.apply(number, cells)
            if (size := size + max(len(values), len(cells))) > MAX_SHEET_CELLS:
                raise MedrouteError(
                    f"{source} spans more than {MAX_SHEET_CELLS:,} cells in a sheet, which is the limit. "
                    "Delete its unused columns, or save it as CSV."
                )
            yield number, cells, CUT_CELL if CELL_CHARACTERS in map(len, cells) else ""


class _Patches:
    """Two kinds of cell that openpyxl streams as blank, although a person sees something there.

    Cells merged downwards show their top cell's text. A formula saved by a program may have no value.
    """

    def __init__(self, sheet: Any) -> None:
        from openpyxl.utils.cell import column_index_from_string

        self._starting: dict[int, list[tuple[int, int]]] = {}  # row -> column, last row (0 for a formula)
        self._running: dict[int, tuple[int, str]] = {}  # column -> last row, text
        held = b""
        with sheet._get_source() as xml:
            while block := xml.read(1 << 20):
                held = held[-10_000:] + block  # a formula has at most 8,192 characters
                found = _MERGED.findall(held) if b"mergeCell" in held else []
                for letters, row, last in found + (_NO_VALUE.findall(held) if b"<f" in held else []):
                    place = column_index_from_string(letters.decode()) - 1
                    self._starting.setdefault(int(row), []).append((place, int(last or 0)))

    def apply(self, row: int, cells: list[str]) -> None:
        for place, last in self._starting.pop(row, ()):
            text = "".join(cells[place : place + 1]) if last else UNCALCULATED
            self._running[place] = (last or row, text)
        for place, (last, text) in list(self._running.items()):
            if last < row:
                del self._running[place]
            else:
                cells += [""] * (place + 1 - len(cells))
                cells[place] = text


def _check_size(file: BinaryIO, source: str) -> None:
    """Judge by the sizes that the archive declares, which zipfile never reads past."""
    with zipfile.ZipFile(file) as archive:
        parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    held = sum(part.file_size for part in parts if not part.filename.startswith("xl/worksheets/"))
    allowed = min(MAX_UNPACKED_BYTES, max(16 << 20, MAX_EXPANSION * sum(p.compress_size for p in parts)))
    if unpacked > allowed or held > MAX_HELD_BYTES:
        raise MedrouteError(
            f"{source} unpacks to {unpacked >> 20:,} MB. The limit is {MAX_UNPACKED_BYTES >> 20:,} MB, "
            f"{MAX_HELD_BYTES >> 20} MB outside its sheets, and {MAX_EXPANSION} times its own size. "
            "Save it as CSV, which has no limit."
        )


@contextmanager
def _readable(source: str) -> Iterator[None]:
    """openpyxl raises whatever a damaged part leads to, and warns of styles that we never use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except MedrouteError:
        raise
    except Exception as error:
        raise MedrouteError(
            f"{source} cannot be read as a workbook ({str(error)[:200]}). "
            "Save it again as .xlsx, with no password, or as CSV."
        ) from error
