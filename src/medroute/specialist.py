"""What the router asks of a question's package: a parser and a specialist.

The parser needs no model and no heavy import, so that a file can be checked without loading one.
Both work on whole batches, and a bad state fails alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from medroute.errors import MedrouteError, RecordError
from medroute.records.question import Question, State
from medroute.records.record import Quote

T = TypeVar("T")
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Settings:
    """How to run a release's models."""

    base: str | None = None  # a folder or Hub name to use for the readers' base
    device: str = "auto"
    threads: int | None = None
    precision: str = "auto"  # or "float32", "bfloat16"
    explain: bool = False  # add each tree answer's main contributing fields
    guards: bool = True  # only the reading checks turn this off, to see what a reader does with no article
    own_process: bool = False  # no user's program shares this process, so imports may take short cuts

    def __post_init__(self) -> None:
        if self.precision not in ("auto", "float32", "bfloat16"):
            raise MedrouteError(f"precision is {self.precision!r}; expected auto, float32 or bfloat16.")
        if self.threads is not None and self.threads < 1:
            raise MedrouteError(f"threads is {self.threads}; expected a whole number from 1 up.")


@dataclass
class Parsed(Generic[T]):
    """A checked batch. `values` holds the good states alone, in order; the dicts are keyed by batch row."""

    values: T
    errors: dict[int, str] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)


@dataclass
class Scores:
    """A specialist's results before calibration. The dicts are keyed by batch row."""

    logits: Floats  # (rows, options): log-probabilities up to a constant; zeros in a failed row
    passes: list[int]
    errors: dict[int, str] = field(default_factory=dict)
    notes: dict[int, list[str]] = field(default_factory=dict)
    evidence: dict[int, list[Quote]] = field(default_factory=dict)
    contributions: dict[int, list[dict[str, Any]]] = field(default_factory=dict)


class Specialist(Protocol):
    """Answers one question from one folder of a release."""

    system: str

    def score(self, values: Any) -> Scores:
        """Score the `values` of its question's `Parsed`, a row a good state."""


@dataclass(frozen=True)
class Route:
    """A question and the way to answer it. Each question's package has one."""

    question: Question
    parse: Callable[[Sequence[State], Settings], Parsed[Any]]
    load: Callable[[Path, Settings], Specialist]  # from the question's folder; does the heavy imports
    runtime: str  # "torch" or "trees": the two cannot always share a process


def parse_each(parse: Callable[[State, list[str]], T], states: Sequence[State]) -> Parsed[list[T]]:
    """Run a one-state parser over a batch. It raises RecordError, and adds notes to its second argument."""
    parsed: Parsed[list[T]] = Parsed([])
    for row, state in enumerate(states):
        notes: list[str] = []
        try:
            parsed.values.append(parse(state, notes))
        except RecordError as error:
            parsed.errors[row] = str(error)
        if notes:
            parsed.notes[row] = notes
    return parsed
