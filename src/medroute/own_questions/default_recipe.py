"""The recipe for a new text question: a head, answer words, adapters and a schedule to suit the base."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from medroute.errors import MedrouteError
from medroute.reader.base import locate_base
from medroute.reader.config import Adapters, ReaderConfig
from medroute.reader.sequence import Tokenizer
from medroute.records.question import Question

BASE = "answerdotai/ModernBERT-base"
BASE_REVISION = "8949b909ec900327062f0ebf497f51aef5e6f0c8"
LONGEST = 1024  # tokens; attention makes longer texts too slow to train on a laptop
DRAWS = 900  # examples to learn from, repeats included, unless two epochs are more


def default_recipe(question: Question, examples: int, base: str | None) -> str:
    """The text of a recipe.toml. `base` is a folder or a Hub `name[@revision]`."""
    folder = locate_base(
        ReaderConfig(base=BASE, base_revision=BASE_REVISION, adapters=Adapters((), 1, 1), max_len=1), base
    )
    local = base is not None and Path(base).expanduser().is_dir()
    config, targets = _inspect(folder)
    fills_masks = any(name.endswith("ForMaskedLM") for name in config.architectures or ())
    words = answer_words(question, Tokenizer(folder / "tokenizer.json")) if fills_masks else []
    reader = {
        **({"base": str(folder.resolve())} if local else {"base": (base or BASE).partition("@")[0]}),
        **({} if local else {"base_revision": folder.name}),  # a snapshot is named after its commit
        "max_len": min(LONGEST, getattr(config, "max_position_embeddings", LONGEST + 2) - 2),
        **({"head": "cloze", "words": words} if words else {"head": "laya", "projection": 256}),
    }
    schedule = {
        "epochs": min(10, max(2, round(DRAWS / examples))),
        "batch": 8 if examples < 5000 else 32,
        "adapter_rate": 4e-4,
        "head_rate": 1e-4 if words else 3e-4,  # Laya's head starts from nothing
        "warmup": 0.1,
    }
    tables: dict[str, dict[str, Any]] = {
        "": {"system": f"{question.qid}_reader", "store": "float16"},
        "\n[reader]\n": reader,
        "\n[reader.adapters]\n": {"targets": targets, "r": 8, "alpha": 16},
        "\n[schedule]\n": schedule,
    }
    return "".join(
        title + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items())
        for title, table in tables.items()
    )


def answer_words(question: Question, tokenizer: Tokenizer) -> list[str]:
    """A one-token word for each option: from its name if each name has one, else a letter; else none.

    The base already knows what "yes" or "results" means, so such a reader has a head start.
    """
    names = ("no", "yes") if question.type == "noul" else question.options
    parts = [re.findall(r"[^\W_]+", name.lower()) for name in names]
    times = Counter(word for words in parts for word in set(words))

    def usable(word: str) -> bool:
        return times[word] == 1 and len(tokenizer.encode(f" {word}")) == 1

    own = [next(filter(usable, words), "") for words in parts]
    for words in (own, list(ascii_uppercase[: len(names)])):
        ids = [tokenizer.encode(f" {word}") for word in words if word]
        if len({tuple(one) for one in ids}) == len(names) and all(len(one) == 1 for one in ids):
            return [f" {word}" for word in words]
    return []


def cloze_prompt(question: Question, words: Sequence[str]) -> str:
    """What stands between the state and the mask. It says what each word means, unless that is plain."""
    meanings = []
    for word, name, about in zip(
        map(str.strip, words), question.options, question.descriptions, strict=False
    ):
        named = "" if question.type == "noul" or name.lower() == word else name
        meaning = ": ".join(filter(None, (named, about)))
        meanings.append(f"{word} ({meaning})" if meaning else word)
    return f"\n\nQuestion: {question.instructions}\nOptions: {', '.join(meanings)}\nAnswer:"


def _inspect(folder: Path) -> tuple[Any, list[str]]:
    """The base's config, and the linear layers of its repeated block, found without loading a weight."""
    import torch
    import transformers

    try:
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with torch.device("meta"):
            auto: Any = transformers.AutoModel
            model = auto.from_config(config, trust_remote_code=False)
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise MedrouteError(f"transformers cannot load the base in {folder}: {reason}") from None
    blocks: Any = max((m for m in model.modules() if isinstance(m, torch.nn.ModuleList)), key=len, default=[])
    targets = {n for block in blocks for n, m in block.named_modules() if isinstance(m, torch.nn.Linear)}
    if not targets:
        raise MedrouteError(
            f"The base in {folder} has no plain linear layers to adapt. Name its layers in a --recipe."
        )
    return config, sorted(targets)
