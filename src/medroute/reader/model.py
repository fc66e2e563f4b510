"""The trainable reader: any transformers base, unmerged LoRA adapters and a head."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from medroute.errors import MedrouteError
from medroute.reader.base import locate_base
from medroute.reader.batching import Batch, at_markers, pad
from medroute.reader.config import WEIGHTS, ReaderConfig
from medroute.reader.heads import Encoder, copy_cloze_head, decision_model, marker_head
from medroute.reader.sequence import load_tokenizer
from medroute.reader.weights import BASE, layers_of, load_pretrained, trunk

__all__ = [
    "Batch",
    "ReaderModel",
    "adapt",
    "build_model",
    "load_trained",
    "pad",
    "save_trained",
    "trained_parameters",
    "trained_tensors",
]


class ReaderModel(nn.Module):
    """`model(batch)` gives float32 values of shape (batch, markers, width), arbitrary at padded markers."""

    def __init__(self, config: ReaderConfig, net: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.net: Any = net  # its tensors have the published names; the base is net.encoder.base

    def forward(self, batch: Batch) -> Tensor:
        if self.config.head == "laya":
            logits: Tensor = self.net(*batch)[0]
            return logits.unsqueeze(-1)
        hidden = self.net.encoder(batch.ids, batch.mask).last_hidden_state
        values: Tensor = self.net[self.config.head](at_markers(hidden, batch.markers))
        return values


def build_model(
    config: ReaderConfig, base: str | None = None, dtype: torch.dtype = torch.float32
) -> ReaderModel:
    """A reader to train. `base` overrides the config's; `dtype` is that of the frozen weights alone."""
    pretrained = load_pretrained(locate_base(config, base), dtype, masked_lm=config.head == "cloze")
    if config.head != "cloze":
        return adapt(config, pretrained)
    tokenizer = load_tokenizer(config, base=base)
    return adapt(config, pretrained, [tokenizer.word(word) for word in config.words])


def adapt(config: ReaderConfig, pretrained: Any, word_ids: Sequence[int] = ()) -> ReaderModel:
    """Freeze a transformers model, and give it float32 adapters and a head."""
    import peft

    pretrained.requires_grad_(False)
    base, hidden = trunk(pretrained, config), pretrained.config.hidden_size
    below = set(layers_of(base)[: config.adapters.from_layer].modules())
    lora = peft.LoraConfig(
        r=config.adapters.r,
        lora_alpha=config.adapters.alpha,  # type: ignore[arg-type]  # peft takes any number
        lora_dropout=config.adapters.dropout,
        target_modules=list(config.adapters.targets),
        exclude_modules=[name for name, module in base.named_modules() if module in below],
    )
    try:
        peft.inject_adapter_in_model(lora, base)
    except ValueError as error:
        raise MedrouteError(f"The adapters' targets do not suit the base {config.base}: {error}") from None
    for parameter in base.parameters():
        if parameter.requires_grad:
            parameter.data = parameter.data.float()
    if config.head == "laya":
        return ReaderModel(config, decision_model(config, base, hidden))
    head = (
        copy_cloze_head(pretrained, list(word_ids)) if config.head == "cloze" else marker_head(config, hidden)
    )
    return ReaderModel(
        config, nn.ModuleDict({"encoder": Encoder(base, nn.Identity(), hidden), config.head: head})
    )


def trained_parameters(model: ReaderModel) -> dict[str, nn.Parameter]:
    """The adapters and the head, under the published names."""
    return {
        name.replace(".default.", "."): parameter
        for name, parameter in model.net.named_parameters()
        if ".lora_" in name or not name.startswith(BASE)
    }


def trained_tensors(model: ReaderModel) -> dict[str, Tensor]:
    """A float32 copy, on the CPU, of everything that `adapter.safetensors` holds."""
    parameters = trained_parameters(model)
    return {name: value.detach().to("cpu", torch.float32, copy=True) for name, value in parameters.items()}


@torch.no_grad()
def load_trained(model: ReaderModel, tensors: Mapping[str, Tensor]) -> None:
    """Set the adapters and the head, for example from `weights.read_tensors(folder)`."""
    parameters = trained_parameters(model)
    ours, theirs = ({(name, t.shape) for name, t in side.items()} for side in (parameters, tensors))
    if ours != theirs:
        raise MedrouteError(
            f"The saved reader does not fit this base, head and rank: {min(ours ^ theirs)[0]} differs."
        )
    for name, parameter in parameters.items():
        parameter.copy_(tensors[name])


def save_trained(
    folder: Path, config: ReaderConfig, tensors: Mapping[str, Tensor], dtype: torch.dtype = torch.float32
) -> None:
    """Write a reader's folder. float16 halves its size."""
    config.save(folder)
    save_file({name: tensor.to(dtype).contiguous() for name, tensor in tensors.items()}, folder / WEIGHTS)
