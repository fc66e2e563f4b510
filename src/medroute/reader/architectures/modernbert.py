"""ModernBERT, the base of the embedded evidence reader."""

from typing import ClassVar, Literal

from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from medroute.reader.architectures.common import Common, Layer, Rope, Shapes
from medroute.reader.batching import Batch, at_markers
from medroute.reader.kernels import attend, rotary_table, rotate
from medroute.reader.runtime import Runtime


class ModernBert(Common, frozen=True, kw_only=True, tag="modernbert"):
    """Its residual stream stays in float32 at any precision, because a few channels grow very large."""

    EMBEDDINGS: ClassVar[str] = "embeddings.tok_embeddings"
    NORMS: ClassVar[tuple[str, ...]] = ("embeddings.norm", "final_norm")

    norm_eps: float = 1e-5
    hidden_activation: Literal["gelu"] = "gelu"
    local_attention: int = 128
    global_attn_every_n_layers: int = 3
    global_rope_theta: float = 160_000.0
    local_rope_theta: float = 10_000.0
    layer_types: tuple[Literal["full_attention", "sliding_attention"], ...] | None = None
    rope_parameters: dict[str, Rope] | None = None  # transformers 5 writes these two for the three above

    def shapes(self, index: int) -> Shapes:
        width, inner = self.hidden_size, self.intermediate_size
        return ({"attn_norm": (width,)} if index else {}) | {
            "attn.Wqkv": (3 * width, width),
            "attn.Wo": (width, width),
            "mlp_norm": (width,),
            "mlp.Wi": (2 * inner, width),
            "mlp.Wo": (width, inner),
        }

    def start(self, embedded: Tensor, norm: dict[str, Tensor], runtime: Runtime) -> Tensor:
        return self._norm(embedded.float(), norm["embeddings.norm"])

    def step(self, x: Tensor, layer: Layer, batch: Batch, markers_only: bool) -> Tensor:
        linear, norm, heads = layer.linear, layer.norm, self.num_attention_heads
        window, theta = self._reach(layer.number)
        h = self._norm(x, norm["attn_norm"]) if layer.number else x
        qk, v = linear["attn.Wqkv"](h).view(*h.shape[:2], 3 * heads, -1).tensor_split([2 * heads], dim=2)
        q, k = layer.fuse(rotate)(qk, *rotary_table(qk, qk.shape[-1], theta)).chunk(2, dim=2)
        mixed = attend(q, k, v, batch.mask, layer.runtime, causal=False, window=window)
        if markers_only:
            x, mixed = at_markers(x, batch.markers), at_markers(mixed, batch.markers)
        x += linear["attn.Wo"](mixed)
        x += linear["mlp.Wo"](layer.fuse(_gelu_gate)(linear["mlp.Wi"](self._norm(x, norm["mlp_norm"]))))
        return x

    def finish(self, x: Tensor, norm: dict[str, Tensor]) -> Tensor:
        return self._norm(x, norm["final_norm"])

    def _reach(self, index: int) -> tuple[int | None, float]:
        """A layer's attention window, if it has one, and the base of its rotary angles."""
        local = index % self.global_attn_every_n_layers != 0
        if self.layer_types:
            local = self.layer_types[index] == "sliding_attention"
        theta = self.local_rope_theta if local else self.global_rope_theta
        if self.rope_parameters:
            theta = self.rope_parameters["sliding_attention" if local else "full_attention"].rope_theta
        return self.local_attention // 2 if local else None, theta

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return layer_norm(x, weight.shape, weight, None, self.norm_eps)


def _gelu_gate(both: Tensor) -> Tensor:
    value, gate = both.chunk(2, dim=-1)
    return gelu(value.contiguous()).mul_(gate)
