"""What a question is: its type, its options and the fields of its state."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

State = Mapping[str, Any]
QuestionType = Literal["choice", "score", "noul"]


@dataclass(frozen=True)
class Field:
    """One key of a state."""

    name: str
    about: str = ""
    required: bool = True
    aliases: tuple[str, ...] = ()  # other column names that mean this field


@dataclass(frozen=True)
class Question:
    """A typed question. `instructions` and `descriptions` are model input, exact to the letter."""

    qid: str
    type: QuestionType
    instructions: str
    options: tuple[str, ...]
    descriptions: tuple[str, ...]  # one an option
    fields: tuple[Field, ...]  # in the order that the model was trained on
    example: State = field(default_factory=dict)
    mirror: tuple[int, ...] | None = None  # what each option becomes when the arms are exchanged
