"""Okapi BM25 over an article's passages, with word statistics frozen at training."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from medroute.errors import MedrouteError

STOP_WORDS = frozenset(
    """the a an of and or in on for to with by at from vs versus than as is are was were be been this that
    these those group groups patients patient treatment treated receiving received""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[a-z0-9]{2,}")


def words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.lower()) if word not in STOP_WORDS]


class Statistics(msgspec.Struct):
    """`bm25_stats.json`, under its published keys."""

    N: int  # passages
    avgL: float  # their mean length in words
    df: dict[str, int]  # word -> passages that hold it
    articles: int = 0
    k1: float = 1.2
    b: float = 0.75

    @classmethod
    def load(cls, path: Path) -> "Statistics":
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError) as error:
            raise MedrouteError(f"{path} is not BM25 statistics: {error}. Get the release again.") from None

    @classmethod
    def fit(cls, articles: Iterable[Sequence[str]]) -> "Statistics":
        """Count the words of each article's passages."""
        df: Counter[str] = Counter()
        count = passages = length = 0
        for article in articles:
            count += 1
            for passage in map(words, article):
                passages, length = passages + 1, length + len(passage)
                df.update(set(passage))
        return cls(passages, length / passages if length else 1.0, dict(sorted(df.items())), count)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(json.dumps(msgspec.structs.asdict(self), indent=1).encode() + b"\n")

    def idf(self, word: str) -> float:
        df = self.df.get(word, 0)
        return math.log(1 + (self.N - df + 0.5) / (df + 0.5))


class Scorer:
    """One article's passages, counted once for all its queries."""

    def __init__(self, passages: Sequence[str], statistics: Statistics) -> None:
        from rank_bm25 import BM25Okapi

        self.statistics = statistics
        # The library cannot index nothing, so a last passage that no query matches stands by.
        self.index = BM25Okapi([*map(words, passages), ["-"]], k1=statistics.k1, b=statistics.b)
        self.index.avgdl = statistics.avgL

    def scores(self, query: str) -> list[float]:
        """Each passage's score for the query's distinct words."""
        distinct = sorted(set(words(query)))
        self.index.idf = {word: self.statistics.idf(word) for word in distinct}
        return [float(score) for score in self.index.get_scores(distinct)[:-1]]
