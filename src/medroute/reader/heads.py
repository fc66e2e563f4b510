"""The heads that turn a base's hidden states into values at the markers."""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from medroute.errors import MedrouteError
from medroute.reader.config import ReaderConfig
from medroute.reader.weights import NO_CLOZE


class ClozeHead(nn.Module):
    """A masked-language head that knows only a few words: (..., hidden) to (..., words)."""

    def __init__(self, hidden: int, words: int) -> None:
        super().__init__()
        self.dense = nn.Linear(hidden, hidden)
        self.norm = nn.LayerNorm(hidden)
        self.words = nn.Linear(hidden, words)

    def forward(self, hidden: Tensor) -> Tensor:
        # A few rows cost nothing in float32, and logits near 20 would move in steps of 1/8 in bfloat16.
        with torch.autocast(hidden.device.type, enabled=False):
            values: Tensor = self.words(self.norm(nn.functional.gelu(self.dense(hidden.float()))))
        return values


class ProbeHead(nn.Linear):
    """One linear layer, in float32 like the cloze head."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            return super().forward(input.float())


def marker_head(config: ReaderConfig, hidden: int) -> nn.Module:
    """A cloze or probe head with fresh weights. Either reads the markers' hidden states alone."""
    if config.head == "cloze":
        return ClozeHead(hidden, len(config.words))
    return ProbeHead(hidden, config.outputs)


@torch.no_grad()
def copy_cloze_head(masked_lm: Any, word_ids: list[int]) -> ClozeHead:
    """Start from the base's own head, so that an untrained reader already fills the mask as the base does."""
    hidden, output = masked_lm.config.hidden_size, masked_lm.get_output_embeddings()
    inside = {*masked_lm.base_model.modules(), output}
    outside = [module for module in masked_lm.modules() if module not in inside]
    dense = [m for m in outside if isinstance(m, nn.Linear) and m.weight.shape == (hidden, hidden)]
    norm = [m for m in outside if isinstance(m, nn.LayerNorm)]
    if len(dense) != 1 or len(norm) != 1:
        raise MedrouteError(NO_CLOZE)
    head = ClozeHead(hidden, len(word_ids))
    every = slice(None)
    for ours, theirs, rows in (
        (head.dense, dense[0], every),
        (head.norm, norm[0], every),
        (head.words, output, word_ids),
    ):
        ours.weight.copy_(theirs.weight[rows])
        ours.bias.copy_(torch.zeros(()) if theirs.bias is None else theirs.bias[rows])
    return head


class Encoder(nn.Module):
    """A base and the projection after it, under the published names and shaped as Laya's head expects."""

    def __init__(self, base: nn.Module, proj: nn.Module, width: int) -> None:
        super().__init__()
        self.base = base
        self.proj = proj
        self.config = SimpleNamespace(hidden_size=width)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> SimpleNamespace:
        hidden = self.base(input_ids=input_ids, attention_mask=attention_mask.long()).last_hidden_state
        return SimpleNamespace(last_hidden_state=self.proj(hidden.float()))


def decision_model(config: ReaderConfig, base: nn.Module, hidden: int, *, no_init: bool = False) -> Any:
    """Laya's `DecisionModel` around `base` and a projection, with fresh weights."""
    from laya.common import DecisionModel

    encoder = Encoder(base, nn.Linear(hidden, config.projection), config.projection)
    return DecisionModel(encoder, config.head_layers, config.n_act, no_init=no_init)
