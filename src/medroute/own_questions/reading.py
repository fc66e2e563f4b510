"""A reader for a user's question: how it sees a state, in training and in answering alike."""

from collections.abc import Sequence
from pathlib import Path

from medroute.reader.config import ReaderConfig
from medroute.reader.panel import load_panel
from medroute.reader.sequence import MASK, Tokenizer, Tokens, cloze_sequence, laya_sequence
from medroute.records.question import Question, State
from medroute.specialist import Scores, Settings


def encode(
    question: Question, prompt: str, config: ReaderConfig, tokenizer: Tokenizer, state: State
) -> Tokens:
    """The longest field comes last in a state, so it is the one that loses its end."""
    if config.head == "laya":
        return laya_sequence(tokenizer, state, question, config.max_len)
    named = len(question.fields) > 1
    body = "\n".join(f"{name}: {text}" if named else text for name, text in state.items())
    return cloze_sequence(tokenizer, body=[body], after=[prompt, MASK, "."], max_len=config.max_len)


class TextSpecialist:
    def __init__(self, folder: Path, question: Question, prompt: str, settings: Settings) -> None:
        self.panel, self.question, self.prompt = load_panel(folder, settings), question, prompt
        self.system = self.panel.system

    def score(self, values: Sequence[State]) -> Scores:
        return self.panel.score(
            values,
            lambda reader, state, _: [
                encode(self.question, self.prompt, reader.config, reader.tokenizer, state)
            ],
            len(self.question.options),
            "text",
        )
