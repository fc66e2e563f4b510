"""Which arm is which: the names that an article gives its groups, and the sentences that define them."""

import re
from collections import defaultdict

import numpy as np

from medroute.articles.words import WORD, stem, stems
from medroute.evidence_effect.index import Index

_GAP = r"(?:[ -]|\r?\n)"  # hard-wrapped text has a line break for a space
GROUP = re.compile(
    rf"\b(?:[Gg]roup|[Aa]rm)s?{_GAP}?\(?([A-Z]{{1,3}}|\d)\b"
    r"|(?<![\w-])([Ee]xperiment|[Ii]ntervention|[Ss]tudy|[Tt]est|[Cc]ase|[Tt]reatment|[Cc]ontrol|[A-Z]{1,3})(?:al)?"
    rf"{_GAP}(?:[Gg]roup|arm)\b"
)
_ALLOCATION = re.compile(r"random|assign|allocat|divid|receiv|given|underwent", re.IGNORECASE)
DESIGN_CHARACTERS = 260


def group_name(match: re.Match[str]) -> str:
    """ "Group B" and "the B group" are "B"; a word is in lower case."""
    name = match[1] or match[2]
    return name.lower() if len(name) > 3 else name


def group_arms(index: Index, one: set[str], other: set[str]) -> dict[str, int]:
    """The arm (0 or 1) that each group's name stands for, where the words around its mentions say so."""
    weights = [index.rarity(sorted(arm)) for arm in (one, other)]
    votes: dict[str, float] = defaultdict(float)
    for row in np.flatnonzero(index.coverage(weights[0]) + index.coverage(weights[1])).tolist():
        sentence = index.sentences[row]
        trust = 1.0 if _ALLOCATION.search(sentence.text) or sentence.section.kind == "methods" else 0.3
        for name, window in _mentions(sentence.text):
            terms = set(stems(window))
            held = [
                sum(w for t, w in arm.items() if t in terms) / (sum(arm.values()) or 1) for arm in weights
            ]
            votes[name] += trust * (held[0] ** 2 - held[1] ** 2)
    if not (one and other):  # "drug plus usual care" against "usual care": the control is the shorter
        votes["control"] = 1.0 if other else -1.0 if one else 0.0
    arms = {}
    for family in ([n for n in votes if len(n) > 3], [n for n in votes if len(n) <= 3]):
        family.sort(key=votes.__getitem__)
        if family and votes[family[-1]] > 0.2:
            arms[family[-1]] = 0
        if family and votes[family[0]] < -0.2:
            arms[family[0]] = 1
    return arms


def _mentions(text: str) -> list[tuple[str, str]]:
    """Each group's name with the words that describe it: those after it, or before "(group A)"."""
    found = list(GROUP.finditer(text))
    edges = [0, *(edge for match in found for edge in match.span()), len(text)]
    mentions = []
    for at, match in enumerate(found):
        before, after = text[edges[2 * at] : match.start()], text[match.end() : edges[2 * at + 3]]
        bracketed = re.search(r"[(\[][^()\[\]]{0,12}$", before)
        mentions.append((group_name(match), (before[-90:] if bracketed else after[:140]) + " " + match[0]))
    return mentions


def design(index: Index, best: int, one: set[str], other: set[str], known: dict[str, int]) -> str:
    """The sentence that says what each group received, unless the best sentence is clear without it."""
    names = {group_name(match) for match in GROUP.finditer(index.sentences[best].text)}
    arms = [index.coverage(index.rarity(sorted(arm))) for arm in (one, other)]
    if not names - known.keys() - {"control"} and (names or max(arm[best] for arm in arms) > 0.3):
        return ""
    scores = {}
    for row in np.flatnonzero(arms[0] + arms[1]).tolist():
        text, early = index.sentences[row].text, index.sentences[row].section.kind in ("abstract", "methods")
        named = len(names.intersection(map(group_name, GROUP.finditer(text))))
        cues = 0.4 * bool(_ALLOCATION.search(text)) + 0.3 * early + 0.5 * min(named, 2) - len(text) / 1000
        scores[row] = cues + arms[0][row] + arms[1][row]
    if not scores:
        return ""
    text = " ".join(index.sentences[max(scores, key=scores.__getitem__)].text.split())
    first = next((word.start() for word in WORD.finditer(text) if stem(word[0]) in one | other), 0)
    start = text.rfind(" ", 0, max(0, min(first - 50, len(text) - DESIGN_CHARACTERS))) + 1
    return text[start : start + DESIGN_CHARACTERS]
