"""A base with a reader's adapters merged in: token ids to hidden states."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from medroute.errors import MedrouteError
from medroute.reader.architectures import Architecture, match_architecture
from medroute.reader.architectures.common import Layer
from medroute.reader.base import read_base_config
from medroute.reader.batching import Batch, at_markers
from medroute.reader.config import ReaderConfig
from medroute.reader.kernels import Linear, attention_backends, onednn_linear
from medroute.reader.runtime import GB, Runtime
from medroute.reader.weights import Checkpoint, Lora, depth, load_pretrained, trunk

KEEP_ON_HOST = 1.5 * GB  # a larger base is merged a layer at a time, for each batch
MOST_KEPT_ON_HOST = 0.75 * GB  # of a smaller one, so that the embedded release fits in 2.5 GB
SPARE_ON_GPU = 4 * GB  # left for activations
COMPILE_FROM = 3e11  # tokens x layers x width: about 600 full-length questions at Qwen3-4B's size


class Body(Protocol):
    hidden_size: int
    vocab_size: int

    def read(self, groups: Sequence[Batch], markers_only: bool) -> list[Tensor]:
        """Each group's last hidden states: at every position, or at its markers."""

    def expect(self, tokens: int) -> None:
        """Hear of work to come."""

    def shrink(self) -> bool:
        """Give back memory, and say whether there was any to give."""


def load_body(folder: Path, config: ReaderConfig, trained: Mapping[str, Tensor], runtime: Runtime) -> Body:
    if architecture := match_architecture(read_base_config(folder)):
        architecture = replace(architecture, num_hidden_layers=depth(config, architecture.num_hidden_layers))
        return LayerByLayer(architecture, Checkpoint(folder), config, trained, runtime)
    return AnyBase(folder, config, trained, runtime)


