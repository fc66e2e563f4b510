"""What a spreadsheet does to a cell's text, undone before a question's parser sees it."""

import re
from collections.abc import Iterable

from medroute.errors import RecordError

UNCALCULATED = "#UNCALCULATED!"  # our name for a formula that was saved with no value

_ERRORS = {"#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", UNCALCULATED}
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")


def tidy_state(keys: tuple[str, ...], cells: tuple[str, ...], decimal_comma: bool) -> dict[str, str]:
    """A row's fields without stray spaces. Nearly every row needs no more, which one look at it shows."""
    text = "".join(cells)
    values: Iterable[str] = map(str.strip, cells)
    if "#" in text or "\xa0" in text or (decimal_comma and "," in text):
        values = [_tidy(key, cell, decimal_comma) for key, cell in zip(keys, values, strict=True)]
    return dict(zip(keys, values, strict=True))


def tidy_id(cell: str) -> str:
    """pandas writes 17 as "17.0" in a column that has a blank."""
    name = cell.strip()
    return name[:-2] if name.endswith(".0") and name[:-2].isdecimal() else name


def _tidy(key: str, cell: str, decimal_comma: bool) -> str:
    if cell in _ERRORS:
        raise RecordError(f"{key} is {cell}, a formula with no value; open the sheet, correct it and save it")
    if decimal_comma and _DECIMAL_COMMA.fullmatch(cell):
        return cell.replace(",", ".")
    return "" if cell == "#N/A" else cell.replace("\xa0", " ")
