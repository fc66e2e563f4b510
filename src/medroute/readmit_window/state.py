"""Check a batch of encounters, column by column, into the 44 columns of the published frame.

States with the same keys are matched with the fields once, and each distinct cell is read once.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from operator import methodcaller
from typing import Any

import numpy as np

from medroute.errors import RecordError
from medroute.readmit_window import values
from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.uci import MEDICATIONS, OUT_OF_COHORT
from medroute.readmit_window.values import READERS, Count
from medroute.records.fields import listed, match_fields
from medroute.records.question import State
from medroute.specialist import Parsed
from medroute.trees.table import Categories, Column, Indices, Mask, Table, cell, distinct

FEWEST_FIELDS = 6  # of 21
OFTEN_MISSING = ("diag_2", "diag_3", "medical_specialty")  # so the trees have learnt what it means
UNINFORMATIVE = {None, "None", "NULL", "Not Available", "Not Mapped", "Unknown/Invalid"}
LONGEST_CELL = 300
ABSENT = "?"  # the UCI file's mark for a missing value


def parse(states: Sequence[State]) -> Parsed[Table]:
    """The good encounters as a table, with an error for each of the others."""
    batch = _Batch(states)
    table: dict[str, Column] = {name: batch.column(name) for name in READERS}
    table |= batch.medications()
    batch.check_cohort(table)
    errors = {row: "; ".join(problems) for row, problems in batch.problems.items()}
    if errors:
        good = np.delete(np.arange(len(states)), list(errors))
        table = {name: column[good] for name, column in table.items()}
    return Parsed(table, errors, {row: notes for row, notes in batch.notes.items() if row not in errors})


class _Batch:
    """The states' cells by field, and what has been found wrong with each row so far."""

    def __init__(self, states: Sequence[State]) -> None:
        self.size = len(states)
        self.problems: dict[int, list[str]] = {}
        self.notes: dict[int, list[str]] = {}
        self.cells: dict[str, list[tuple[Indices, Sequence[Any]]]] = {}  # (rows, their cells) for each layout
        layout_of, layouts = distinct(map(tuple, states))
        members = np.split(np.argsort(layout_of, kind="stable"), np.bincount(layout_of).cumsum()[:-1])
        for keys, rows in zip(layouts, members, strict=False):
            match = match_fields(keys, QUESTION)
            if match.problem:
                _tell(self.problems, rows, match.problem)
            if match.extra:
                _tell(self.notes, rows, f"ignored, as not fields of {QUESTION.qid}: {listed(match.extra)}")
            by_row = map(methodcaller("values"), map(states.__getitem__, rows.tolist()))
            columns = dict(zip(keys, zip(*by_row, strict=True), strict=True))
            for name, key in match.keys.items():
                self.cells.setdefault(name, []).append((rows, columns[key]))

    def column(self, name: str) -> Column:
        reader = READERS[name]
        codes, read = self._read(name, _read_cell)
        if not isinstance(reader, Count):
            return Categories(codes, read)
        column = np.array(read, float)[codes]
        low, high = reader.seen
        note = f"{name} is outside the UCI data's range, {low} to {high}, so the answer is an extrapolation"
        _tell(self.notes, np.flatnonzero((column < low) | (column > high)), note)
        return column

    def medications(self) -> dict[str, Column]:
        """A column a medication, from the `medications` object or from the medication's own field."""
        codes, objects = self._read("medications", _read_medications)
        columns: dict[str, Column] = {}
        for name in MEDICATIONS:
            which, doses = distinct(given.get(name, "No") if given else "No" for given in objects)
            column = Categories(which[codes], list(doses))
            if name in self.cells:
                own = Categories(*self._read(name, _read_cell))
                column = self._merge(name, column, own)
            columns[f"med_{name}"] = column
        return columns

    def check_cohort(self, table: Table) -> None:
        """Refuse encounters that the question does not apply to, and those with too little to go on."""
        disposition = table["discharge disposition"]
        assert isinstance(disposition, Categories)
        for row in np.flatnonzero(disposition.map(OUT_OF_COHORT.__contains__, bool)).tolist():
            self.problems.setdefault(row, []).append(
                f'discharge disposition is "{cell(disposition, row)}"; deaths and discharges to hospice '
                "are outside the cohort that the model learnt from, so leave this encounter out"
            )
        known = np.sum([~_among(table[name], UNINFORMATIVE) for name in READERS], axis=0)
        for row in np.flatnonzero(known < FEWEST_FIELDS).tolist():
            message = (
                f"only {known[row]} of the {len(READERS)} fields are known, and an answer needs at least "
                f"{FEWEST_FIELDS}; `medroute questions` lists them"
            )
            self.problems.setdefault(row, [message])  # a cell that could not be read is the better clue
        usual = [name for name in READERS if name not in OFTEN_MISSING]
        gaps = np.stack([_among(table[name], {None}) for name in usual], axis=1)
        for row in np.flatnonzero(gaps.any(axis=1)).tolist():
            names = ", ".join(name for name, gap in zip(usual, gaps[row].tolist(), strict=True) if gap)
            self.notes.setdefault(row, []).append(f"answered without {names}")

    def _read(self, name: str, read: Callable[[str, Any], Any]) -> tuple[Indices, list[Any]]:
        """A field's values, and each row's index among them. A cell that cannot be read fails its rows."""
        codes = np.zeros(self.size, np.intp)
        cells: dict[Hashable, int] = {ABSENT: 0}
        for rows, column in self.cells.get(name, ()):
            which, found = distinct(_hashable(column))
            codes[rows] = np.array([cells.setdefault(item, len(cells)) for item in found])[which]
        results, problems = [], {}
        for code, item in enumerate(cells):
            try:
                results.append(read(name, item))
            except RecordError as error:
                results.append(None)
                problems[code] = str(error)
        for row in np.flatnonzero(np.isin(codes, list(problems))).tolist() if problems else ():
            self.problems.setdefault(row, []).append(problems[codes[row]])
        return codes, results

    def _merge(self, name: str, listed_dose: Categories, own: Categories) -> Categories:
        given, taken = own.map(bool, bool), ~_among(listed_dose, {"No"})
        both = np.flatnonzero(given & taken)
        clash = both[own[both].map(str, object) != listed_dose[both].map(str, object)]
        _tell(self.problems, clash, f"{name} and medications disagree; keep one")
        codes = np.where(given, own.codes + len(listed_dose.values), listed_dose.codes)
        return Categories(codes, listed_dose.values + own.values)


