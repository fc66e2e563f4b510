"""A reader's head, loaded for answering: from a group's hidden states to (batch, markers, width)."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor, nn

from medroute.errors import MedrouteError
from medroute.reader.batching import Batch, at_markers
from medroute.reader.config import ReaderConfig
from medroute.reader.heads import decision_model, marker_head
from medroute.reader.kernels import Linear, attend
from medroute.reader.runtime import Runtime
from medroute.reader.weights import BASE, WRONG_BASE

Head = Callable[[Tensor, Batch], Tensor]


def load_head(config: ReaderConfig, trained: Mapping[str, Tensor], hidden: int, runtime: Runtime) -> Head:
    """Laya's head takes all the hidden states, and the others those at the markers."""
    if config.head != "laya":
        head = marker_head(config, hidden)
        _fill(nn.ModuleDict({config.head: head}), trained, runtime)
        return lambda states, _: head(states)
    model = decision_model(config, nn.Identity(), hidden, no_init=True)
    del model.act_head, model.temperature  # never trained, never read
    _fill(model, trained, runtime)
    return Decision(model, runtime)


def _fill(head: nn.Module, trained: Mapping[str, Tensor], runtime: Runtime) -> None:
    wanted = head.state_dict()
    given = {name for name in trained if not name.startswith((BASE, "act_head.", "temperature"))}
    for name in sorted(given | wanted.keys()):
        if name not in wanted or name not in given or wanted[name].shape != trained[name].shape:
            raise MedrouteError(f"The reader's {name} does not fit its config and this base. {WRONG_BASE}")
    head.load_state_dict(trained, strict=False)
    head.requires_grad_(False).to(runtime.device).eval()


class Decision:
    """The logits of a Laya `DecisionModel`, on the fast kernels, with its last layer at the markers alone."""

    def __init__(self, model: Any, runtime: Runtime) -> None:
        self.project = Linear(model.encoder.proj.weight, runtime, model.encoder.proj.bias)
        self.layers = [_Layer(layer, runtime) for layer in model.head.layers] if model.head else []
        self.type_emb, self.scorer = model.type_emb, model.scorer

    def __call__(self, states: Tensor, batch: Batch) -> Tensor:
        x = self.project(states) + self.type_emb(batch.types).unsqueeze(1)
        for layer in self.layers:
            x = layer(x, batch, markers_only=layer is self.layers[-1])
        logits: Tensor = self.scorer(x if self.layers else at_markers(x, batch.markers))
        return logits


class _Layer:
    """A `TransformerEncoderLayer` that normalises first, as Laya's do."""

    def __init__(self, layer: Any, runtime: Runtime) -> None:
        attention = layer.self_attn
        thirds = zip(attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3), strict=True)
        self.qkv = [Linear(weight, runtime, bias) for weight, bias in thirds]
        self.out, self.up, self.down = (
            Linear(one.weight, runtime, one.bias)
            for one in (attention.out_proj, layer.linear1, layer.linear2)
        )
        self.norm1, self.norm2, self.activation = layer.norm1, layer.norm2, layer.activation
        self.heads, self.runtime = attention.num_heads, runtime

    def __call__(self, x: Tensor, batch: Batch, markers_only: bool) -> Tensor:
        asking = seen = self.norm1(x)
        if markers_only:
            x, asking = at_markers(x, batch.markers), at_markers(seen, batch.markers)
        inputs = zip(self.qkv, (asking, seen, seen), strict=True)
        q, k, v = (linear(rows).view(*rows.shape[:2], self.heads, -1) for linear, rows in inputs)
        x = x + self.out(attend(q, k, v, batch.mask, self.runtime, causal=False))
        return x + self.down(self.activation(self.up(self.norm2(x))))
