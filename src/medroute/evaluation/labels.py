"""A record's label as an option's index, and the article that it shares with other records."""

import hashlib
import json
import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

from medroute.errors import MedrouteError, RecordError
from medroute.records.question import Question
from medroute.records.record import Failure, Record

_TRUTH = ({"false", "no"}, {"true", "yes"})
_ARTICLE_KEYS = ("pmcid", "article")


def label_index(label: Any, question: Question) -> int:
    """The option that a label names, by name, index from 0 or description. Raises RecordError otherwise."""
    text = _plain(label)
    if not text:
        raise RecordError(f"it has no label; {_expected(question)}")
    names = [_plain(option) for option in question.options]
    if isinstance(label, str) and label in question.options:
        return question.options.index(label)
    numbered = _numbered_apart(names)
    if numbered and _is_number(label):
        raise RecordError(
            f"label {text} is ambiguous: the options are numbers too, so it may be a name or an index; "
            f"write the name as text, one of {_listed(question)}"
        )
    if names.count(text) == 1:
        return names.index(text)
    if text.isdecimal() and len(text) < 10 and int(text) < len(names) and not numbered:
        return int(text)
    descriptions = [_plain(description) for description in question.descriptions]
    if descriptions.count(text) == 1 and not text.isdecimal():  # "mild", for a level named "0"
        return descriptions.index(text)
    for words in _TRUTH:  # true for "yes", and the like
        if text in words and len(same := [name for name in names if name in words]) == 1:
            return names.index(same[0])
    raise RecordError(f"label is {json.dumps(label, default=str)[:80]}; {_expected(question)}")


def with_label_indices(
    records: Iterable[Record], question: Question
) -> tuple[list[Record], list[int], list[Failure]]:
    """The records that have a usable label, their labels as indices, and a failure for each of the others."""
    good, labels, failures, written = [], [], [], set()
    for record in records:
        written.add(_plain(record.label))
        try:
            labels.append(label_index(record.label, question))
            good.append(record)
        except RecordError as error:
            failures.append(record.fail(str(error)))
    _check_numbering(written, question)
    return good, labels, failures


def _check_numbering(written: set[str], question: Question) -> None:
    """Refuse labels that count from 1 or -1: most would pass as indices, and name the wrong option."""
    names = [_plain(option) for option in question.options]
    count = len(names)
    for stray, unused, first in (("-1", str(count - 1), "-1"), (str(count), "0", "1")):
        if stray in written and stray not in names and unused not in written and not _numbered_apart(names):
            raise MedrouteError(
                f"the labels of {question.qid} seem to count from {first}: "
                f"one is {stray} and none is {unused}; {_expected(question)}."
            )


def article_group(record: Record) -> str | None:
    """What names the record's article: `group.pmcid`, `group.article`, or else a hash of its text."""
    for key in _ARTICLE_KEYS:
        if name := _value(record.group, key):
            return name
    article = _value(record.state, "article")
    return hashlib.sha256(article.encode(errors="replace")).hexdigest() if article else None


def subgroups(record: Record) -> dict[str, str]:
    """The record's `group` without the keys that name its article."""
    group = record.group or {}
    return {
        key: _text(value) or "unknown" for key, value in group.items() if _plain(key) not in _ARTICLE_KEYS
    }


def _value(mapping: Any, name: str) -> str:
    return next((_text(value) for key, value in (mapping or {}).items() if _plain(key) == name), "")


def _text(value: Any) -> str:
    """A cell as text. A spreadsheet's 2.0 is 2, and its NaN is empty."""
    if value is None or value != value:
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _plain(value: Any) -> str:
    text = " ".join(_text(value).replace("_", " ").casefold().split())
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text)


def _is_number(label: Any) -> bool:
    return isinstance(label, Real) and not isinstance(label, bool)


def _numbered_apart(names: list[str]) -> bool:
    """Whether an option's name is another option's index, as on a scale from 1 to 5."""
    return any(str(index) in names and names[index] != str(index) for index in range(len(names)))


def _listed(question: Question) -> str:
    return ", ".join(f'"{option}"' for option in question.options)


def _expected(question: Question) -> str:
    names = f"expected one of {_listed(question)}"
    if _numbered_apart([_plain(option) for option in question.options]):
        return names
    return f"{names}, or its index from 0 to {len(question.options) - 1}"