def _tell(messages: dict[int, list[str]], rows: Indices, message: str) -> None:
    for row in rows.tolist():
        messages.setdefault(row, []).append(message)


def _among(column: Column, absent: set[str | None]) -> Mask:
    """Where a category is one of `absent`, or a number is missing."""
    return column.map(absent.__contains__, bool) if isinstance(column, Categories) else np.isnan(column)


def _hashable(cells: Sequence[Any]) -> Sequence[Hashable]:
    """Cells that are equal only if they mean the same. True equals 1 in Python, so it becomes text."""
    if set(map(type, cells)) <= {str, int}:
        return cells
    return [_frozen(item) for item in cells]


def _frozen(item: Any) -> Hashable:
    if type(item) is dict or isinstance(item, Mapping):
        return tuple(zip(item, map(str, item.values()), strict=True))
    return "" if item is None else str(item)


@lru_cache(maxsize=2**15)
def _read_cell(name: str, item: Hashable) -> str | float | None:
    return _read_text(name, item, READERS.get(name, values.dose))


def _read_text(name: str, item: Hashable, reader: values.Reader) -> str | float | None:
    if isinstance(item, tuple):
        raise RecordError(f"{name} is an object; expected one value")
    text = str(item)
    try:
        if len(text) > LONGEST_CELL:
            raise RecordError(f"expected one value of at most {LONGEST_CELL} characters")
        return reader(values.tidy(text))
    except RecordError as error:
        raise RecordError(f"{name} is {listed([text])}; {error}") from None


@lru_cache(maxsize=2**12)
def _read_medications(name: str, item: Hashable) -> dict[Any, Any]:
    if not isinstance(item, tuple):
        if str(item).strip().casefold() in ("", ABSENT, "{}", "[]", "nan", "none", "no"):
            return {}
        raise RecordError(
            f'{name} is {listed([item])}; expected an object such as {{"insulin": "Up"}}, '
            "or one column a medication"
        )
    doses: dict[Any, Any] = {}
    for key, text in item:
        drug = _read_text("a medication", key, values.medication)
        dose = _read_text(str(key), text, values.dose) or "No"
        if drug is None and dose != "No":
            raise RecordError(f"{name} gives a dose for {listed([key])}; name the medication")
        if doses.setdefault(drug, dose) != dose:
            raise RecordError(f"{name} gives {drug} twice; keep one")
    return doses
