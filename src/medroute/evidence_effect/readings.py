"""The two ways to fit an article into a reader: Fiorillo's passages, or the ranker's best sentences."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import QUESTION, Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.evidence_effect.shortlist import as_cloze, shortlist
from medroute.reader.config import ReaderConfig
from medroute.reader.sequence import Tokenizer, Tokens, laya_tail

STATISTICS = "passage_selection/bm25_stats.json"


@dataclass(frozen=True)
class Reading:
    """One pass's input."""

    tokens: Tokens
    rows: list[int]  # the article's sentences that the reader sees whole
    notes: list[str] = field(default_factory=list)


Read = Callable[[Index, Prompt], Reading]


def reading_for(
    config: ReaderConfig, tokenizer: Tokenizer, max_len: int, ranker: Ranker, folder: Path
) -> Read:
    """A cloze reader gets sentences, in the order of its masks. Laya's gets passages, best sentence first."""
    if config.head == "cloze":

        def sentences(index: Index, prompt: Prompt) -> Reading:
            tokens, rows = as_cloze(tokenizer, shortlist(ranker, index, prompt), max_len)
            seen = (
                f"the reader saw the {len(rows)} likeliest of the article's {len(index.sentences)} sentences"
            )
            return Reading(tokens, rows, [seen] if len(rows) < len(index.sentences) else [])

        return sentences

    from medroute.evidence_effect.bm25 import Statistics
    from medroute.evidence_effect.passages import Selector

    selector = Selector(
        Statistics.load(folder / STATISTICS), tokenizer, laya_tail(tokenizer, QUESTION), max_len
    )

    def passages(index: Index, prompt: Prompt) -> Reading:
        selection = selector.select(asdict(prompt))
        rows = [
            row
            for row in (-ranker.scores(index, prompt)).argsort(kind="stable").tolist()
            if any(
                low <= index.sentences[row].start and index.sentences[row].end <= high
                for low, high in selection.spans
            )
        ]
        return Reading(selection.tokens, rows, selection.notes)

    return passages
