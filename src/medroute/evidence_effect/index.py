"""An article, split and indexed once for all the prompts that ask about it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from medroute.articles.words import abbreviations, starts, stems
from medroute.evidence_effect.sentences import Sentence, split
from medroute.specialist import Floats

KINDS = ("title", "abstract", "methods", "results", "discussion")
CUES = [
    re.compile(pattern)
    for pattern in (
        r"\bp\s*(?:-?\s*values?\s*)?[<=>≤≥]",
        r"significan",
        r"\b(?:no|not|neither|none|similar|comparable)\b",
        r"\b(?:high|low|great|few|short|long|bett|small|larg|fast)er\b|\b(?:more|less|worse)\b",
        r"\b(?:increas|decreas|reduc|improv|declin)",
        r"differ",
        r"\b(?:than|vs|versus|compared?|respectively)\b",
        r"\b(?:groups?|arms?)\b",
        r"\b(?:baseline|before|demographic)",
        r"\bet(?: |\r?\n)al\b|\[\d|\bprevious|\bstudies\b",
        r"\b(?:table|fig)",
        r"\b(?:may|might|could|should|would|will|is|are)\b",
        r"\bci\b|±|%",
    )
]
_RESULTS = re.compile("RESULT|FINDING", re.IGNORECASE)


class Index:
    """Sentences with their stems. A sentence that uses an abbreviation also holds its long form's stems."""

    def __init__(self, article: str) -> None:
        self.sentences = split(article)
        self.abbreviations = abbreviations(article)
        self.stems = [stems(sentence.text) for sentence in self.sentences]
        self.rows: dict[str, list[int]] = defaultdict(list)  # a stem, its start or a pair -> its sentences
        for row, own in enumerate(self.stems):
            terms = set(own).union(*(self.abbreviations.get(term, ()) for term in own))
            for term in terms.union(starts(terms), pairs(own)):
                self.rows[term].append(row)
        self.traits = np.array([_traits(sentence, len(article)) for sentence in self.sentences])

    def short_forms(self, terms: Iterable[str]) -> set[str]:
        """The article's abbreviations for phrases that these stems (nearly) spell out."""
        given = set(terms)
        return {short for short, long in self.abbreviations.items() if len(long & given) >= 0.66 * len(long)}

    def coverage(self, weights: dict[str, float]) -> Floats:
        """For each sentence, the share of the terms' weight that it holds."""
        held = np.zeros(len(self.sentences))
        for term, weight in weights.items():
            held[self.rows.get(term, [])] += weight
        return held / (sum(weights.values()) or 1.0)

    def rarity(self, terms: Iterable[str]) -> dict[str, float]:
        """Inverse sentence frequency within this article, for the terms that occur in it."""
        count = len(self.sentences) + 1
        return {term: np.log(count / len(self.rows[term])) for term in terms if term in self.rows}


def pairs(terms: list[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(terms)]


def _traits(sentence: Sentence, length: int) -> list[float]:
    """What makes a sentence look like a finding, whatever the prompt."""
    text = sentence.text.lower()
    return [
        *(sentence.section.kind == kind for kind in KINDS),
        *(min(len(cue.findall(text)), 3) ** 0.5 for cue in CUES),
        bool(_RESULTS.search(sentence.section.name)),
        sentence.header is not None,
        sentence.start / length,
        np.log(len(text)) - 5,
        5 * sum(map(str.isdigit, text)) / len(text),
    ]
