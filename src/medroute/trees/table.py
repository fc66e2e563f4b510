"""A batch of tabular states, column by column. Work on a category is done once, not once a row."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from medroute.specialist import Floats

H = TypeVar("H", bound=Hashable)
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


def distinct(cells: Iterable[H]) -> tuple[Indices, list[H]]:
    """Each cell's index among the distinct cells, and those cells in order of first appearance."""
    index: dict[H, int] = defaultdict(count().__next__)
    return np.fromiter(map(index.__getitem__, cells), np.intp), list(index)


@dataclass(frozen=True)
class Categories:
    """A categorical column: row i holds `values[codes[i]]`. None is a missing value. Values may repeat."""

    codes: Indices
    values: list[str | None]

    @classmethod
    def of(cls, cells: Iterable[str | None]) -> "Categories":
        return cls(*distinct(cells))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Indices | Mask) -> "Categories":
        return Categories(self.codes[rows], self.values)

    def map(self, function: Callable[[str | None], Any], dtype: type = float) -> NDArray[Any]:
        """Apply `function` to each value, and give the result row by row."""
        return np.array([function(value) for value in self.values], dtype)[self.codes]


Column = Floats | Categories  # numbers are NaN where missing
Table = Mapping[str, Column]


def row_count(table: Table) -> int:
    return len(next(iter(table.values())))


def cell(column: Column, row: int) -> str | float | None:
    """One value as plain JSON data."""
    if isinstance(column, Categories):
        return column.values[int(column.codes[row])]
    number = float(column[row])
    if np.isnan(number):
        return None
    return int(number) if number.is_integer() else round(number, 4)
