"""Answers `pubmedqa_answer`."""

from collections.abc import Sequence
from pathlib import Path

from medroute.articles.words import starts, stems
from medroute.pubmedqa_answer.claims import as_claims
from medroute.pubmedqa_answer.cloze import as_cloze
from medroute.pubmedqa_answer.route import QUESTION
from medroute.reader.config import ReaderConfig
from medroute.reader.panel import doubtful, load_panel
from medroute.reader.sequence import Tokenizer, Tokens, laya_sequence
from medroute.records.question import State
from medroute.specialist import Scores, Settings

# Of PubMedQA's 500 non-test abstracts, 1% hold less of their own question, and 91% less of another's.
LEAST_PRESENCE = 0.25
DOUBTFUL_RANGE = 1.0  # of the logits, which leaves the top answer a probability of about a half


def encode(config: ReaderConfig, tokenizer: Tokenizer, state: State, max_len: int) -> list[Tokens]:
    """A reader's passes over one state."""
    if config.head == "probe":
        return as_claims(tokenizer, state, max_len)
    if config.head == "cloze":
        return [as_cloze(tokenizer, state, max_len)]
    return [laya_sequence(tokenizer, state, QUESTION, max_len)]


def presence(state: State) -> float:
    """The share of the question's words whose first letters are in the abstract."""
    abstract = " ".join(context["text"] for context in state["contexts"])
    asked, held = (set(starts(stems(text))) for text in (state["question"], abstract))
    return len(asked & held) / len(asked) if asked else 0.0


class AbstractSpecialist:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.panel = load_panel(folder, settings)
        self.system = self.panel.system
        # A probe learned only from abstracts with their own question. Other heads keep their stored answers.
        self.may_doubt = settings.guards and all(one.config.head == "probe" for one in self.panel.readers)

    def score(self, values: Sequence[State]) -> Scores:
        scores = self.panel.score(
            values, lambda one, state, most: encode(one.config, one.tokenizer, state, most), 3, "abstract"
        )
        for row, state in enumerate(values):
            if self.may_doubt and presence(state) < LEAST_PRESENCE:
                scores.logits[row] = doubtful(scores.logits[row], DOUBTFUL_RANGE)
                scores.notes.setdefault(row, []).append("the abstract hardly mentions what the question asks")
        return scores


def load(folder: Path, settings: Settings) -> AbstractSpecialist:
    return AbstractSpecialist(folder, settings)
