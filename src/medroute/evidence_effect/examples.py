"""Turns training prompts into a cloze reader's examples, a little different each epoch."""

import math
import random
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from medroute.articles.words import stems
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.evidence_effect.ranker_training import Case
from medroute.evidence_effect.shortlist import Shortlist, as_cloze, shortlist
from medroute.reader.sequence import Tokenizer
from medroute.reader.training import Example, one_hot

UNIFORM = [1 / 3] * 3


class Lesson(Struct, frozen=True, array_like=True):
    listed: Shortlist
    target: list[float]
    marked: list[int]  # the sentences that are evidence


def prepare(ranker: Ranker, cases: Sequence[Case], stray_share: float, seed: int) -> list[Lesson]:
    """A lesson a case, then strays: prompts that their article does not discuss, to be answered evenly."""
    rng = random.Random(seed)
    labelled, strays = [], []
    for case in cases:
        marked = case.marked.nonzero()[0].tolist()
        listed = shortlist(ranker, case.index, case.prompt, marked)
        labelled.append(Lesson(listed, one_hot(case.label, 3), marked))
        if rng.random() < stray_share and (stray := _stray(ranker, case, rng.choice(cases), rng)):
            strays.append(Lesson(shortlist(ranker, case.index, stray), UNIFORM, []))
    return labelled + strays


def _stray(ranker: Ranker, case: Case, other: Case, rng: random.Random) -> Prompt | None:
    """Another trial's prompt, its outcome alone or its arms alone, if this article does not have them."""
    own, theirs = case.prompt, other.prompt

    def absent(text: str) -> bool:
        return bool(case.index.coverage(ranker.idf(stems(text))).max() < 0.45)

    choices = [
        (theirs, absent(theirs.outcome) or absent(theirs.intervention)),
        (Prompt(own.intervention, own.comparator, theirs.outcome, ""), absent(theirs.outcome)),
        (
            Prompt(theirs.intervention, theirs.comparator, own.outcome, ""),
            absent(theirs.intervention) and absent(theirs.comparator),
        ),
    ]
    prompt, is_stray = rng.choices(choices, weights=(2, 1, 1))[0]
    return prompt if is_stray and other.index is not case.index else None


def example(tokenizer: Tokenizer, max_len: int, lesson: Lesson, rng: random.Random) -> Example:
    """Either arm first, and the ranker's order shaken, but with the marked evidence always in sight."""
    swapped = rng.random() < 0.5
    candidates = sorted(lesson.listed.candidates, key=lambda c: math.log(rng.expovariate(1)) * 0.7 - c.score)
    marked = [candidate for candidate in candidates if candidate.row in lesson.marked]
    if marked and candidates.index(marked[0]) > 5:
        candidates.remove(marked[0])
        candidates.insert(rng.randrange(6), marked[0])
    tokens, rows = as_cloze(tokenizer, replace(lesson.listed, candidates=candidates), max_len, swapped)
    increased, decreased, same = lesson.target
    relevance = [float(row in lesson.marked) for row in rows]
    return Example(tokens, [decreased, increased, same] if swapped else lesson.target, relevance)
