"""Reading checks: does the answer come from the article, and from which arm is which?"""

import random
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from medroute.articles.sections import sections
from medroute.errors import MedrouteError, RecordError
from medroute.evaluation.intervals import estimate, means
from medroute.evaluation.joining import Joined, other
from medroute.evaluation.metrics import SEED, Ints, Scored
from medroute.records.fields import take_fields
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.router.release import Release

State = dict[str, Any]
Ask = Callable[[Release, list[Record]], list[Answer | Failure]]
_TIME_POINT = re.compile(r"\b(baseline|before|prior to|start)\b|\bpre-", re.IGNORECASE)
CONFIDENT = (0.6, 0.8)


def can_check_reading(question: Question) -> bool:
    names = {field.name for field in question.fields}
    return question.mirror is not None and {"intervention", "comparator", "article"} <= names


def reading_checks(release: Release, joined: Joined, ask: Ask) -> dict[str, Any]:
    """Answer the scored records again, changed in four ways. `joined` holds this release's own answers."""
    states = list(_states(joined))

    def answers(model: Release, changed: Iterable[State]) -> list[Answer | Failure]:
        pairs = zip(joined.records, changed, strict=True)
        return ask(model, [msgspec.structs.replace(record, state=state) for record, state in pairs])

    model = Release(release.folder, release.settings)
    checks = {"swap": _swap(joined, states, answers(model, map(_swapped, states)))}
    if len({state["article"] for state in states}) > 1:
        checks["other_article"] = _other_article(joined, answers(model, _with_other_articles(states)))
    # The guards would refuse these two. Taking over the name frees the first model before this one loads.
    model = Release(release.folder, replace(release.settings, guards=False))
    no_article = answers(model, (state | {"article": ""} for state in states))
    title = answers(model, (state | {"article": title_of(state["article"])} for state in states))
    return {"none": _changed(joined, no_article), "title": _changed(joined, title), **checks}


def title_of(article: str) -> str:
    """The article up to the end of its title; its first line where no title is marked."""
    title = next((section for section in sections(article) if section.kind == "title"), None)
    return article[: title.end] if title else article.strip().partition("\n")[0][:300]


def _states(joined: Joined) -> Iterator[State]:
    for record in joined.records:
        try:
            state = take_fields(record.state, joined.question, [])
        except RecordError as error:
            raise MedrouteError(
                record.fail(f"the reading checks need whole states: {error}").error
            ) from error
        yield state | {"article": str(state["article"])}


def _swapped(state: State) -> State:
    return state | {"intervention": state["comparator"], "comparator": state["intervention"]}


def _with_other_articles(states: list[State]) -> list[State]:
    """Each article gives way to the next in a shuffled ring, so none keeps its own prompts."""
    articles = list(dict.fromkeys(state["article"] for state in states))
    random.Random(SEED).shuffle(articles)
    following = dict(zip(articles, articles[1:] + articles[:1], strict=True))
    return [state | {"article": following[state["article"]]} for state in states]


def _changed(joined: Joined, results: list[Answer | Failure]) -> dict[str, Any]:
    changed = other(joined.records, joined.scored.labels, results, joined.question)
    shares = {"agreement": changed.scored.answers == joined.scored.answers[changed.rows]}
    return _measured(joined, changed.rows, changed.scored, shares) | {
        "refused": len(results) - len(changed.rows)
    }


def _measured(joined: Joined, rows: Ints, scored: Scored, shares: dict[str, Any]) -> dict[str, Any]:
    if not len(rows):
        return {"n": 0}
    clusters = joined.clusters(rows)
    estimates = means(clusters, mean_confidence=scored.confidence, **shares)
    return {"n": len(rows), "metrics": estimate(scored.headline, clusters), **estimates}


def _swap(joined: Joined, states: list[State], results: list[Answer | Failure]) -> dict[str, Any]:
    """The labels are mirrored, and an answer agrees when it mirrors the earlier one."""
    mirror = np.array(joined.question.mirror)
    swapped = other(joined.records, mirror[joined.scored.labels], results, joined.question)
    before = joined.scored.answers[swapped.rows]
    same, directed = swapped.scored.answers == mirror[before], mirror[before] != before

    def part(chosen: Any) -> dict[str, Any]:
        exchange, stay = np.where(directed, same, np.nan)[chosen], np.where(directed, np.nan, same)[chosen]
        shares = {"agreement": same[chosen], "exchange_share": exchange, "stay_share": stay}
        return _measured(joined, swapped.rows[chosen], swapped.scored.take(chosen), shares)

    timed = np.array([bool(_TIME_POINT.search(str(states[row]["comparator"]))) for row in swapped.rows], bool)
    return part(np.arange(len(timed))) | {
        "refused": len(results) - len(timed),
        "time_point_comparator": part(np.flatnonzero(timed)),
        "other_comparator": part(np.flatnonzero(~timed)),
    }


def _other_article(joined: Joined, results: list[Answer | Failure]) -> dict[str, Any]:
    """No answer is right here, so only confidence is measured. The shares are of all prompts."""
    confidence = np.array(
        [max(r.probabilities.values()) if isinstance(r, Answer) else np.nan for r in results]
    )
    confident = {f"share_from_{level}": confidence >= level for level in CONFIDENT}
    shares = means(
        joined.clusters(), refused_share=np.isnan(confidence), mean_confidence=confidence, **confident
    )
    return {"n": len(results), **shares}
