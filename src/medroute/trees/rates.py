"""Outcome rates by category (target encoding): one split then sorts hundreds of categories by their risk.

XGBoost reads them beside the frame's columns, and CatBoost does not. The two then err differently, which is
what their pool gains from.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from medroute.specialist import Floats

Matrix = NDArray[np.float32]  # (rows, columns): numbers and category indices, NaN where missing
FEWEST_ROWS = 5  # nothing rarer is stored, so that a release repeats no one's record
PRIOR_EVENTS = 45  # a cell is trusted by half once it would be expected to hold this many of an option


class Rate(Struct, dict=True):
    """For each cell, a combination of some columns' values, how far each option's share is from the usual.

    `keys` gives those columns' indices. Several keys share the one table, and their effects add.
    """

    keys: list[list[int]]
    cells: list[list[float | None]]
    effects: list[list[float]]  # a row a cell, then a row of zeros for any other

    @classmethod
    def fit(cls, keys: list[list[int]], matrix: Matrix, residuals: Floats, shares: Floats) -> "Rate":
        """`residuals` is each row's one-hot label less its expectation; `shares` is each option's."""
        values = np.concatenate([matrix[:, key] for key in keys])
        _, first, cell, rows = np.unique(_hashes(values), True, True, True)
        sums = np.stack([np.bincount(cell, np.tile(option, len(keys))) for option in residuals.T], axis=1)
        effects = sums / (rows[:, None] + PRIOR_EVENTS / np.maximum(shares, 1e-6))
        kept = rows >= FEWEST_ROWS
        return cls(
            keys, values[first[kept]].tolist(), [*effects[kept].round(5).tolist(), [0.0] * len(shares)]
        )

    @cached_property
    def _lookup(self) -> tuple[Any, Matrix]:
        import pandas as pd

        cells = np.array(self.cells, np.float32).reshape(-1, len(self.keys[0]))
        return pd.Index(_hashes(cells)), np.array(self.effects, np.float32)

    def read(self, matrix: Matrix) -> Matrix:
        """(rows, options)."""
        index, effects = self._lookup
        found: list[Matrix] = [
            effects.take(index.get_indexer(_hashes(matrix[:, key])), axis=0) for key in self.keys
        ]
        return sum(found[1:], found[0])


def with_rates(matrix: Matrix, rates: Sequence[Rate]) -> Matrix:
    """The matrix, then a column an option for each rate."""
    return np.hstack([matrix, *(rate.read(matrix) for rate in rates)])


def _hashes(values: Matrix) -> NDArray[np.uint64]:
    """One 64-bit number a row, the same for equal rows."""
    bits = np.where(np.isnan(values), np.float32(np.inf), values + np.float32(0)).view(np.uint32)  # -0 is 0
    hashes = np.zeros(len(values), np.uint64)
    for column in bits.T:
        hashes = (hashes ^ (hashes >> np.uint64(29)) ^ column) * np.uint64(0x9E3779B97F4A7C15)
    return hashes
