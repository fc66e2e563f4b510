"""Answers `pubmedqa_answer`: one pass a reader."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from medroute.errors import RecordError
from medroute.pubmedqa_answer.cloze import as_cloze
from medroute.pubmedqa_answer.route import QUESTION
from medroute.reader.config import ReaderConfig
from medroute.reader.panel import load_panel, mean_of_probabilities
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
        readers, max_len = self.panel.readers, self.panel.max_len
        scores = Scores(np.zeros((len(values), 3)), [len(readers)] * len(values))
        encoded: dict[int, list[Tokens]] = {}
        for row, state in enumerate(values):
            try:
                encoded[row] = [encode(one.config, one.tokenizer, state, max_len) for one in readers]
            except RecordError as error:
                scores.errors[row] = str(error)
                continue
            if any(tokens.cut for tokens in encoded[row]):
                scores.notes[row] = [f"the abstract was cut to fit the reader's {max_len} tokens"]
        logits = [
            reader.option_logits(reader.run([each[number] for each in encoded.values()]), 3)
            for number, reader in enumerate(readers)
        ]
        scores.logits[list(encoded)] = mean_of_probabilities(logits)
        return scores


def load(folder: Path, settings: Settings) -> AbstractSpecialist:
    return AbstractSpecialist(folder, settings)
