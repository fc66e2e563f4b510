"""One self-contained page for checking answers by eye, least confident first. It holds no script."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medroute.records.answer_table import Pair, contributions_text, meaning, own_cells
from medroute.records.article_cells import ARTICLE, FILE_KEY
from medroute.records.fields import match_fields
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Quote, Record

MAX_ANSWERS = 2000
MAX_FAILURES = 500
MAX_CELLS = 80
CONTEXT = 260  # characters on each side of a quote
BRIEF = 300  # a longer field is folded away


@dataclass
class Tally:
    """The whole run's counts, with as much of it as a page can show."""

    answers: Counter[tuple[str, str]] = field(default_factory=Counter)
    failed: int = 0
    judged: int = 0  # answers that carry needs_review
    marked: int = 0
    releases: set[str] = field(default_factory=set)
    common_notes: list[str] | None = None  # those on every answer, which the page says once
    failures: list[Failure] = field(default_factory=list)
    doubtful: list[tuple[float, int, dict[str, Any]]] = field(default_factory=list)  # a heap, surest on top


def write_page(pairs: Iterable[Pair], path: Path, questions: Mapping[str, Question]) -> None:
    """Write the page. A long run is counted whole, and shown up to MAX_ANSWERS and MAX_FAILURES."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    tally = _tally(pairs, questions)
    pages = Environment(
        loader=PackageLoader("medroute.records", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        short=_short, percent=_percent, thousands="{:,}".format, contributions=contributions_text
    )
    page = pages.get_template("review_page.html").stream(
        tally=tally,
        total=tally.answers.total(),
        cards=[card for _, _, card in sorted(tally.doubtful, reverse=True)],
        label=lambda qid, option: _label(option, questions.get(qid)),
    )
    with path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(page)


def _tally(pairs: Iterable[Pair], questions: Mapping[str, Question]) -> Tally:
    tally = Tally()
    for number, (record, result) in enumerate(pairs):
        if isinstance(result, Failure):
            tally.failed += 1
            if tally.failed <= MAX_FAILURES:
                tally.failures.append(result)
            continue
        tally.answers[result.qid, result.answer] += 1
        tally.judged += result.needs_review is not None
        tally.marked += bool(result.needs_review)
        common = result.notes if tally.common_notes is None else tally.common_notes
        tally.common_notes = [note for note in common if note in result.notes]
        if result.release:
            tally.releases.add(result.release)
        doubt = -result.probabilities[result.answer]
        if len(tally.doubtful) < MAX_ANSWERS:
            heapq.heappush(tally.doubtful, (doubt, -number, _card(record, result, questions)))
        elif doubt > tally.doubtful[0][0]:
            heapq.heapreplace(tally.doubtful, (doubt, -number, _card(record, result, questions)))
    return tally


def _card(record: Record | Failure, answer: Answer, questions: Mapping[str, Question]) -> dict[str, Any]:
    """What the page shows of one answer. It keeps no whole article."""
    state = record.state if isinstance(record, Record) else {}
    question = questions.get(answer.qid)
    keys = match_fields(state, question).keys if question else {}
    article = state.get(keys.get(ARTICLE, ARTICLE))
    asked = {
        key: _as_text(state[key]) for name, key in keys.items() if name != ARTICLE or not answer.evidence
    }
    own = {key: str(cell) for key, cell in own_cells(record).items() if key not in asked and cell != ""}
    naming = {k: v for k, v in own.items() if k.lower() in (ARTICLE, FILE_KEY, "title") and len(v) <= BRIEF}
    brief = {key: text for key, text in asked.items() if len(text) <= BRIEF} if len(asked) <= 6 else {}
    rest = [(key, text) for key, text in (asked | own).items() if key not in brief and key not in naming]
    return {
        "answer": answer,
        "brief": brief | naming,
        "rest": [(key, _short(text, 5000 if key in asked else BRIEF)) for key, text in rest[:MAX_CELLS]],
        "quotes": [_in_context(quote, article) for quote in answer.evidence or ()],
    }


def _in_context(quote: Quote, article: object) -> dict[str, str]:
    """The quote with the whole words around it."""
    before = after = ""
    if isinstance(article, str) and article[quote.start : quote.end] == quote.text:
        before = article[max(0, quote.start - CONTEXT) : quote.start]
        after = article[quote.end : quote.end + CONTEXT]
        if quote.start > CONTEXT:
            before = "… " + re.sub(r"^\S*\s+", "", before)
        if quote.end + CONTEXT < len(article):
            after = re.sub(r"\s+\S*$", "", after) + " …"
    return {
        "before": before.lstrip(),
        "text": _short(quote.text, 3000),
        "after": after.rstrip(),
        "section": quote.section,
    }


def _as_text(value: object) -> str:
    """A field for reading: an abstract's sections a line each, medications as name: value."""
    if isinstance(value, list):
        return "\n".join(map(_as_text, value))
    if isinstance(value, dict) and "text" in value:
        return ": ".join(str(part) for part in (value.get("section"), value["text"]) if part)
    if isinstance(value, dict):
        return ", ".join(f"{key}: {item}" for key, item in value.items())
    return "" if value is None else str(value)


def _label(option: str, question: Question | None) -> str:
    return ": ".join(filter(None, [option, meaning(option, question)]))


def _short(value: object, most: int = BRIEF) -> str:
    text = str(value)
    return text if len(text) <= most else text[:most] + " …"


def _percent(share: float) -> str:
    """Rounding never makes an answer look certain, or impossible."""
    return ">99%" if share > 0.99 else "<1%" if share < 0.01 else f"{share:.0%}"
