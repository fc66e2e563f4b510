"""Cut a stream of records into batches, and fail those that no specialist should see."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from medroute.records.record import Answer, Failure, Record
from medroute.specialist import Route

Records = list[Record | Failure]
Results = list[Answer | Failure]  # one for each record of a batch
Answerer = Callable[[Records], Results]

# Trees need thousands of rows to repay a call. A reader takes about a second a record, so a few at a time
# keep progress, pipes and checkpoints moving. The cuts depend on the records alone, so runs repeat exactly.
TREE_RECORDS = 8192
READER_RECORDS = 16


class Batch(NamedTuple):
    given: Records  # as read, with the user's own columns
    screened: Records  # the same, but for those that `screen` failed


def cut(records: Iterable[Record | Failure], routes: Mapping[str, Route]) -> Iterator[Records]:
    """Consecutive batches, each full of tree records, of reader records, or of a mixture."""
    slow = TREE_RECORDS // READER_RECORDS
    weights: dict[str | None, int] = {qid: slow for qid, route in routes.items() if route.runtime != "trees"}
    batch: Records = []
    weight = 0
    for record in records:
        batch.append(record)
        weight += weights.get(record.qid, 1)
        if weight >= TREE_RECORDS:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch


def screen(records: Iterable[Record | Failure], routes: Mapping[str, Route]) -> Iterator[Batch]:
    """Batches in which an unknown qid or a repeated id has become a failure. 7 and "7" are the same id."""
    seen = _SeenIds()
    for given in cut(records, routes):
        screened = [
            record.fail(unknown(record.qid, routes))
            if record.qid not in routes and isinstance(record, Record)
            else record
            for record in given
        ]
        rows = [row for row, record in enumerate(given) if record.id is not None]
        for position in seen.add([str(given[row].id) for row in rows]):
            if isinstance(record := screened[rows[position]], Record):
                screened[rows[position]] = record.fail("an earlier record has this id; give each its own.")
        yield Batch(given, screened)


def unknown(qid: str, routes: Mapping[str, Route]) -> str:
    """Say that a release lacks a question, and what it has."""
    near = get_close_matches(qid[:80].strip().lower(), routes, n=1, cutoff=0.75)
    hint = f'did you mean "{near[0]}"?' if near else f"it answers {', '.join(routes) or 'nothing'}."
    return f'this release has no question "{qid[:80]}"; {hint}'


class _SeenIds:
    """A set that costs 8 bytes an id: sorted runs of 64-bit hashes, merged as they double.

    Among ten million ids, the chance that two different ones share a hash is 3 in a million.
    """

    def __init__(self) -> None:
        self._runs: list[NDArray[np.int64]] = []

    def add(self, ids: list[str]) -> list[int]:
        """Add the ids, and give the positions of those that were there already."""
        if not ids:
            return []
        hashes, first = np.unique(np.fromiter(map(hash, ids), np.int64, len(ids)), return_index=True)
        repeated = np.ones(len(ids), dtype=bool)
        repeated[first] = False
        for run in self._runs:
            repeated[first] |= run.take(run.searchsorted(hashes), mode="clip") == hashes
        while self._runs and len(self._runs[-1]) <= len(hashes):
            hashes = np.concatenate([self._runs.pop(), hashes])
            hashes.sort(kind="stable")
        self._runs.append(hashes)
        return [int(position) for position in np.flatnonzero(repeated)]