class LayerByLayer:
    """Takes a whole batch through one layer before it touches the next.

    So only one merged layer has to exist at a time. Merged layers are kept where there is room; otherwise
    each is made again for the next batch, which costs about as much as reading 300 more tokens.
    """

    def __init__(
        self,
        architecture: Architecture,
        base: Mapping[str, Tensor],
        config: ReaderConfig,
        trained: Mapping[str, Tensor],
        runtime: Runtime,
    ) -> None:
        self.architecture, self.base, self.runtime = architecture, base, runtime
        self.hidden_size, self.vocab_size = architecture.hidden_size, architecture.vocab_size
        shapes = architecture.layer_shapes()
        _check(base, shapes | architecture.outer_shapes(), "weight")
        if architecture.BIASES:
            _check(base, {name: shape[:1] for name, shape in shapes.items()}, "bias")
        self.lora = Lora(
            config.adapters, trained, {k: shape for k, shape in shapes.items() if len(shape) == 2}
        )
        size = sum(map(math.prod, shapes.values())) * runtime.dtype.itemsize
        self.layer_size = size // architecture.num_hidden_layers
        runtime.require(4 * self.layer_size)  # a merged layer, its making, activations
        self.embeddings = base[f"{architecture.EMBEDDINGS}.weight"].to(runtime.device)
        self.norm: dict[str, Tensor] = {}
        for name in architecture.outer_shapes().keys() - {architecture.EMBEDDINGS}:
            self.norm |= self._copy(name, name)
        # oneDNN copies each merged weight, so one buffer serves them all, and no freed ones litter the heap.
        self.room = torch.empty(max(map(math.prod, shapes.values()))) if runtime.onednn else None
        self.kept: dict[int, Layer] = {}
        self.may_keep = runtime.device.type == "cuda" or size <= min(KEEP_ON_HOST, runtime.free_memory() / 2)
        self.work = 0
        self.compiled = False

    def read(self, groups: Sequence[Batch], markers_only: bool) -> list[Tensor]:
        model, last = self.architecture, self.architecture.num_hidden_layers - 1
        states = [model.start(self.embeddings[group.ids], self.norm, self.runtime) for group in groups]
        for number in range(last + 1):
            layer = self.kept.get(number) or self._merge(number)
            for at, group in enumerate(groups):
                states[at] = model.step(states[at], layer, group, markers_only and number == last)
            del layer
        return [model.finish(states.pop(0), self.norm) for _ in groups]

    def expect(self, tokens: int) -> None:
        """Compile a GPU's element-wise steps once the work is long enough to repay it."""
        self.work += tokens * self.architecture.num_hidden_layers * self.hidden_size
        self.compiled |= self.runtime.device.type == "cuda" and self.work >= COMPILE_FROM

    def shrink(self) -> bool:
        had_layers, self.may_keep = bool(self.kept), False
        self.kept.clear()
        return had_layers

    def _merge(self, number: int) -> Layer:
        layer = Layer(number, {}, {}, self.runtime, self._fuse)
        for name, shape in self.architecture.shapes(number).items():
            path = f"{self.architecture.LAYERS}.{number}.{name}"
            if len(shape) == 1:
                layer.norm.update(self._copy(path, name))
            else:
                merged = self.lora.merge(path, self.base[f"{path}.weight"], self.runtime.device, self.room)
                layer.linear[name] = Linear(merged, self.runtime, self.base.get(f"{path}.bias"))
        self.architecture.prepare(layer, self.norm)
        if self.may_keep and self._has_room():
            self.kept[number] = layer
        return layer

    def _has_room(self) -> bool:
        if self.runtime.device.type == "cuda":
            return self.runtime.free_memory() > SPARE_ON_GPU
        return (len(self.kept) + 1) * self.layer_size <= MOST_KEPT_ON_HOST

    def _copy(self, path: str, name: str) -> dict[str, Tensor]:
        """A module's weight as `name`, and its bias, if it has one, as `name.bias`."""
        found = {name: self.base[f"{path}.weight"], f"{name}.bias": self.base.get(f"{path}.bias")}
        return {
            key: tensor.to(self.runtime.device, torch.float32, copy=True)
            for key, tensor in found.items()
            if tensor is not None
        }

    def _fuse(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return _compiled(function) if self.compiled else function


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` under torch.compile, or as it is on a machine that lacks the compilers."""
    from torch._dynamo.exc import TorchDynamoException

    current = torch.compile(function)

    def call(*arguments: Any) -> Any:
        nonlocal current
        try:
            return current(*arguments)
        except TorchDynamoException:
            current = function
            return function(*arguments)

    return call


def _check(base: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]], part: str) -> None:
    for name, shape in shapes.items():
        weight = base.get(f"{name}.{part}")
        if weight is None or weight.shape != shape:
            raise MedrouteError(
                f"The base's {name} is missing or does not fit its config; download it again."
            )


class AnyBase:
    """Any other base, whole in memory, as transformers runs it."""

    def __init__(
        self, folder: Path, config: ReaderConfig, trained: Mapping[str, Tensor], runtime: Runtime
    ) -> None:
        runtime.require(
            sum(tensor.numel() for tensor in Checkpoint(folder).values()) * runtime.dtype.itemsize
        )
        pretrained = load_pretrained(folder, runtime.dtype)
        self.model = trunk(pretrained, config).requires_grad_(False).to(runtime.device)
        self.hidden_size = pretrained.config.hidden_size
        self.vocab_size = self.model.get_input_embeddings().num_embeddings
        weights = {
            name: module.weight if isinstance(module, nn.Linear) else module.weight.T
            for name, module in self.model.named_modules()
            if isinstance(module, nn.Linear)
            or type(module).__name__ == "Conv1D"  # GPT-2's, stored transposed
        }
        lora = Lora(config.adapters, trained, {name: weight.shape for name, weight in weights.items()})
        for name in lora.pairs:
            weights[name].copy_(lora.merge(name, weights[name], runtime.device))
        for module in self.model.modules():
            if runtime.onednn and type(module) is nn.Linear:
                vars(module)["forward"] = partial(onednn_linear, weight=module.weight, bias=module.bias)

    def read(self, groups: Sequence[Batch], markers_only: bool) -> list[Tensor]:
        states = []
        for group in groups:
            used = int(group.mask.sum(1).max())  # a bucket may be longer than the base's table of positions
            with attention_backends(group.ids.device):
                hidden = self.model(
                    input_ids=group.ids[:, :used], attention_mask=group.mask[:, :used].long()
                )[0]
            hidden = nn.functional.pad(hidden, (0, 0, 0, group.ids.shape[1] - used))
            states.append(at_markers(hidden, group.markers) if markers_only else hidden)
        return states

    def expect(self, tokens: int) -> None:
        """Nothing depends on the amount of work."""

    def shrink(self) -> bool:
        return False
