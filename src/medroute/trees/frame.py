"""A pool's frozen vocabulary, `recode_tables.json`: from a table to the numbers that the trees read.

XGBoost raises on an unseen category and CatBoost gives wild values for one, so neither ever meets one.
"""

from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from medroute.errors import MedrouteError
from medroute.trees.rates import FEWEST_ROWS, Matrix, Rate
from medroute.trees.table import Categories, Column, Table, cell, row_count


class Frame(Struct, dict=True, omit_defaults=True):
    """The columns in order, each categorical column's values, and what stands in for a missing value."""

    frame_columns: list[str]
    frame_categories: dict[str, list[str]]
    # Where training had no gaps, the trees learnt nothing about one and would send it an arbitrary way.
    # Such a column's typical value (a number, or a category's index) is read instead. Fiorillo's has none.
    frame_fill: dict[str, float] = {}
    frame_rare: dict[str, list[str]] = {}  # learnt from, but as one category, with the missing values
    frame_rates: list[Rate] = []

    @classmethod
    def fit(cls, table: Table, min_count: int) -> "Frame":
        """List the categories that at least `min_count` training rows hold."""
        frame = cls(list(table), {})
        for name, column in table.items():
            if isinstance(column, Categories):
                counts = Counter(column.map(lambda value: value, object))
                listed = sorted(value for value, n in counts.items() if value is not None and n >= min_count)
                frame.frame_categories[name] = listed
                known = {value for value, n in counts.items() if value is not None and n >= FEWEST_ROWS}
                if rare := sorted(known.difference(listed)):
                    frame.frame_rare[name] = rare
                if listed and None not in counts:
                    frame.frame_fill[name] = listed.index(max(listed, key=counts.__getitem__))
            elif not np.isnan(column).any():
                frame.frame_fill[name] = float(np.median(column))
        return frame

    @cached_property
    def _indices(self) -> dict[str, dict[str | None, float]]:
        return {
            name: {None: self.frame_fill.get(name, np.nan)}
            | dict.fromkeys(self.frame_rare.get(name, ()), np.nan)
            | {value: i for i, value in enumerate(values)}
            for name, values in self.frame_categories.items()
        }

    def encode(self, table: Table) -> tuple[Matrix, dict[int, list[str]]]:
        """The table's matrix, and a note, by row, for each category that it does not know."""
        matrix = np.empty((len(self.frame_columns), row_count(table)), np.float32)
        notes: dict[int, list[str]] = {}
        for name, numbers in zip(self.frame_columns, matrix, strict=True):
            column = table.get(name)
            if column is None or isinstance(column, Categories) != (name in self.frame_categories):
                raise MedrouteError(
                    f'the tree pool reads a column "{name}" that this question does not give it; '
                    "upgrade medroute, or train the pool again"
                )
            numbers[:] = self._numbers(name, column)
            if isinstance(column, Categories):
                for row in np.flatnonzero(~column.map(self._indices[name].__contains__, bool)).tolist():
                    notes.setdefault(row, []).append(
                        f'{name} "{cell(column, row)}" was unseen or rare in training, '
                        "so the trees have no category for it"
                    )
        return matrix.T, notes

    def _numbers(self, name: str, column: Column) -> NDArray[np.floating]:
        if isinstance(column, Categories):
            index = self._indices[name]
            return column.map(lambda value: index.get(value, np.nan))
        return np.where(np.isnan(column), self.frame_fill.get(name, np.nan), column)
