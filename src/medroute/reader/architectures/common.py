"""What the architectures share."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

import msgspec
from torch import Tensor

from medroute.reader.kernels import Linear
from medroute.reader.runtime import Runtime

Shapes = dict[str, tuple[int, ...]]


class Layer(NamedTuple):
    """A layer's weights by module name, and how to run them."""

    number: int
    linear: dict[str, Linear]
    norm: dict[str, Tensor]  # and whatever else is no linear layer
    runtime: Runtime
    fuse: Callable[[Any], Any]  # gives a function back as it is, or compiled


class Rope(msgspec.Struct, frozen=True):
    rope_theta: float
    rope_type: Literal["default"] = "default"


class Common(msgspec.Struct, frozen=True, kw_only=True, tag_field="model_type"):
    EMBEDDINGS: ClassVar[str]
    NORMS: ClassVar[tuple[str, ...]]  # those outside the layers
    LAYERS: ClassVar[str] = "layers"
    BIASES: ClassVar[bool] = False  # of every linear layer and norm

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
        return {f"{self.LAYERS}.{i}.{name}": shape for i in layers for name, shape in self.shapes(i).items()}

    def outer_shapes(self) -> Shapes:
        norms: Shapes = dict.fromkeys(self.NORMS, (self.hidden_size,))
        return norms | {self.EMBEDDINGS: (self.vocab_size, self.hidden_size)}

    def prepare(self, layer: Layer, outer: dict[str, Tensor]) -> None:
        """Add to a layer whatever it computes from weights alone. `outer` is what lies outside the layers."""
