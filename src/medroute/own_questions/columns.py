"""Work out a new question's fields from its training states: text, numbers, categories and identifiers."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean, median, quantiles
from typing import Any

from msgspec.structs import replace

from medroute.errors import MedrouteError
from medroute.own_questions.definition import Definition, Kind
from medroute.own_questions.state import as_category, as_number, as_text, flatten
from medroute.records.fields import listed, plain
from medroute.records.question import State

MOST_FIELDS = 2000
_SLIPS = 3  # a column of numbers with so few other cells has typing errors; with more, it holds codes
_COMMON = 5  # a category of fewer records could point to one of them
_PERSON = re.compile(  # matched against plain names
    r"(patient|pat|pt|subject|subj|participant|person|member|case|record|doctor|physician|clinician)"
    r"(id|identifier|nbr|no|num|number|name|code|key|initials)?"
    r"|(first|last|full|given|family|sur)?name|mrn|ssn|(nhs|hospital)(no|number)|dob|dateofbirth|birthdate"
    r"|e?mail(address)?|(tele)?phone(number)?|address"
)
_ID = re.compile(r"(?i:(^|[\W_])(id|uuid|key|nbr|no))$|[a-z]I[dD]$")

Columns = dict[str, list[str]]


def with_fields(definition: Definition, states: Sequence[State], warn: Callable[[str], None]) -> Definition:
    """The definition with each field's kind, and the model that suits the fields."""
    columns, present = _columns(states)
    if definition.kinds:
        columns = {name: _named(name, columns) for name in definition.kinds}
        kinds = {name: kind or _kind(columns[name]) for name, kind in definition.kinds.items()}
    else:
        kinds = _usable_kinds(columns, warn)
    coded = [
        name
        for name, kind in kinds.items()
        if kind == "category" and not definition.kinds.get(name) and _mostly_numbers(columns[name])
    ]
    if coded:
        warn(f"Read as categories, since some of their values are not numbers: {listed(coded)}.")
    reads = "text" in kinds.values()
    order = sorted(kinds, key=lambda name: sum(map(len, columns[name]))) if reads else list(kinds)
    return replace(
        definition,
        fields={name: kinds[name] for name in order},
        optional=[name for name in order if present[plain(name)] < len(states)],
        model="reader" if reads else "trees",
    )


def _named(name: str, columns: Columns) -> list[str]:
    for column, cells in columns.items():
        if plain(column) == plain(name):
            return cells
    raise MedrouteError(f'The training records have no field "{name}"; they have {listed(columns)}.')


def _usable_kinds(columns: Columns, warn: Callable[[str], None]) -> dict[str, Kind]:
    """Without identifiers: a model could learn nothing from them that holds, and trees would store them."""
    kinds = {name: _kind(cells) for name, cells in columns.items() if cells}
    left_out = [name for name, kind in kinds.items() if _is_identifier(name, kind, columns[name])]
    unique = [
        n for n, kind in kinds.items() if kind == "category" and n not in left_out and _is_unique(columns[n])
    ]
    if len(left_out) + len(unique) == len(kinds):
        kinds |= dict.fromkeys(unique, "text")  # short phrases, with nothing else to go on
    elif "text" not in kinds.values():
        left_out += unique
    if left_out:
        warn(
            f"Not read by the model, as they look like identifiers: {listed(left_out)}. "
            'To choose the fields yourself, list them under "fields" in the question.'
        )
    if len(left_out) == len(kinds):
        raise MedrouteError(f"The training records have no field to learn from: {listed(columns) or 'none'}.")
    return {name: kind for name, kind in kinds.items() if name not in left_out}


def invented_states(definition: Definition, states: Sequence[State]) -> list[State]:
    """Three states that are nobody's: the question's own words, rounded quartiles and common categories."""
    columns, _ = _columns(states)
    question = definition.question("")
    pairs = zip(question.options, question.descriptions, strict=True)
    words = [question.instructions, *(about or name for name, about in pairs)]
    values: dict[str, list[Any]] = {}
    for name, kind in definition.kinds.items():
        cells = _named(name, columns)
        if kind == "number":
            numbers = [number for number in _numbers(cells) if number is not None]
            quartiles = quantiles(numbers) if len(numbers) >= _COMMON else [0]
            values[name] = [float(f"{value:.2g}") for value in quartiles]
        elif kind == "category":
            counts = Counter(filter(None, map(as_category, cells)))
            values[name] = [value for value, n in counts.most_common(3) if n >= _COMMON] or ["other"]
        else:
            values[name] = words
    return [{name: some[n % len(some)] for name, some in values.items()} for n in range(3)]


def _columns(states: Sequence[State]) -> tuple[Columns, Counter[str]]:
    """Each field's filled cells, under its first spelling, and by plain name how many states have it."""
    spellings: dict[str, str] = {}
    columns: Columns = {}
    present: Counter[str] = Counter()
    for state in states:
        for key, value in flatten(state).items():
            name = spellings.setdefault(plain(key), key)
            present[plain(key)] += 1
            columns.setdefault(name, []).extend(filter(None, [as_text(value)]))
        if len(columns) > MOST_FIELDS:
            raise MedrouteError(f"The training records have over {MOST_FIELDS:,} fields, which is the limit.")
    return columns, present


def _numbers(cells: list[str]) -> list[float | None]:
    """The cells that are not missing: each as its number, or None where it is none."""
    found: list[float | None] = []
    for cell in cells:
        try:
            found += [number] if (number := as_number(cell)) is not None else []
        except ValueError:
            found.append(None)
    return found


def _kind(cells: list[str]) -> Kind:
    numbers = _numbers(cells)
    if numbers and numbers.count(None) <= min(_SLIPS, len(numbers) // 10):
        return "number"
    words = fmean([max(len(cell.split()), 0 if cell.isascii() else len(cell) / 6) for cell in cells] or [0])
    varied = len(set(cells)) > len(cells) / 2
    return (
        "text"
        if (words >= 4 and varied) or (words >= 6 and len(set(cells)) > 1 and _are_sentences(cells))
        else "category"
    )


def _are_sentences(cells: list[str]) -> bool:
    """Repeated sentences are still text; a long name of a diagnosis is not."""
    return fmean(cell[-1] in ".?!" or len(cell) > 150 for cell in cells) > 0.5


def _mostly_numbers(cells: list[str]) -> bool:
    return sum(number is not None for number in _numbers(cells)) > len(cells) / 2


def _is_unique(cells: list[str]) -> bool:
    return len(set(cells)) > 0.9 * len(cells) and len(cells) >= 10


def _is_identifier(name: str, kind: Kind, cells: list[str]) -> bool:
    """By its name, or as whole numbers that never repeat and either count the rows or are long."""
    distinct = len(set(cells))
    few_codes = distinct <= 30 and max(map(len, cells)) <= 3  # as in admission_type_id
    if _PERSON.fullmatch(plain(name.rpartition(".")[2])) or (_ID.search(name) and not few_codes):
        return distinct > 2 and kind != "text"
    if (
        len(cells) < 20
        or distinct < len(cells)
        or not all(cell.isdecimal() and len(cell) < 99 for cell in cells)
    ):
        return False
    gaps = [b - a for a, b in pairwise(sorted(map(int, cells)))]
    return median(gaps) == 1 or min(map(len, cells)) >= 7
