"""A reader's `config.json`: Fiorillo's published keys, and optional ones that medroute adds."""

from pathlib import Path
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct

from medroute.errors import MedrouteError

FORMAT = 1
WEIGHTS = "adapter.safetensors"
Positive = Annotated[int, Meta(gt=0)]


class Adapters(Struct, frozen=True):
    """Each layer named in `targets` computes W x + (alpha / r) B A x."""

    targets: tuple[str, ...]
    r: Positive
    alpha: float
    dropout: float = 0.0
    from_layer: int = 0  # the base's layers below this one have none

    @property
    def scale(self) -> float:
        return self.alpha / self.r


class ReaderConfig(Struct, frozen=True, kw_only=True):
    """The defaults are what a published config means by leaving a key out."""

    format: int = FORMAT
    base: str = "Qwen/Qwen3-4B-Base"
    base_revision: str | None = None
    layers: Positive | None = None  # read only the base's lowest layers
    adapters: Adapters
    max_len: Positive
    head: Literal["laya", "cloze", "probe"] = "laya"
    words: tuple[str, ...] = ()  # cloze: what may fill a mask, one token each; the options' words come first
    outputs: Positive = 3  # probe: its values at a marker, one an option
    projection: Positive = 1024  # this and the next two shape Laya's head
    head_layers: int = 2
    n_act: int = 2
    bfloat16_checked: bool = False  # its trainer found the same answers in bfloat16, so a CPU may use it

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read `folder/config.json`, ignoring unknown keys."""
        path = folder / "config.json"
        try:
            keys = msgspec.json.decode(path.read_bytes(), type=dict)
            version = keys.get("format")
            if isinstance(version, int) and version > FORMAT:
                raise MedrouteError(
                    f"{path} has format {version}, and this medroute reads up to {FORMAT}; upgrade medroute."
                )
            return msgspec.convert(keys, cls)
        except (OSError, msgspec.DecodeError) as error:
            raise MedrouteError(f"{path} is not a reader's config: {error}. Get the release again.") from None

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "config.json").write_bytes(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")
