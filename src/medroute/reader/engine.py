"""Run a frozen reader."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from medroute.errors import MedrouteError
from medroute.reader.base import locate_base
from medroute.reader.batching import bucketed, pad, within_budget
from medroute.reader.bodies import Body, load_body
from medroute.reader.config import ReaderConfig
from medroute.reader.frozen_heads import load_head
from medroute.reader.runtime import ONEDNN_SEQUENCES, Runtime, choose_runtime
from medroute.reader.sequence import Tokens, load_tokenizer
from medroute.reader.weights import WRONG_BASE, read_tensors
from medroute.specialist import Floats, Settings

BATCH_TOKENS = 32_768


class Engine:
    """A body and a head. Without buckets no tensor holds two sequences, so none can affect another."""

    def __init__(
        self, config: ReaderConfig, body: Body, trained: Mapping[str, Tensor], runtime: Runtime
    ) -> None:
        self.config, self.body, self.runtime = config, body, runtime
        self.head = load_head(config, trained, body.hidden_size, runtime)
        self.budget = BATCH_TOKENS

    def run(self, sequences: Sequence[Tokens]) -> list[Floats]:
        """For each sequence, the head's values at its markers: (markers, width)."""
        order = sorted(range(len(sequences)), key=lambda row: -len(sequences[row].ids))
        waiting = [sequences[row] for row in order]
        self.body.expect(sum(len(one.ids) for one in waiting))
        outputs: list[Floats] = []
        while waiting:
            batch = waiting[:ONEDNN_SEQUENCES] if self.runtime.onednn else waiting
            batch = batch[: within_budget(batch, self.budget)]
            try:
                outputs += self._read(batch)
                del waiting[: len(batch)]
            except torch.OutOfMemoryError:
                self._make_room(batch)
        return [outputs[at] for at in np.argsort(order)]

    def _make_room(self, batch: Sequence[Tokens]) -> None:
        """Halve the batch; when it is one sequence, stop keeping merged layers."""
        tokens = sum(len(one.ids) for one in batch)
        if len(batch) > 1:
            self.budget = tokens // 2
        elif self.body.shrink():
            self.budget = BATCH_TOKENS
        else:
            raise MedrouteError(
                f"{self.runtime.device} has too little free memory to read {tokens} tokens. "
                "Stop the other programs that use it, or give --device cpu."
            ) from None

    @torch.inference_mode()
    def _read(self, batch: Sequence[Tokens]) -> list[Floats]:
        device = self.runtime.device
        groups = bucketed(batch, device) if self.runtime.buckets else [pad([one], device) for one in batch]
        states = self.body.read(groups, markers_only=self.config.head != "laya")
        values = [self.head(hidden, group) for hidden, group in zip(states, groups, strict=True)]
        rows = [row for group in values for row in group.cpu().double().numpy()]
        return [row[: len(one.markers)] for row, one in zip(rows, batch, strict=True)]


class Reader(Engine):
    """One reader folder, ready to answer."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        config = ReaderConfig.load(folder)
        runtime = choose_runtime(config, settings)
        trained = read_tensors(folder)
        self.tokenizer = load_tokenizer(config, folder, settings.base)
        body = load_body(locate_base(config, settings.base), config, trained, runtime)
        if self.tokenizer.backend.get_vocab_size() > body.vocab_size:
            raise MedrouteError(f"The tokenizer of {folder.name} has more tokens than its base. {WRONG_BASE}")
        super().__init__(config, body, trained, runtime)

    def option_logits(self, outputs: Sequence[Floats], options: int) -> Floats:
        """(sequences, options) from `run`: a marker an option (Laya), or the first marker's values."""
        rows = [one[:, 0] if self.config.head == "laya" else one[0, :options] for one in outputs]
        return np.array(rows).reshape(len(outputs), options)
