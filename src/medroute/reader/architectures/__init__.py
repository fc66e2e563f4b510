"""One layer of each base that a known release uses, written for answering and nothing else.

Importing transformers takes longer than answering a dozen records, and its layers cannot be fed one at a
time. Each class holds the keys of the base's `config.json`; a config that asks for anything else does not
match, and runs through transformers. Tests hold both to the same values.
"""

from typing import Any

import msgspec

from medroute.reader.architectures.deberta import Deberta
from medroute.reader.architectures.modernbert import ModernBert
from medroute.reader.architectures.qwen3 import Qwen3

Architecture = Qwen3 | ModernBert | Deberta
_VARIANTS = (
    "attention_bias mlp_bias norm_bias rope_scaling use_sliding_window quantization_config "
    "conv_kernel_size embedding_size"
)


def match_architecture(keys: dict[str, Any]) -> Architecture | None:
    """The class that computes exactly what a base's `config.json` describes, if there is one."""
    if any(keys.get(name) for name in _VARIANTS.split()) or keys.get("is_causal") is not None:
        return None
    try:
        found: Architecture = msgspec.convert(keys, Architecture)
    except msgspec.ValidationError:
        return None
    return found
