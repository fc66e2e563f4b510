"""What a small reader is given in place of the whole article: its best sentences, as a cloze.

    <the sentence that says which group had what>
    Result: with @aspirin, compared with #placebo, the ^pain was [MASK].
    [MASK] ^Pain was LOW 2.1 with @aspirin and HIGH 3.4 with #placebo (P significant). [MASK] ...

The first mask is the answer. The others ask whether their sentence is the evidence. The signs mark words
of the intervention, the comparator and the outcome, and the article's abbreviations for them.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.evidence_effect.words import WORD, stem, stems
from medroute.reader.hints import with_hints
from medroute.reader.sequence import MASK, Piece, Tokenizer, Tokens, cloze_sequence

CANDIDATES = 12
FIELD_CHARACTERS, HEADER_CHARACTERS, DESIGN_CHARACTERS = 240, 200, 320
_GROUP = re.compile(
    r"\b(?:[Gg]roup|[Aa]rm)s?[ -]\(?(?:[A-Z]{1,3}|\d)\b"
    r"|\b(?:[Ee]xperimental|[Ii]ntervention|[Ss]tudy|[Tt]est|[Cc]ase|[Cc]ontrol|[A-Z]{1,3}) (?:[Gg]roup|arm)\b"
)
_ALLOCATION = re.compile(r"random|assign|allocat|divid|receiv|given|underwent", re.IGNORECASE)


class Candidate(Struct, frozen=True, array_like=True):
    row: int  # the sentence's number in the article
    score: float  # the ranker's, as a log-probability
    text: str  # with hints
    header: str = ""  # its table's first row


class Shortlist(Struct, frozen=True, array_like=True):
    arms: tuple[str, str]
    outcome: str
    signs: dict[str, str]  # stem -> sign
    design: str
    candidates: list[Candidate]  # best first


def shortlist(ranker: Ranker, index: Index, prompt: Prompt, also: Sequence[int] = ()) -> Shortlist:
    """Training uses `also` to name marked sentences, of which one is added if the ranker found none."""
    scores = ranker.scores(index, prompt)
    order = np.argsort(-scores, kind="stable").tolist()
    rows = order[:CANDIDATES]
    if also and not set(also) & set(rows):
        rows[-1] = max(also, key=lambda row: scores[row])
    one, other, outcome = (set(stems(t)) for t in (prompt.intervention, prompt.comparator, prompt.outcome))
    forms = [index.short_forms(terms) for terms in (one, other, outcome)]
    one, other, outcome = one | forms[0], other | forms[1], outcome | forms[2]
    signs = {term: "^" for term in sorted(outcome - one - other) if len(term) > 1}
    signs |= dict.fromkeys(sorted(one - other), "@") | dict.fromkeys(sorted(other - one), "#")
    return Shortlist(
        (_field(prompt.intervention), _field(prompt.comparator)),
        _field(prompt.outcome),
        signs,
        _design(index, rows[:3], one - other, other - one),
        [_candidate(index, row, float(scores[row])) for row in rows],
    )


def as_cloze(
    tokenizer: Tokenizer, listed: Shortlist, max_len: int, swapped: bool = False
) -> tuple[Tokens, list[int]]:
    """As many candidates as fit, and the sentence that each mask after the first stands before."""
    exchange = {"@": "#", "#": "@"} if swapped else {}
    signs = {term: exchange.get(sign, sign) for term, sign in listed.signs.items()}
    one, other = listed.arms[::-1] if swapped else listed.arms
    claim = f"{listed.design}\nResult: with {one}, compared with {other}, the {listed.outcome} was"
    before: list[Piece] = [_signed(claim.lstrip(), signs), MASK, ".\n"]
    texts = {c.row: " " + _signed(c.text, signs) for c in listed.candidates}
    headers = {c.row: " " + _signed(c.header, signs) if c.header else "" for c in listed.candidates}
    costs = tokenizer.encode_batch([headers[row] + texts[row] for row in texts])
    room = max_len - len(cloze_sequence(tokenizer, before=before, body=[], max_len=max_len).ids)
    taken: list[int] = []
    for row, ids in zip(texts, costs, strict=True):
        if len(ids) < room or not taken:
            taken.append(row)
            room -= len(ids) + 1
    rows = _in_runs(taken)
    body: list[Piece] = []
    for row in rows:
        body += [headers[row] if headers[row] not in body else "", MASK, texts[row]]
    tokens = cloze_sequence(tokenizer, before=before, body=body, max_len=max_len)
    return tokens, rows[: len(tokens.markers) - 1]


def _in_runs(rows: list[int]) -> list[int]:
    """Best first, except that neighbours stay together, since "this difference" needs what came before."""
    ordered: list[int] = []
    for row in rows:
        while row - 1 in rows:
            row -= 1
        while row in rows and row not in ordered:
            ordered.append(row)
            row += 1
    return ordered


def _candidate(index: Index, row: int, score: float) -> Candidate:
    sentence = index.sentences[row]
    header = "" if sentence.header is None else index.sentences[sentence.header].text
    return Candidate(row, round(score, 2), with_hints(sentence.text), _squeezed(header)[-HEADER_CHARACTERS:])


def _design(index: Index, best: list[int], one: set[str], other: set[str]) -> str:
    """The sentences that say what each group received, unless the best sentences name both arms plainly."""
    names = {name.lower() for row in best for name in _GROUP.findall(index.sentences[row].text)}
    arms = [index.coverage(index.rarity(sorted(arm))) for arm in (one, other)]
    if not best or (not names and min(arm[best[0]] for arm in arms) > 0.3):
        return ""
    cues = {}
    for row in np.flatnonzero(arms[0] + arms[1]).tolist():
        sentence = index.sentences[row]
        named = len(names.intersection(name.lower() for name in _GROUP.findall(sentence.text)))
        early = sentence.section.kind in ("abstract", "methods")
        cue = 0.4 * bool(_ALLOCATION.search(sentence.text)) + 0.3 * early + 0.5 * min(named, 2)
        cues[row] = cue - len(sentence.text) / 1000
    if not cues:
        return ""
    first = max(cues, key=lambda row: cues[row] + arms[0][row] + arms[1][row])
    rows = {first}
    for arm in arms:
        if names and arm[first] < 0.2 and arm.any():
            rows.add(max(cues, key=lambda row: cues[row] + 2 * arm[row]))
    texts = (_squeezed(index.sentences[row].text) for row in sorted(rows))
    return " ".join(_around_arms(text, one | other, DESIGN_CHARACTERS // len(rows)) for text in texts)


def _around_arms(text: str, terms: set[str], width: int) -> str:
    """The part of a long sentence that starts just before its first mention of an arm."""
    first = next((word.start() for word in WORD.finditer(text) if stem(word[0]) in terms), 0)
    start = text.rfind(" ", 0, max(0, min(first - 50, len(text) - width))) + 1
    return text[start : start + width]


def _signed(text: str, signs: Mapping[str, str]) -> str:
    """Put a sign before each run of words that have the same one."""
    last = ""

    def sign(word: re.Match[str]) -> str:
        nonlocal last
        term = stem(word[0])
        previous, last = last, signs.get(term, "") if term else last
        return word[0] if last == previous or not last else f"{last} {word[0]}"

    return WORD.sub(sign, text)


def _field(text: str) -> str:
    return _squeezed(text)[:FIELD_CHARACTERS]


def _squeezed(text: str) -> str:
    return " ".join(text.split())
