"""Fiorillo's passage selection: as much of an article as the reader holds, results first."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from laya.common import serialize_state

from medroute.errors import RecordError
from medroute.evidence_effect.bm25 import Scorer, Statistics
from medroute.evidence_effect.layout import Layout, Passage, lay_out
from medroute.reader.sequence import Tokenizer, Tokens, with_tail
from medroute.records.question import State

MARGIN = 16  # tokens that the published procedure leaves unused
CACHED_ARTICLES = 256
CACHED_WORDS = 300_000


@dataclass(frozen=True)
class Selection:
    """What the reader reads for one prompt."""

    tokens: Tokens  # the whole sequence, tail included
    text: str  # stands for the article in the state
    spans: list[tuple[int, int]]  # the parts of the user's own article that are in `text`, in order
    kept: list[int]  # the passages taken, by position
    notes: list[str]


def fit_statistics(articles: Iterable[str]) -> Statistics:
    """BM25 statistics of the distinct articles' passages."""
    return Statistics.fit([p.text for p in lay_out(article).passages] for article in dict.fromkeys(articles))


class WordCache:
    """Tokenizes a line of JSON a word at a time, and each distinct word once.

    Most tokenizers split before every space that follows a word, so the words' tokens, end to end, are the
    text's. One that does not is given whole texts.
    """

    WORD = re.compile(r"\s*\S+|\s+")
    PROBE = (
        '{"article": "In the end of the trial,  it\'s 12 345\xa0mg\u2009(p < 0.05) .\\n\\n   As well as é "}'
    )

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.known: dict[str, list[int]] = {}
        self.by_word = self._by_word(self.PROBE) == tokenizer.encode(self.PROBE)

    def encode(self, text: str) -> list[int]:
        return self._by_word(text) if self.by_word else self.tokenizer.encode(text)

    def _by_word(self, text: str) -> list[int]:
        if len(self.known) > CACHED_WORDS:
            self.known = {}
        known, words = self.known, self.WORD.findall(text)
        if new := list(set(words).difference(known)):
            known.update(zip(new, self.tokenizer.encode_batch(new), strict=True))
        return list(chain.from_iterable(map(known.__getitem__, words)))


@dataclass(frozen=True)
class _Article:
    """What all of an article's prompts share."""

    layout: Layout
    front: str
    front_cost: int
    costs: list[int]  # a passage's, with the gap before it
    scorer: Scorer


class Selector:
    """Selects for one reader. Recent articles are remembered, so each is split and counted once."""

    def __init__(self, statistics: Statistics, tokenizer: Tokenizer, tail: Tokens, max_len: int) -> None:
        self.statistics, self.tail, self.max_len = statistics, tail, max_len
        self.limit = max_len - MARGIN - len(tail.ids)
        self._encode = WordCache(tokenizer).encode
        self._prepared = lru_cache(CACHED_ARTICLES)(self._prepare)

    def select(self, state: State) -> Selection:
        """`state` has intervention, comparator, outcome and article, in that order."""
        used = len(self._ids(state, ""))
        if used > self.limit:
            raise RecordError(
                f"intervention, comparator and outcome are {used} tokens, and the reader holds {self.limit} "
                "with the article; shorten them"
            )
        text = state["article"]
        article = self._prepared(text)
        front, passages, whole = article.layout
        may_fit = article.front_cost + sum(article.costs) <= 2 * self.limit
        if whole and may_fit and len(ids := self._ids(state, text)) <= self.limit:
            return self._selection(ids, text, [Passage(text, 0, len(text))], range(len(passages)), [])
        if used + article.front_cost > self.limit:
            return self._front_alone(state, article)
        taken = self._take(state, article, self.limit - used - article.front_cost)
        while True:
            parts = front + [passages[index] for index in sorted(taken)]
            text = _joined(parts)
            if len(ids := self._ids(state, text)) <= self.limit:
                break
            if not taken:
                return self._front_alone(state, article)
            taken.pop()
        note = f"the article was cut to fit: the reader saw {len(taken)} of its {len(passages)} passages"
        return self._selection(ids, text, parts, sorted(taken), [note] if len(taken) < len(passages) else [])

    def _take(self, state: State, article: _Article, room: int) -> list[int]:
        """Every passage that still fits: results first, then by falling score, then by position."""
        scores = article.scorer.scores(f"{state['intervention']} {state['comparator']} {state['outcome']}")
        passages = article.layout.passages
        taken = []
        for index in sorted(range(len(passages)), key=lambda i: (not passages[i].results, -scores[i])):
            if article.costs[index] <= room:
                room -= article.costs[index]
                taken.append(index)
        return taken

    def _front_alone(self, state: State, article: _Article) -> Selection:
        """The longest start of the front that fits, by the published bisection."""
        low, high = 0, len(article.front)
        while low < high:
            middle = (low + high + 1) // 2
            fits = len(self._ids(state, article.front[:middle])) <= self.limit
            low, high = (middle, high) if fits else (low, middle - 1)
        text = article.front[:low]
        seen, left = [], low
        for part in article.layout.front:
            # Rewriting adds a heading and drops white space, so this errs towards too short a span.
            end = part.end if left >= len(part.text) else part.start + left - part.heading
            seen.append(part._replace(end=end))
            left -= len(part.text) + 2
        note = f"the article was cut to fit: the reader saw only its first {low:,} characters"
        return self._selection(self._ids(state, text), text, seen, [], [note])

    def _selection(
        self, ids: list[int], text: str, parts: list[Passage], kept: Sequence[int], notes: list[str]
    ) -> Selection:
        spans = [(part.start, part.end) for part in parts if part.start < part.end]
        return Selection(with_tail(ids, self.tail, self.max_len), text, spans, list(kept), notes)

    def _prepare(self, text: str) -> _Article:
        layout = lay_out(text)
        front, gap = _joined(layout.front), self._cost("\n\n")
        texts = [passage.text for passage in layout.passages]
        costs = [self._cost(passage) + gap for passage in texts]
        return _Article(layout, front, self._cost(front), costs, Scorer(texts, self.statistics))

    def _cost(self, text: str) -> int:
        return len(self._encode(json.dumps(text, ensure_ascii=False)[1:-1]))

    def _ids(self, state: State, article: str) -> list[int]:
        return self._encode(serialize_state({**state, "article": article}))


def _joined(parts: list[Passage]) -> str:
    return "\n\n".join(part.text for part in parts)
