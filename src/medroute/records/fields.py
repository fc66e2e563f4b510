"""Match the keys of a state, or the headers of a table, with a question's fields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from medroute.errors import RecordError
from medroute.records.question import Field, Question, State


@dataclass(frozen=True)
class Match:
    """How one set of keys stands to a question. It depends on the keys alone, so a batch needs it once."""

    keys: dict[str, str]  # field name -> the user's key, in trained order
    extra: tuple[str, ...]  # keys that are no field
    problem: str  # a misspelt, repeated or missing field; empty when there is none


def plain(name: object) -> str:
    """A name without case, spaces or punctuation, so that "Age Band" and "age_band" are one."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def match_fields(keys: Iterable[str], question: Question) -> Match:
    """Find each field's key. A field's own name wins over its aliases, and an earlier alias over a later."""
    return _match(tuple(keys), question.fields)


def take_fields(state: State, question: Question, notes: list[str]) -> dict[str, Any]:
    """The state under its fields' own names, in trained order. Other keys are left out, with a note."""
    match = match_fields(state, question)
    if match.problem:
        raise RecordError(match.problem)
    if match.extra:
        notes.append(f"ignored, as not fields of {question.qid}: {listed(match.extra)}")
    return {name: state[key] for name, key in match.keys.items()}


def text_field(state: State, name: str) -> str:
    """A field that must hold some text. It comes back unchanged, spaces and all, since it is model input."""
    value = state.get(name)
    if isinstance(value, int | float) and not isinstance(value, bool) and value == value:
        return str(value)
    if isinstance(value, str) and value.strip():
        return value
    if value is None or isinstance(value, str | float):
        raise RecordError(f"{name} is empty; fill it in")
    kind = {list: "a list", dict: "an object", bool: "true or false"}.get(type(value), type(value).__name__)
    raise RecordError(f"{name} is {kind}; expected text")


def listed(names: Iterable[object], most: int = 12) -> str:
    """Quote some of the user's names for a message, keeping it short."""
    quoted = [f'"{str(name)[:60]}"' for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


@lru_cache(maxsize=512)
def _match(keys: tuple[str, ...], fields: tuple[Field, ...]) -> Match:
    spelt: dict[str, list[str]] = {}
    for key in keys:
        spelt.setdefault(plain(key), []).append(key)
    names = {field.name for field in fields}
    found: dict[str, str] = {}
    problems = []
    for field in fields:
        spellings = (plain(name) for name in (field.name, *field.aliases))
        candidates = next((spelt[name] for name in spellings if name in spelt), [])
        candidates = [key for key in candidates if key == field.name or key not in names]
        if len(candidates) > 1:
            problems.append(f"{field.name} is given more than once, as {listed(candidates)}; keep one")
        if candidates:
            found[field.name] = candidates[0]
    taken = set(found.values())
    extra = tuple(key for key in keys if key not in taken)
    problems += _absences([field for field in fields if field.name not in found], extra)
    return Match(found, extra, "; ".join(problems))


def _absences(absent: list[Field], extra: tuple[str, ...]) -> list[str]:
    """Name the keys that look like an absent field, then the required fields that nothing looks like."""
    meanings = {plain(name): (field.name, name) for field in absent for name in (*field.aliases, field.name)}
    misspelt = {}
    for key in extra[:500]:
        spelling = plain(key)[:60]
        close = get_close_matches(spelling, meanings, n=1, cutoff=0.8)
        if close and not _numbered_apart(spelling, close[0]):
            name, meant = meanings[close[0]]
            misspelt[name] = f'{listed([key])} is not a field; did you mean "{meant}"?'
    problems = list(misspelt.values())
    missing = [field.name for field in absent if field.required and field.name not in misspelt]
    if missing:
        problems.append(f"missing {listed(missing)}; `medroute questions` shows each question's fields")
    return problems


def _numbered_apart(one: str, other: str) -> bool:
    """diag_4 is another column, not a misspelling of diag_3."""
    return re.sub(r"\d+$", "#", one) == re.sub(r"\d+$", "#", other)
