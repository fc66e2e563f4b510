"""Read weights from safetensors files, and from nothing that could run code."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from medroute.errors import MedrouteError
from medroute.reader.base import read_base_config, weight_files
from medroute.reader.config import WEIGHTS, Adapters, ReaderConfig

BASE = "encoder.base."  # how the published names of the adapters start
WRONG_BASE = (
    "Leave out --base, or give it the model that the reader was trained on, "
    "or a folder that holds each reader's base under its own name."
)
NO_CLOZE = 'This base has no masked-language head like that of BERT; use the head "laya".'
_TRUNK = re.compile(r"^(?:model|deberta)\.")  # before the trunk's tensors, in a file that also has a head
Shape = tuple[int, ...]


def read_tensors(folder: Path) -> dict[str, Tensor]:
    """A reader's trained tensors as float32, under the published names."""
    try:
        return {name: tensor.float() for name, tensor in load_file(folder / WEIGHTS).items()}
    except (OSError, SafetensorError) as error:
        raise MedrouteError(f"{folder / WEIGHTS} cannot be read: {error}. Get the release again.") from None


def load_pretrained(folder: Path, dtype: torch.dtype, *, masked_lm: bool = False) -> Any:
    """A base as transformers builds it, without its progress bars and its report of unused tensors."""
    import transformers
    from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

    logging: Any = transformers.logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    kind: Any = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
    if masked_lm and read_base_config(folder).get("model_type") not in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        raise MedrouteError(NO_CLOZE)
    try:
        model, report = kind.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise MedrouteError(f"transformers cannot load the base in {folder}: {reason}") from None
    # transformers fills a missing tensor at random. Only BERT's pooler, which no head reads, may be missing.
    if missing := sorted(name for name in report["missing_keys"] if "pooler." not in name):
        raise MedrouteError(f"The base in {folder} lacks the tensor {missing[0]}; give --base a whole model.")
    model.config.use_cache = False
    return model


def trunk(pretrained: Any, config: ReaderConfig) -> Any:
    """The part of a transformers model that turns a reader's tokens into hidden states."""
    max_len = config.max_len
    base = pretrained.get_encoder() if pretrained.config.is_encoder_decoder else pretrained.base_model
    table = getattr(getattr(base, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    unused = 0 if padding is None else padding + 1  # RoBERTa's positions start after its padding id
    positions = getattr(pretrained.config, "max_position_embeddings", max_len) - unused
    if max_len > positions:
        raise MedrouteError(
            f"The reader's max_len is {max_len}, but its base reads at most {positions} tokens. "
            "Lower max_len, or use another base."
        )
    layers = layers_of(base)
    del layers[depth(config, len(layers)) :]
    return base


def layers_of(base: nn.Module) -> nn.ModuleList:
    lists = (module for module in base.modules() if isinstance(module, nn.ModuleList))
    return max(lists, key=len, default=nn.ModuleList())


def depth(config: ReaderConfig, layers: int) -> int:
    """How many of a base's layers the reader reads."""
    if config.layers and config.layers > layers:
        raise MedrouteError(
            f"The reader reads {config.layers} layers, and its base has {layers}. {WRONG_BASE}"
        )
    return config.layers or layers


class Checkpoint(Mapping[str, Tensor]):
    """A base's tensors, mapped from their files on demand.

    Nothing is copied and nothing is held: the system's file cache is the one copy of the base, for
    every reader and every process.
    """

    def __init__(self, folder: Path) -> None:
        self._places: dict[str, tuple[Path, str]] = {}
        for path in weight_files(folder):
            try:
                with safe_open(path, "pt") as file:
                    names = file.keys()
            except (OSError, SafetensorError) as error:
                raise MedrouteError(f"{path} cannot be read: {error}. Download the base again.") from None
            self._places |= {_TRUNK.sub("", name): (path, name) for name in names}

    def __getitem__(self, name: str) -> Tensor:
        path, stored_name = self._places[name]
        with safe_open(path, "pt") as file:
            tensor: Tensor = file.get_tensor(stored_name)
        return tensor

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class Lora:
    """A reader's adapters, checked against the (out, in) shapes of its base's linear layers.

    A layer with no adapter in the file is left as it is.
    """

    def __init__(
        self, adapters: Adapters, trained: Mapping[str, Tensor], shapes: Mapping[str, Shape]
    ) -> None:
        self._scale = adapters.scale
        self.pairs: dict[str, tuple[Tensor, Tensor]] = {}
        names = {name.removeprefix(BASE).partition(".lora_")[0] for name in trained if name.startswith(BASE)}
        for name in sorted(names):
            a, b = (trained.get(f"{BASE}{name}.lora_{side}.weight", torch.empty(0, 0)) for side in "AB")
            out, inner = shapes.get(name, (0, 0))
            if (a.shape, b.shape) != ((adapters.r, inner), (out, adapters.r)):
                raise MedrouteError(f"The adapter for {name} does not fit this base. {WRONG_BASE}")
            self.pairs[name] = a, b

    def merge(self, name: str, weight: Tensor, device: torch.device, room: Tensor | None = None) -> Tensor:
        """W + (alpha / r) B A, in float32: in new memory, or at the start of the flat tensor `room`."""
        room = torch.empty(weight.numel(), device=device) if room is None else room
        merged = room[: weight.numel()].view(weight.shape).copy_(weight.to(device))
        if name in self.pairs:
            a, b = self.pairs[name]
            merged.addmm_(b.to(device), a.to(device), alpha=self._scale)
        return merged
