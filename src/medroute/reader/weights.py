"""Read weights from safetensors files, and from nothing that could run code."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from medroute.errors import MedrouteError
from medroute.reader.config import WEIGHTS


def read_tensors(folder: Path) -> dict[str, Tensor]:
    """A reader's trained tensors as float32, under the published names."""
    try:
        return {name: tensor.float() for name, tensor in load_file(folder / WEIGHTS).items()}
    except (OSError, SafetensorError) as error:
        raise MedrouteError(f"{folder / WEIGHTS} cannot be read: {error}. Get the release again.") from None


def load_pretrained(folder: Path, dtype: torch.dtype, *, masked_lm: bool = False) -> Any:
    """A base as transformers builds it, without its progress bars and its report of unused tensors."""
    import transformers

    logging: Any = transformers.logging
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    kind: Any = transformers.AutoModelForMaskedLM if masked_lm else transformers.AutoModel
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
