"""Parse one question's states and score the good ones, so that a bad state fails alone."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from medroute.records.question import State
from medroute.specialist import Route, Scores, Settings

T = TypeVar("T")


def score_states(
    states: Sequence[State], route: Route, settings: Settings, score: Callable[[Any], Scores]
) -> Scores:
    """Scores with a row for every state. `score` is not called when no state is good."""
    parsed = route.parse(states, settings)
    blank = Scores(np.zeros((len(states), len(route.question.options))), [0] * len(states))
    if len(parsed.errors) == len(states):
        scores = blank
    elif parsed.errors:
        good = [row for row in range(len(states)) if row not in parsed.errors]
        scores = _spread(score(parsed.values), good, blank)
    else:
        scores = score(parsed.values)
    scores.errors |= parsed.errors
    for row, notes in parsed.notes.items():
        scores.notes[row] = [*notes, *scores.notes.get(row, ())]
    for row in np.flatnonzero(~np.isfinite(scores.logits.max(axis=1))).tolist():
        scores.errors.setdefault(row, "the model gave no finite score; try --precision float32.")
        scores.logits[row] = 0
    return scores


def _spread(scores: Scores, rows: list[int], into: Scores) -> Scores:
    """Put the good states' scores at their rows of the whole batch."""

    def moved(by_row: dict[int, T]) -> dict[int, T]:
        return {rows[row]: value for row, value in by_row.items()}

    into.logits[rows] = scores.logits
    for row, passes in zip(rows, scores.passes, strict=True):
        into.passes[row] = passes
    details = moved(scores.errors), moved(scores.notes), moved(scores.evidence), moved(scores.contributions)
    return Scores(into.logits, into.passes, *details)


def join(parts: Sequence[Scores], options: int) -> Scores:
    """The scores of consecutive batches, as one."""
    whole = Scores(np.concatenate([np.zeros((0, options)), *(part.logits for part in parts)]), [])
    for part in parts:
        for name in ("errors", "notes", "evidence", "contributions"):
            getattr(whole, name).update({len(whole.passes) + r: v for r, v in getattr(part, name).items()})
        whole.passes += part.passes
    return whole
