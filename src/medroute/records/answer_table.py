"""The table of answers: the user's own columns, then ours."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import msgspec

from medroute.records.article_cells import shown_fields
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.records.rows import FailedRow

Cell = str | int | float | bool
Pair = tuple[Record | Failure, Answer | Failure]
Shape = tuple[tuple[str, ...], tuple[str, ...]]  # the names of a row's own cells, and of ours

_QUOTES = ("quote", "quote_2", "quote_3")
_BEFORE = ("qid", "answer", "meaning", "confidence", "needs_review", "answer_set")
_AFTER = (
    *("expected_level", "p_true", *(name + part for name in _QUOTES for part in ("", "_section"))),
    *("contributions", "notes", "error", "system", "passes", "release"),
)
_ALWAYS = {"qid", "answer", "confidence", "notes", "error"}


@contextmanager
def answer_table(
    pairs: Iterable[Pair], questions: Mapping[str, Question], scratch: Path
) -> Iterator[tuple[list[str], Iterator[list[Cell]]]]:
    """The header and the rows. Any record may bring a new column, so rows wait in a nameless file."""
    shapes: dict[Shape, int] = {}
    encode = msgspec.json.Encoder().encode
    with TemporaryFile(dir=scratch) as spool:
        for record, result in pairs:
            own, ours = own_cells(record), _our_cells(result, questions)
            shape = shapes.setdefault((tuple(own), tuple(ours)), len(shapes))
            name = "" if result.id is None else result.id
            spool.write(encode([name, *own.values(), *ours.values(), "", shape]) + b"\n")
        own_names = list(dict.fromkeys(name for own_keys, _ in shapes for name in own_keys))
        our_names = _in_order(dict.fromkeys(name for _, our_keys in shapes for name in our_keys))
        spool.seek(0)
        yield (
            ["id", *_renamed(own_names, ["id", *our_names]), *our_names],
            _rows(spool, shapes, own_names, our_names),
        )


def own_cells(record: Record | Failure) -> Mapping[str, Any]:
    """What the user gave, to be shown beside the answer."""
    if isinstance(record, Record):
        return shown_fields(record.state) if record.columns is None else record.columns
    return record.columns if isinstance(record, FailedRow) else {}


def meaning(option: str, question: Question | None) -> str:
    """What an option that is only a number stands for."""
    if question and option.isdecimal() and option in question.options:
        return question.descriptions[question.options.index(option)]
    return ""


def contributions_text(answer: Answer) -> str:
    """Each field with how far it moved this answer's logit: `number_inpatient = 3 (+0.41)`."""
    return "; ".join(
        f"{item['field']} = {'not given' if item['value'] is None else item['value']} "
        f"({item['effects'][answer.answer]:+.2f})"
        for item in answer.contributions or ()
    )


def _our_cells(result: Answer | Failure, questions: Mapping[str, Question]) -> dict[str, Any]:
    if isinstance(result, Failure):
        return {"qid": result.qid or "", "error": result.error}
    cells = {
        "qid": result.qid,
        "answer": result.answer,
        "meaning": meaning(result.answer, questions.get(result.qid)) or None,
        "confidence": result.probabilities[result.answer],
        "needs_review": result.needs_review,
        "answer_set": None if result.answer_set is None else "; ".join(result.answer_set),
        **{f"p({option})": share for option, share in result.probabilities.items()},
        "expected_level": result.expected_level,
        "p_true": result.p_true,
        "contributions": contributions_text(result) if result.contributions else None,
        "notes": "; ".join(result.notes),
        "system": result.system,
        "passes": result.passes,
        "release": result.release,
    }
    for name, quote in zip(_QUOTES, result.evidence or (), strict=False):
        cells |= {name: " ".join(quote.text.split()), f"{name}_section": quote.section}
    return {name: cell for name, cell in cells.items() if cell is not None}


def _in_order(used: Mapping[str, None]) -> list[str]:
    options = [name for name in used if name.startswith("p(")]
    return [name for name in (*_BEFORE, *options, *_AFTER) if name in used or name in _ALWAYS]


def _renamed(own: list[str], ours: list[str]) -> list[str]:
    """A user's column that has the name of one of ours becomes "notes (input)"."""
    clashing = {name.casefold() for name in ours}
    taken = clashing | {name.casefold() for name in own}
    names = []
    for name in own:
        if name.casefold() in clashing:
            while name.casefold() in taken:
                name += " (input)"
            taken.add(name.casefold())
        names.append(name)
    return names


def _rows(spool: IO[bytes], shapes: Iterable[Shape], own: list[str], ours: list[str]) -> Iterator[list[Cell]]:
    """A spooled row is its id, its cells, a blank for the columns that it lacks, and its shape's number."""
    in_order = list(shapes)

    @lru_cache(256)
    def picker(shape: int) -> Callable[[list[Cell]], tuple[Cell, ...]]:
        own_keys, our_keys = in_order[shape]
        own_at = {name: place for place, name in enumerate(own_keys, 1)}
        our_at = {name: place for place, name in enumerate(our_keys, 1 + len(own_keys))}
        return itemgetter(0, *(own_at.get(n, -2) for n in own), *(our_at.get(n, -2) for n in ours))

    for cells in map(msgspec.json.Decoder().decode, spool):
        yield list(picker(cells[-1])(cells))
