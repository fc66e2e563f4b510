"""Put sequences into tensors: batches by token budget, and within a batch, groups of one shape."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple, get_args

import numpy as np
import torch
from torch import Tensor

from medroute.reader.sequence import Tokens
from medroute.records.question import QuestionType

BUCKET_TOKENS = 8192  # enough to fill a GPU


class Batch(NamedTuple):
    """Sequences padded on the right. `mask` and `marker_mask` are true where there is no padding."""

    ids: Tensor  # (batch, length)
    mask: Tensor
    markers: Tensor  # (batch, markers)
    marker_mask: Tensor
    types: Tensor  # (batch,)


def pad(sequences: Sequence[Tokens], device: torch.device | str = "cpu", length: int = 0) -> Batch:
    """Pad to the longest sequence, or to `length` if that is more."""

    def padded(rows: list[list[int]], width: int = 0) -> tuple[Tensor, Tensor]:
        filled = np.full((len(rows), max(width, *map(len, rows))), -1, dtype=np.int64)
        for target, row in zip(filled, rows, strict=True):
            target[: len(row)] = row
        values = torch.from_numpy(filled).to(device)
        return values.clamp(min=0), values >= 0

    types = torch.tensor([get_args(QuestionType).index(one.type) for one in sequences], device=device)
    return Batch(*padded([s.ids for s in sequences], length), *padded([s.markers for s in sequences]), types)


def at_markers(hidden: Tensor, markers: Tensor) -> Tensor:
    """(batch, length, width) to (batch, markers, width)."""
    return hidden.gather(1, markers.unsqueeze(-1).expand(-1, -1, hidden.shape[-1]))


def within_budget(sequences: Sequence[Tokens], budget: int) -> int:
    """How many of the first sequences fit in `budget` tokens; at least one."""
    total = 0
    for count, one in enumerate(sequences):
        total += len(one.ids)
        if total > budget:
            return max(count, 1)
    return len(sequences)


def bucketed(sequences: Sequence[Tokens], device: torch.device) -> list[Batch]:
    """Group sequences that are sorted by length, keeping their order.

    Lengths are rounded up, by under 128 tokens, so that a GPU's kernels meet few shapes.
    """
    groups = []
    for length, run in groupby(sequences, key=lambda one: _round_up(len(one.ids))):
        members, size = list(run), max(1, BUCKET_TOKENS // length)
        groups += [pad(members[at : at + size], device, length) for at in range(0, len(members), size)]
    return groups


def _round_up(length: int) -> int:
    step = 32 if length <= 1024 else 128
    return -(-length // step) * step
