"""One layer of each base that a published release uses, written for answering and nothing else.

Importing transformers takes longer than answering a dozen records, and its layers cannot be fed one at a
time. Each class holds the keys of the base's `config.json`; a config that asks for anything else does not
match, and runs through transformers. Tests hold both to the same values.
"""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec
import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, rms_norm, silu

from medroute.reader.batching import Batch, at_markers
from medroute.reader.kernels import Linear, attend, rotary_table, rotate, row_tiles
from medroute.reader.runtime import Runtime

Shapes = dict[str, tuple[int, ...]]


class Layer(NamedTuple):
    """A layer's weights by module name, and how to run them."""

    number: int
    linear: dict[str, Linear]
    norm: dict[str, Tensor]
    runtime: Runtime
    fuse: Callable[[Any], Any]  # gives a function back as it is, or compiled


class Rope(msgspec.Struct, frozen=True):
    rope_theta: float
    rope_type: Literal["default"] = "default"


class Common(msgspec.Struct, frozen=True, kw_only=True, tag_field="model_type"):
    EMBEDDINGS: ClassVar[str]
    NORMS: ClassVar[tuple[str, ...]]  # those outside the layers

    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int

    def shapes(self, index: int) -> Shapes:
        """The shape of each module's weight in one layer."""
        raise NotImplementedError

    def layer_shapes(self) -> Shapes:
        layers = range(self.num_hidden_layers)
        return {f"layers.{i}.{name}": shape for i in layers for name, shape in self.shapes(i).items()}

    def outer_shapes(self) -> Shapes:
        norms: Shapes = dict.fromkeys(self.NORMS, (self.hidden_size,))
        return norms | {self.EMBEDDINGS: (self.vocab_size, self.hidden_size)}


class Qwen3(Common, frozen=True, kw_only=True, tag="qwen3"):
    EMBEDDINGS: ClassVar[str] = "embed_tokens"
    NORMS: ClassVar[tuple[str, ...]] = ("norm",)

    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float = 1e-6
    hidden_act: Literal["silu"] = "silu"
    rope_theta: float = 10_000.0
    rope_parameters: Rope | None = None  # transformers 5 moved rope_theta here

    def shapes(self, index: int) -> Shapes:
        width, inner = self.hidden_size, self.intermediate_size
        queries, keys = self.num_attention_heads * self.head_dim, self.num_key_value_heads * self.head_dim
        return {
            "input_layernorm": (width,),
            "self_attn.q_proj": (queries, width),
            "self_attn.k_proj": (keys, width),
            "self_attn.v_proj": (keys, width),
            "self_attn.q_norm": (self.head_dim,),
            "self_attn.k_norm": (self.head_dim,),
            "self_attn.o_proj": (width, queries),
            "post_attention_layernorm": (width,),
            "mlp.gate_proj": (inner, width),
            "mlp.up_proj": (inner, width),
            "mlp.down_proj": (width, inner),
        }

    def start(self, embedded: Tensor, norm: dict[str, Tensor], runtime: Runtime) -> Tensor:
        return embedded.to(runtime.dtype)

    def step(self, x: Tensor, layer: Layer, batch: Batch, markers_only: bool) -> Tensor:
        theta = (self.rope_parameters or self).rope_theta
        cos, sin = rotary_table(x, self.head_dim, theta)
        tiles = row_tiles(x.shape[1], layer.runtime)
        parts = zip(*(self._project(x[:, t], layer, cos[t], sin[t]) for t in tiles), strict=True)
        q, k, v = (torch.cat(part, dim=1) if len(tiles) > 1 else part[0] for part in parts)
        mixed = attend(q, k, v, batch.mask, layer.runtime, causal=True)
        for tile in tiles:
            rows = x[:, tile]
            rows += layer.linear["self_attn.o_proj"](mixed[:, tile])
            h = self._norm(rows, layer.norm["post_attention_layernorm"])
            gated = layer.fuse(_silu_gate)(layer.linear["mlp.gate_proj"](h), layer.linear["mlp.up_proj"](h))
            rows += layer.linear["mlp.down_proj"](gated)
        return at_markers(x, batch.markers) if markers_only else x

    def _project(self, x: Tensor, layer: Layer, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        h = self._norm(x, layer.norm["input_layernorm"])
        q, k, v = (
            layer.linear[f"self_attn.{n}_proj"](h).view(*h.shape[:2], -1, self.head_dim) for n in "qkv"
        )
        scales = layer.norm["self_attn.q_norm"], layer.norm["self_attn.k_norm"]
        q, k = layer.fuse(_norm_and_rotate)(q, k, *scales, cos, sin, self.rms_norm_eps)
        return q, k, v

    def finish(self, x: Tensor, norm: dict[str, Tensor]) -> Tensor:
        return self._norm(x, norm["norm"])

    def _norm(self, x: Tensor, weight: Tensor) -> Tensor:
        return _rms_norm(x, weight, self.rms_norm_eps)


def _rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    if x.is_cuda:
        return rms_norm(x, weight.shape, weight.to(x.dtype), eps)
    # A CPU has no fused kernel for it, and this takes half the passes over memory.
    length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
    return torch.mul(x, torch.rsqrt(length.square() / x.shape[-1] + eps)).mul_(weight).to(x.dtype)


def _norm_and_rotate(
    q: Tensor, k: Tensor, q_scale: Tensor, k_scale: Tensor, cos: Tensor, sin: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    return rotate(_rms_norm(q, q_scale, eps), cos, sin), rotate(_rms_norm(k, k_scale, eps), cos, sin)


def _silu_gate(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate, inplace=True).mul_(up)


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


Architecture = Qwen3 | ModernBert
_VARIANTS = "attention_bias mlp_bias norm_bias rope_scaling use_sliding_window quantization_config"


def match_architecture(keys: dict[str, Any]) -> Architecture | None:
    """The class above that computes exactly what a base's `config.json` describes, if there is one."""
    if any(keys.get(name) for name in _VARIANTS.split()) or keys.get("is_causal") is not None:
        return None
    try:
        found: Architecture = msgspec.convert(keys, Architecture)
    except msgspec.ValidationError:
        return None
    return found
