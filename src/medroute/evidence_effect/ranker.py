"""Scores each sentence of an article as evidence for a prompt, with a small network over word overlap."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import sqrt
from pathlib import Path
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from medroute.articles.words import starts, stems
from medroute.evidence_effect.index import Index, pairs
from medroute.evidence_effect.prompt import Prompt
from medroute.specialist import Floats

RANKER = "sentence_ranker.json"


class RankerFile(msgspec.Struct):
    idf: dict[str, float]  # over the training articles' sentences
    rare: float  # the idf of a stem that is not listed
    finding: dict[str, float]  # how much each stem marks a sentence as a finding
    layers: list[tuple[list[list[float]], list[float]]] = []  # (weight, bias), with ReLU between


@dataclass
class Ranker:
    file: RankerFile

    def __post_init__(self) -> None:
        self.layers = [(np.array(weight), np.array(bias)) for weight, bias in self.file.layers]
        self._findings: WeakKeyDictionary[Index, Floats] = WeakKeyDictionary()

    @classmethod
    def load(cls, path: Path) -> "Ranker":
        return cls(msgspec.json.decode(path.read_bytes(), type=RankerFile))

    def scores(self, index: Index, prompt: Prompt) -> Floats:
        """Each sentence's log-probability of being the evidence. Exchanging the arms changes nothing."""
        if not index.sentences:
            return np.zeros(0)
        values = self.features(index, prompt)
        for weight, bias in self.layers[:-1]:
            values = np.maximum(values @ weight.T + bias, 0)
        scores: Floats = values @ self.layers[-1][0][0]
        return scores - float(np.logaddexp.reduce(scores))

    def idf(self, terms: Iterable[str]) -> dict[str, float]:
        return {term: self.file.idf.get(term, self.file.rare) for term in sorted(terms)}

    def features(self, index: Index, prompt: Prompt) -> Floats:
        """(sentences, features). Terms are summed in sorted order, so the result is the same in every run."""
        outcome = stems(prompt.outcome)
        one, other = set(stems(prompt.intervention)), set(stems(prompt.comparator))
        spelt_out = set(outcome).union(*(index.abbreviations.get(term, ()) for term in outcome))
        words = index.coverage(self.idf(outcome))
        local = index.coverage(index.rarity(sorted(spelt_out)))
        arms = np.sort([index.coverage(index.rarity(sorted(arm))) for arm in (one - other, other - one)], 0)
        matches = [
            words,
            local,
            index.coverage(index.rarity(starts(sorted(outcome)))),
            index.coverage(index.rarity(pairs(outcome))),
            index.coverage({term: w**3 for term, w in index.rarity(sorted(outcome)).items()}),
            index.coverage(index.rarity(sorted(index.short_forms(outcome)))),
            index.coverage(index.rarity(term for term in outcome if term[0].isdigit())),
            index.coverage(index.rarity(sorted(one & other))),
            *arms,
        ]
        finding = self._findings_of(index)
        results = index.traits[:, 3] + index.traits[:, 1] > 0
        best = local * (finding > -3)
        columns = [
            *matches,
            *(match - match.max() for match in matches),
            *(_shift(match, by) for match in (local, finding / 3, arms[1]) for by in (1, 2, -1)),
            local - local.max(initial=0, where=results),
            1 / (1 + (best[:, None] < np.sort(best)[-30:]).sum(1)),
            np.maximum.accumulate(np.append(0, best[:-1] * results[:-1])) - best,
            _headings(index, self.idf(outcome)),
            words * len(outcome) / np.array([len(own) + 3 for own in index.stems]),
            np.full(len(words), np.log1p(len(outcome))),
            finding / 3,
        ]
        return np.column_stack([*columns, index.traits])

    def _findings_of(self, index: Index) -> Floats:
        """For each sentence, the log-odds that it reports a finding, whatever the prompt."""
        if index not in self._findings:
            self._findings[index] = np.array([self._finding(own) for own in index.stems])
        return self._findings[index]

    def _finding(self, terms: list[str]) -> float:
        distinct = dict.fromkeys(terms)
        weight = self.file.finding.get
        return weight("", 0.0) + sum([weight(term, 0.0) for term in distinct]) / sqrt(len(distinct) + 1)


def _shift(values: Floats, by: int) -> Floats:
    """Each sentence gets the value of the one `by` places before it."""
    return np.pad(values, 2)[2 - by : len(values) + 2 - by]


def _headings(index: Index, weights: dict[str, float]) -> Floats:
    """The share of the terms' weight that each sentence's heading holds."""
    total = sum(weights.values()) or 1.0
    names = [sentence.section.name for sentence in index.sentences]
    share = {
        name: sum(weights.get(t, 0.0) for t in dict.fromkeys(stems(name))) / total for name in set(names)
    }
    return np.array([share[name] for name in names])
