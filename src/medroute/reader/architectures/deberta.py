"""DeBERTa-v3, the base of the embedded PubMedQA reader."""

import math
from typing import Annotated, ClassVar, Literal

import torch
from msgspec import Meta
from torch import Tensor
from torch.nn.functional import gelu, layer_norm

from medroute.reader.architectures.common import Common, Layer, Shapes
from medroute.reader.batching import Batch, at_markers
from medroute.reader.kernels import attend_by_distance
from medroute.reader.runtime import Runtime

DISTANCES = "encoder.rel_embeddings"


class Deberta(Common, frozen=True, kw_only=True, tag="deberta-v2"):
    """Tokens carry no position. Attention scores each pair's distance, against both the query and the key."""

    EMBEDDINGS: ClassVar[str] = "embeddings.word_embeddings"
    NORMS: ClassVar[tuple[str, ...]] = ("embeddings.LayerNorm", "encoder.LayerNorm")
    LAYERS: ClassVar[str] = "encoder.layer"
    BIASES: ClassVar[bool] = True

    position_buckets: Annotated[int, Meta(gt=1)]
    relative_attention: Literal[True]
    share_att_key: Literal[True]
    position_biased_input: Literal[False]
    norm_rel_ebd: Literal["layer_norm"]
    pos_att_type: tuple[Literal["p2c"], Literal["c2p"]]
    max_position_embeddings: int = 512
    max_relative_positions: Literal[-1] = -1
    type_vocab_size: Literal[0] = 0
    hidden_act: Literal["gelu"] = "gelu"
    layer_norm_eps: float = 1e-7

    def shapes(self, index: int) -> Shapes:
        width, inner = self.hidden_size, self.intermediate_size
        return {f"attention.self.{name}_proj": (width, width) for name in ("query", "key", "value")} | {
            "attention.output.dense": (width, width),
            "attention.output.LayerNorm": (width,),
            "intermediate.dense": (inner, width),
            "output.dense": (width, inner),
            "output.LayerNorm": (width,),
        }

    def outer_shapes(self) -> Shapes:
        return super().outer_shapes() | {DISTANCES: (2 * self.position_buckets, self.hidden_size)}

    def prepare(self, layer: Layer, outer: dict[str, Tensor]) -> None:
        distances = self._norm(outer[DISTANCES], outer, "encoder.LayerNorm")
        for name in ("query", "key"):
            projected = layer.linear[f"attention.self.{name}_proj"](distances)
            layer.norm[name] = projected.view(len(distances), self.num_attention_heads, -1)

    def start(self, embedded: Tensor, norm: dict[str, Tensor], runtime: Runtime) -> Tensor:
        return self._norm(embedded.float(), norm, "embeddings.LayerNorm")

    def step(self, x: Tensor, layer: Layer, batch: Batch, markers_only: bool) -> Tensor:
        linear, norm, h = layer.linear, layer.norm, x.to(layer.runtime.dtype)
        q, k, v = (
            linear[f"attention.self.{name}_proj"](h).view(*h.shape[:2], self.num_attention_heads, -1)
            for name in ("query", "key", "value")
        )
        buckets = self._buckets(x.shape[1], x.device)
        mixed = attend_by_distance(
            q, k, v, norm["query"][buckets], norm["key"][buckets], batch.mask, layer.runtime
        )
        if markers_only:
            x, mixed = at_markers(x, batch.markers), at_markers(mixed, batch.markers)
        x = self._norm(x.add_(linear["attention.output.dense"](mixed)), norm, "attention.output.LayerNorm")
        x += linear["output.dense"](gelu(linear["intermediate.dense"](x)))
        return self._norm(x, norm, "output.LayerNorm")

    def finish(self, x: Tensor, norm: dict[str, Tensor]) -> Tensor:
        return x

    def _buckets(self, length: int, device: torch.device) -> Tensor:
        """The table's row for each distance from 1 - length to length - 1. Far ones share rows."""
        distance, exact = torch.arange(1 - length, length, device=device), self.position_buckets // 2
        size = distance.abs()
        share = torch.log(size / exact) / math.log((self.max_position_embeddings - 1) / exact)
        size = torch.where(size <= exact, size, torch.ceil(share * (exact - 1)) + exact).long()
        return (size * distance.sign() + self.position_buckets).clamp(0, 2 * self.position_buckets - 1)

    def _norm(self, x: Tensor, weights: dict[str, Tensor], name: str) -> Tensor:
        return layer_norm(x, x.shape[-1:], weights[name], weights[f"{name}.bias"], self.layer_norm_eps)
