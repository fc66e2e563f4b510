"""Find training records that repeat evaluation records.

Text goes through MeditronFO's two stages (Theimer-Lienhard et al. 2026): shared 8-grams find candidate
pairs, and a training record is flagged when matching runs of five or more tokens cover half of an
evaluation record. A token is a run of letters or digits, in lower case. Identical states are always
flagged, which is all that can be said of table rows and of texts under eight tokens.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medroute.records.record import Record
from medroute.release.fingerprints import fingerprint

CANDIDATE, RUN, COVERED = 8, 5, 0.5
# Stock phrases would make nearly every pair a candidate. These two limits keep the work linear.
_HOLDERS = 16  # evaluation texts kept for one 8-gram
_MISSES = 8  # candidates that may fail, most promising first, before a training text is cleared
_TOKEN = re.compile(r"[^\W_]+")

Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class Overlap:
    """The positions of the flagged records on each side."""

    training: list[int]
    evaluation: list[int]
    by_chance: int  # so many evaluation records could equal a training record with nothing copied


def find_overlap(training: Sequence[Record], evaluation: Sequence[Record], *, text: bool = True) -> Overlap:
    """Compare two sets of records, of any questions. `text=False` looks for identical states alone."""
    ours, theirs = (
        _rows([fingerprint(r.state) for r in training]),
        _rows([fingerprint(r.state) for r in evaluation]),
    )
    pairs = [(ours[mark], theirs[mark]) for mark in ours.keys() & theirs.keys()]
    # Good-Turing: a fresh record repeats a training record as often as training records repeat each other.
    expected = (
        len(evaluation) * sum(len(rows) for rows in ours.values() if len(rows) > 1) / max(len(training), 1)
    )
    if text:
        ours, theirs = _rows([_text(r.state) for r in training]), _rows([_text(r.state) for r in evaluation])
        index = _Index(list(theirs))
        items = list(theirs.values())
        pairs += [(rows, items[item]) for one, rows in ours.items() for item in index.covered_by(one)]
    return Overlap(
        training=sorted({row for rows, _ in pairs for row in rows}),
        evaluation=sorted({row for _, rows in pairs for row in rows}),
        by_chance=int(expected + 3 * expected**0.5),
    )


def _rows(keys: Sequence[Hashable]) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def _strings(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [string for item in value for string in _strings(item)]
    return [value] if isinstance(value, str) else []


def _text(state: Any) -> str:
    """A state's text. An article dwarfs its prompt, so it stands alone, read once for all its prompts."""
    strings = _strings(state)
    longest = max(strings, key=len, default="")
    return longest if len(longest) >= 0.9 * sum(map(len, strings)) else "\n".join(strings)


def _tokens(text: str) -> Hashes:
    words = _TOKEN.findall(text.lower())
    return np.fromiter(map(hash, words), np.int64, len(words)).view(np.uint64)


def _grams(tokens: Hashes, n: int) -> Hashes:
    """A hash for each run of n tokens, in order."""
    grams = np.zeros(max(len(tokens) - n + 1, 0), np.uint64)
    for offset in range(n):
        grams = grams * np.uint64(0x9E3779B97F4A7C15) + tokens[offset : offset + len(grams)]
    return grams


def _distinct(grams: Hashes) -> Hashes:
    ordered = np.sort(grams)
    return ordered[np.flatnonzero(np.diff(ordered, prepend=~ordered[:1]))]


class _Sieve:
    """Says in one look-up that a hash is not among some others. It lets one stranger in sixteen through."""

    def __init__(self, grams: Hashes) -> None:
        bits = len(grams).bit_length() + 4
        self.shift, self.marked = np.uint64(64 - bits), np.zeros(1 << bits, bool)
        self.marked[(grams >> self.shift).view(np.int64)] = True

    def may_hold(self, grams: Hashes) -> NDArray[np.bool_]:
        return self.marked[(grams >> self.shift).view(np.int64)]


class _Index:
    """The evaluation texts' 8-grams, sorted, with the text that holds each; and each text's 5-grams."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.runs, each = [], []
        for tokens in map(_tokens, texts):
            self.runs.append(_grams(tokens, RUN))
            each.append(_distinct(_grams(tokens, CANDIDATE)))
        self.sizes = [len(grams) for grams in each]
        grams = np.concatenate([np.empty(0, np.uint64), *each])
        order = np.argsort(grams, kind="stable")
        self.grams, self.holders = grams[order], np.repeat(np.arange(len(each)), self.sizes)[order]
        self.sieve = _Sieve(self.grams)

    def covered_by(self, text: str) -> Iterator[int]:
        """The evaluation texts of which this training text covers half."""
        tokens = _tokens(text)
        if not (candidates := self._candidates(tokens)):
            return
        runs, misses = _grams(tokens, RUN), 0
        sieve = _Sieve(runs)
        for item in candidates:
            theirs = self.runs[item]
            if _is_covered(sieve.may_hold(theirs)) and _is_covered(np.isin(theirs, runs)):
                yield item
            elif (misses := misses + 1) == _MISSES:
                return

    def _candidates(self, tokens: Hashes) -> list[int]:
        """The texts that share an 8-gram, by falling share of their own 8-grams."""
        grams = _grams(tokens, CANDIDATE)
        grams = _distinct(grams[self.sieve.may_hold(grams)])
        places = np.searchsorted(self.grams, grams)[:, None] + np.arange(_HOLDERS)
        same = (places < len(self.grams)) & (self.grams.take(places, mode="clip") == grams[:, None])
        shared = Counter(self.holders[places[same]].tolist())
        return sorted(shared, key=lambda item: (-shared[item] / self.sizes[item], item))


def _is_covered(matched: NDArray[np.bool_]) -> bool:
    """From which of a text's five-token runs are matched: whether half of its tokens lie in one."""
    needed = COVERED * (len(matched) + RUN - 1)
    if RUN * np.count_nonzero(matched) < needed:
        return False
    return bool(np.convolve(matched, np.ones(RUN, bool)).sum() >= needed)
