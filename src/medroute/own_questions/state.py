"""Check a state of a user's question, and put its values into the form that the model was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from medroute.errors import RecordError
from medroute.own_questions.definition import Kind
from medroute.records.fields import listed, take_fields
from medroute.records.question import Question, State
from medroute.trees.table import Categories, Table

Row = dict[str, float | str | None]
Kinds = Mapping[str, Kind | None]
_NO_NUMBER = {"", "?", "-", ".", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "unknown"}


def flatten(state: State, prefix: str = "") -> dict[str, Any]:
    """{"labs": {"sodium": 140}} has the field "labs.sodium"."""
    flat: dict[str, Any] = {}
    for key, value in state.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def as_text(value: Any) -> str:
    """The same text for a value, whether it came from JSON or from a sheet's cell."""
    if isinstance(value, str):
        return " ".join(value.split())
    if isinstance(value, Mapping | list | tuple):
        return " ".join(map(as_text, value.values() if isinstance(value, Mapping) else value))
    if value is None or value != value:
        return ""
    return str(value).lower().removesuffix(".0")


def as_number(text: str) -> float | None:
    """None where the value is missing. Raises ValueError where it is something else."""
    if text.casefold() in _NO_NUMBER:
        return None
    if not abs(number := float(text)) < 1e38:  # the trees read float32
        raise ValueError(text)
    return number


def as_category(text: str) -> str | None:
    return None if text in ("", "?") else text.casefold().removesuffix(".0")


def parse_text(question: Question, kinds: Kinds, state: State, notes: list[str]) -> dict[str, str]:
    """For a reader: each field that is filled in, as text."""
    texts = {name: as_text(value) for name, value in take_fields(flatten(state), question, notes).items()}
    prose = [name for name, kind in kinds.items() if kind == "text"]
    if not any(texts.get(name) for name in prose):
        raise RecordError(f"there is nothing to read; fill in {listed(prose)}")
    return {name: text for name, text in texts.items() if text}


def parse_row(question: Question, kinds: Kinds, state: State, notes: list[str]) -> Row:
    """For a tree pool: each field as a number or a category, or None where it is missing."""
    row: Row = {}
    for name, value in take_fields(flatten(state), question, notes).items():
        text = as_text(value)
        try:
            row[name] = as_number(text) if kinds[name] == "number" else as_category(text)
        except ValueError:
            expected = "expected a number, such as 4 or 1250.5, or an empty cell"
            raise RecordError(f"{name} is {listed([text])}; {expected}") from None
    missing = [name for name, value in row.items() if value is None]
    if len(missing) == len(row):
        raise RecordError(f"every field is empty; fill in {listed(kinds)}")
    if missing:
        notes.append(f"no value for {listed(missing)}")
    return row


def as_table(kinds: Kinds, rows: Sequence[Row]) -> Table:
    def cells(name: str) -> list[Any]:
        return [row.get(name) for row in rows]

    return {
        name: np.array(cells(name), np.float64) if kind == "number" else Categories.of(cells(name))
        for name, kind in kinds.items()
    }
