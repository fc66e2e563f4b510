"""The two ways to fit an article into a reader: Fiorillo's passages, or the ranker's best sentences."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from medroute.evidence_effect.bm25 import Statistics
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import QUESTION, Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.evidence_effect.shortlist import as_cloze, shortlist
from medroute.reader.engine import Reader
from medroute.reader.sequence import Tokenizer, Tokens, laya_tail

STATISTICS = "passage_selection/bm25_stats.json"


@dataclass(frozen=True)
class Reading:
    """One pass's input."""

    tokens: Tokens
    seen: dict[int, float]  # the sentences that the reader sees, in order, with the ranker's scores
    notes: list[str]


Read = Callable[[Index, Prompt], Reading]


def reading_for(reader: Reader, max_len: int, ranker: Ranker, folder: Path) -> Read:
    if reader.config.head == "cloze":
        return partial(_sentences, reader.tokenizer, max_len, ranker)
    return _passages(reader.tokenizer, max_len, ranker, Statistics.load(folder / STATISTICS))


def _sentences(tokenizer: Tokenizer, max_len: int, ranker: Ranker, index: Index, prompt: Prompt) -> Reading:
    listed = shortlist(ranker, index, prompt)
    tokens, rows = as_cloze(tokenizer, listed, max_len)
    scores = {candidate.row: candidate.score for candidate in listed.candidates}
    note = f"the article was cut to fit: the reader saw {len(rows)} of its {len(index.sentences)} sentences"
    cut = tokens.cut or len(rows) < len(index.sentences)
    return Reading(tokens, {row: scores[row] for row in rows}, [note] if cut else [])


def _passages(tokenizer: Tokenizer, max_len: int, ranker: Ranker, statistics: Statistics) -> Read:
    from medroute.evidence_effect.passages import Selector

    selector = Selector(statistics, tokenizer, laya_tail(tokenizer, QUESTION), max_len)

    def read(index: Index, prompt: Prompt) -> Reading:
        selection, scores = selector.select(asdict(prompt)), ranker.scores(index, prompt)
        seen = {
            row: scores[row]
            for row, sentence in enumerate(index.sentences)
            if any(low <= sentence.start and sentence.end <= high for low, high in selection.spans)
        }
        return Reading(selection.tokens, seen, selection.notes)

    return read
