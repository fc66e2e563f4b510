"""Answers `pubmedqa_answer`: one pass a reader."""

from collections.abc import Sequence
from pathlib import Path

from medroute.pubmedqa_answer.cloze import as_cloze
from medroute.pubmedqa_answer.route import QUESTION
from medroute.reader.config import ReaderConfig
from medroute.reader.panel import load_panel
from medroute.reader.sequence import Tokenizer, Tokens, laya_sequence
from medroute.records.question import State
from medroute.specialist import Scores, Settings


def encode(config: ReaderConfig, tokenizer: Tokenizer, state: State, max_len: int) -> Tokens:
    if config.head == "cloze":
        return as_cloze(tokenizer, state, max_len)
    return laya_sequence(tokenizer, state, QUESTION, max_len)


class AbstractSpecialist:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.panel = load_panel(folder, settings)
        self.system = self.panel.system

    def score(self, values: Sequence[State]) -> Scores:
        return self.panel.score(
            values, lambda one, state, most: encode(one.config, one.tokenizer, state, most), 3, "abstract"
        )


def load(folder: Path, settings: Settings) -> AbstractSpecialist:
    return AbstractSpecialist(folder, settings)
