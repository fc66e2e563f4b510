"""The plain procedure, which every faster path is timed against and must agree with.

Readers: transformers, peft and Laya as they come, with the adapters unmerged, one record at a time, in
float32 on a CPU and bfloat16 on CUDA. Passage selection: the published steps, from scratch for each prompt.

    python benchmarks/plain.py predict --records FILE ...    medroute's command, with the plain readers
"""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from laya.common import serialize_state

from medroute.evidence_effect.bm25 import Statistics, words
from medroute.reader.config import ReaderConfig
from medroute.reader.engine import Reader
from medroute.reader.model import ReaderModel, build_model, load_trained, pad, trained_tensors
from medroute.reader.runtime import choose_device
from medroute.reader.sequence import Tokens, load_tokenizer
from medroute.reader.weights import read_tensors
from medroute.specialist import Floats, Settings

HEADING = re.compile(r"^BODY.*:[ \t]*$", re.MULTILINE)
RESULTS = re.compile("RESULT|FINDING|OUTCOME|EFFICAC|SAFETY|ADVERSE|TABLE|RESPONSE|END ?POINT", re.IGNORECASE)


@torch.inference_mode()
def read(model: ReaderModel, sequences: Sequence[Tokens]) -> list[Floats]:
    device = next(model.parameters()).device
    with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
        return [model(pad([one], device))[0].cpu().double().numpy() for one in sequences]


class PlainReader(Reader):
    def __init__(self, folder: Path, settings: Settings) -> None:
        if settings.threads:
            torch.set_num_threads(settings.threads)
        device = choose_device(settings.device)
        self.config = ReaderConfig.load(folder)
        self.tokenizer = load_tokenizer(self.config, folder, settings.base)
        model = build_model(
            self.config, settings.base, torch.bfloat16 if device.type == "cuda" else torch.float32
        )
        load_trained(model, trained_tensors(model) | read_tensors(folder))  # an adapter left out stays zero
        self.model = model.to(device).eval()

    def run(self, sequences: Sequence[Tokens]) -> list[Floats]:
        return read(self.model, sequences)


def same_answers(ours: Floats, plain: Floats) -> str:
    """The published rule for two runs' (records, options) probabilities, with the figures behind it."""
    confident = np.maximum(ours.max(1), plain.max(1)) >= 0.6
    changed = int((confident & (ours.argmax(1) != plain.argmax(1))).sum())
    difference = np.abs(ours - plain).mean()
    verdict = "yes" if changed == 0 and difference <= 0.02 else "NO"
    return f"{verdict} ({changed} of {confident.sum()} confident changed; mean difference {difference:.1e})"


def select(
    state: Mapping[str, Any], statistics: Statistics, encode: Callable[[str], list[int]], limit: int
) -> list[int]:
    """The token ids of the state with its article cut down. `limit` is max_len - 16 - the tail."""

    def ids(article: str) -> list[int]:
        return encode(serialize_state({**state, "article": article}))

    def cost(text: str) -> int:
        return len(encode(json.dumps(text, ensure_ascii=False)[1:-1]))

    front, passages, results = _split(state["article"])
    used = len(ids("")) + cost(front)
    if used > limit:
        low, high = 0, len(front)
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if len(ids(front[:middle])) <= limit else (low, middle - 1)
        return ids(front[:low])
    query = sorted(set(words(f"{state['intervention']} {state['comparator']} {state['outcome']}")))
    scores = [_bm25(query, words(passage), statistics) for passage in passages]
    taken, gap = [], cost("\n\n")
    for index in sorted(range(len(passages)), key=lambda i: (not results[i], -scores[i], i)):
        if used + (more := cost(passages[index]) + gap) <= limit:
            used += more
            taken.append(index)
    while len(selected := ids("\n\n".join([front, *(passages[i] for i in sorted(taken))]))) > limit and taken:
        taken.pop()
    return selected


def _split(article: str) -> tuple[str, list[str], list[bool]]:
    """The front, the passages, and whether each is a results passage."""
    body = re.search(r"^BODY\.", article, re.MULTILINE)
    at = body.start() if body else len(article)
    front, headings = article[:at].rstrip(), list(HEADING.finditer(article))
    passages, results = [], []
    for part in article[at:].split("\n\n"):
        if part.strip():
            start = at + len(part) - len(part.lstrip())
            above = [heading.group() for heading in headings if heading.start() <= start]
            passages.append(part.strip())
            results.append(bool(above and RESULTS.search(above[-1])))
        at += len(part) + 2
    return front, passages, results


def _bm25(query: list[str], passage: list[str], statistics: Statistics) -> float:
    counts, k1, b = Counter(passage), statistics.k1, statistics.b
    damping = k1 * (1 - b + b * len(passage) / statistics.avgL)
    return math.fsum(
        statistics.idf(word) * counts[word] * (k1 + 1) / (counts[word] + damping) for word in query
    )


if __name__ == "__main__":
    from unittest.mock import patch

    from medroute.cli import main

    with patch("medroute.reader.panel.Reader", PlainReader):
        sys.exit(main())
