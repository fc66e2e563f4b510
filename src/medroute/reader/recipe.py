"""A reader's `recipe.toml`: everything that decides its training, other than the records."""

from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec
from msgspec import Struct

from medroute.errors import MedrouteError
from medroute.reader.config import Positive, ReaderConfig
from medroute.training import TrainingJob

T = TypeVar("T")


class Schedule(Struct, frozen=True, forbid_unknown_fields=True):
    """AdamW with a cosine decay. The defaults are Fiorillo's."""

    epochs: float = 2
    batch: Positive = 32  # examples a step
    adapter_rate: float = 5e-5
    head_rate: float = 1e-4
    final_rate: float = 1e-6
    warmup: float = 0.0  # the share of the steps
    weight_decay: float = 0.01
    clip: float = 1.0
    frozen_layers: int = 0  # the lowest layers' adapters are not trained, which saves their backward pass
    compile: bool = False  # faster after a slow start; it pads to max_len, and a CPU needs a C++ compiler
    recompute: bool = False  # gradient checkpointing: slower, in far less memory


class Recipe(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    system: str  # the name in each answer, and of the reader's folder
    reader: ReaderConfig
    schedule: Schedule = Schedule()
    seeds: tuple[int, ...] = (20260927,)  # a run each
    folds: int = 0  # cross-fit on the training and validation records together, in this many parts
    store: Literal["float32", "float16"] = "float32"
    data: dict[str, Any] = {}  # how the question turns records into examples

    @classmethod
    def load(cls, path: Path, base: str | None = None) -> Self:
        """`base`, a folder or a Hub `name[@revision]`, replaces the recipe's own."""
        try:
            recipe = msgspec.toml.decode(path.read_bytes(), type=cls)
        except (OSError, ValueError) as error:
            raise MedrouteError(f"{path} is not a reader's recipe: {error}.") from None
        if base is None or base == recipe.reader.base:
            return recipe
        name, _, revision = (
            (str(Path(base).resolve()), "", "") if Path(base).is_dir() else base.partition("@")
        )
        reader = msgspec.structs.replace(recipe.reader, base=name, base_revision=revision or None)
        return msgspec.structs.replace(recipe, reader=reader)

    @classmethod
    def of(cls, job: TrainingJob) -> Self:
        if job.recipe is None:
            raise MedrouteError("There is no recipe for this question; name one with --recipe.")
        recipe = cls.load(job.recipe, job.settings.base)
        if (recipe.folds or recipe.reader.head == "probe") and job.out.name != "pubmedqa_answer":
            raise MedrouteError(
                f'Folds and the head "probe" are for pubmedqa_answer alone; take them out of {job.recipe}.'
            )
        return recipe

    @property
    def base(self) -> str:
        """As `name@revision`, for the credits."""
        return "@".join(filter(None, (self.reader.base, self.reader.base_revision)))

    def data_as(self, kind: type[T]) -> T:
        try:
            return msgspec.convert(self.data, kind)
        except msgspec.ValidationError as error:
            raise MedrouteError(f"The [data] table of the recipe {self.system} is wrong: {error}.") from None
