"""Qwen3, the base of Fiorillo's readers."""

from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from medroute.reader.architectures.common import Common, Layer, Rope, Shapes
from medroute.reader.batching import Batch, at_markers
from medroute.reader.kernels import attend, rotary_table, rotate, row_tiles
from medroute.reader.runtime import Runtime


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
