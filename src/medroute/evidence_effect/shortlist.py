"""What a small reader is given in place of the whole article: its best sentences, as a cloze.

    <where needed, the sentence that says which group had what>
    Result: with @ aspirin, compared with # placebo, the ^ pain was [MASK].
    [MASK] ^ Pain was LOW 2.1 in @ group A and HIGH 3.4 in # group B (P significant). [MASK] ...

The first mask is the answer. The others ask whether their sentence is the evidence. The signs mark the
intervention, the comparator and the outcome, under any name that the article has for them.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from medroute.articles.words import WORD, stem, stems
from medroute.evidence_effect.arms import GROUP, design, group_arms, group_name
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.reader.hints import with_hints
from medroute.reader.sequence import MASK, Piece, Tokenizer, Tokens, cloze_sequence

CANDIDATES = 12
FIELD_CHARACTERS, HEADER_CHARACTERS = 160, 160
ARM_SIGNS, OUTCOME_SIGN = "@#", "^"
_EXCHANGE = str.maketrans("@#", "#@")
_UNSIGN = str.maketrans("@#^", "   ")
_NAME_OR_WORD = re.compile(f"{GROUP.pattern}|{WORD.pattern}")


class Candidate(Struct, frozen=True, array_like=True):
    row: int  # the sentence's number in the article
    score: float  # the ranker's, as a log-probability
    text: str  # with hints and signs
    header: str = ""  # its table's first row


class Shortlist(Struct, frozen=True, array_like=True):
    arms: tuple[str, str]
    outcome: str
    design: str
    candidates: list[Candidate]  # best first


def shortlist(ranker: Ranker, index: Index, prompt: Prompt, also: Sequence[int] = ()) -> Shortlist:
    """Training uses `also` to name marked sentences, of which one is added if the ranker found none."""
    scores = ranker.scores(index, prompt)
    rows = np.argsort(-scores, kind="stable")[:CANDIDATES].tolist()
    if also and not set(also) & set(rows):
        rows[-1] = max(also, key=lambda row: scores[row])
    phrases = [prompt.intervention, prompt.comparator, prompt.outcome]
    first, second, outcome = (own | index.short_forms(own) for own in (set(stems(text)) for text in phrases))
    one, other = first - second, second - first
    signs = {term: OUTCOME_SIGN for term in outcome - first - second if len(term) > 1}
    signs |= dict.fromkeys(one, ARM_SIGNS[0]) | dict.fromkeys(other, ARM_SIGNS[1])
    groups = group_arms(index, one, other)
    signed = partial(_signed, signs, groups)

    def candidate(row: int) -> Candidate:
        sentence = index.sentences[row]
        header = "" if sentence.header is None else index.sentences[sentence.header].text
        text = signed(with_hints(sentence.text))
        return Candidate(row, round(float(scores[row]), 2), text, signed(header[-HEADER_CHARACTERS:]))

    named = [_signed(signs, {}, phrase.strip()[:FIELD_CHARACTERS]) for phrase in phrases]
    defined = signed(design(index, rows[0], one, other, groups)) if rows else ""
    return Shortlist((named[0], named[1]), named[2], defined, [candidate(row) for row in rows])


def as_cloze(
    tokenizer: Tokenizer, listed: Shortlist, max_len: int, swapped: bool = False
) -> tuple[Tokens, list[int]]:
    """As many candidates as fit, and the sentence that each mask after the first stands before."""
    signs = _EXCHANGE if swapped else {}
    one, other = listed.arms[::-1] if swapped else listed.arms
    claim = f"Result: with {one}, compared with {other}, the {listed.outcome} was"
    if listed.design and len(tokenizer.encode(listed.design + claim)) < 0.6 * max_len:
        claim = f"{listed.design}\n{claim}"
    before: list[Piece] = [claim.translate(signs), MASK, ".\n"]
    texts = {c.row: " " + c.text.translate(signs) for c in listed.candidates}
    headers = {c.row: c.header and " " + c.header.translate(signs) for c in listed.candidates}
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


def _signed(signs: Mapping[str, str], groups: Mapping[str, int], text: str) -> str:
    """Put a sign before each run of words that have the same one."""
    last = ""

    def sign(word: re.Match[str]) -> str:
        nonlocal last
        previous, name = last, group_name(word) if word.lastindex else ""
        if name in groups:
            last = ARM_SIGNS[groups[name]]
        elif term := stem(name or word[0]):
            last = signs.get(term, "")
        return word[0] if last == previous or not last else f"{last} {word[0]}"

    return _NAME_OR_WORD.sub(sign, " ".join(text.translate(_UNSIGN).split()))
