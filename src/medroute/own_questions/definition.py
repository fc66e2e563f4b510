"""`question.json`: a question in Laya's form, and in a release also its fields and its kind of model."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from medroute.errors import MedrouteError
from medroute.records.fields import plain
from medroute.records.question import Field, Question, QuestionType
from medroute.release.stored import read_json, write_json

FILE = "question.json"
MOST_OPTIONS = 100
Kind = Literal["text", "number", "category"]
_EXAMPLE = (
    '{"type": "choice", "instructions": "Which design?", "criteria": {"trial": "...", "cohort": "..."}}'
)


class Checkpoint(Struct, omit_defaults=True):
    """Where a Laya checkpoint is: a folder in the question's own, or a Hub repository at a commit."""

    folder: str = ""
    hub: str = ""
    sha256: dict[str, str] = {}  # of a Hub checkpoint's files, which the manifest cannot list


class Definition(Struct, omit_defaults=True):
    type: QuestionType
    instructions: str
    criteria: dict[str, Any] | list[Any] | None = None
    labels: dict[str, str] | None = None  # Laya's own words for false and true
    fields: dict[str, Kind | None] | list[str] = []  # a kind that the user leaves out is read from the data
    example: dict[str, Any] = {}
    # `medroute train` adds the rest.
    model: Literal["reader", "trees", "laya"] | None = None
    optional: list[str] = []  # the fields that some training records lacked
    prompt: str = ""  # what a cloze reader reads between the state and the mask
    checkpoint: Checkpoint | None = None

    @property
    def kinds(self) -> dict[str, Kind | None]:
        return self.fields if isinstance(self.fields, dict) else dict.fromkeys(self.fields)

    def question(self, qid: str) -> Question:
        options, descriptions = zip(*self._options(), strict=True)
        fields = tuple(
            Field(name, kind or "", name not in self.optional) for name, kind in self.kinds.items()
        )
        return Question(qid, self.type, self.instructions, options, descriptions, fields, self.example)

    def _options(self) -> list[tuple[str, str]]:
        """Each option's name and description, named as Laya names them."""
        criteria = self.criteria or {}
        if isinstance(criteria, list):
            named = enumerate(criteria) if self.type == "score" else ((name, None) for name in criteria)
            return [(str(name), _text(about)) for name, about in named]
        if self.type == "noul":
            given = {name.lower(): about for name, about in criteria.items()}
            return [(name, _text(given.get(name))) for name in ("false", "true")]
        return [(name, _text(about)) for name, about in criteria.items()]

    def problem(self) -> str:
        """What is wrong with the question; empty when nothing is."""
        names = [" ".join(name.replace("_", " ").casefold().split()) for name, _ in self._options()]
        if not self.instructions.strip():
            return '"instructions" is empty; write the question there'
        if self.type == "noul" and not {str(key).lower() for key in self.criteria or ()} <= {"true", "false"}:
            return 'the "criteria" of a noul question may describe only "true" and "false"'
        if self.type == "noul" and isinstance(self.criteria, list) and self.criteria:
            return 'the "criteria" of a noul question are an object: {"true": "...", "false": "..."}'
        if not 2 <= len(names) <= MOST_OPTIONS:
            return f'"criteria" must hold from 2 to {MOST_OPTIONS} options, not {len(names)}'
        if len(set(names)) < len(names) or "" in names:
            return 'each option in "criteria" needs a name of its own'
        if len({plain(name) for name in self.kinds} - {""}) < len(self.kinds):
            return 'each of the "fields" needs a name of its own'
        return ""


def _text(description: Any) -> str:
    if description is None or isinstance(description, str):
        return description or ""
    return msgspec.json.format(msgspec.json.encode(description), indent=0).decode()


def read_users_definition(path: Path, qid: str) -> Definition:
    """A question as its author wrote it: alone, or under its qid among others, as Laya takes them."""
    try:
        content = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
        if "type" not in content and isinstance(content.get(qid), dict):
            content = content[qid]
        definition = msgspec.convert(content, Definition)
    except ValueError as error:
        raise MedrouteError(
            f"{path} is not a question ({error}). It needs a type (choice, score or noul), "
            f"instructions and criteria, as in {_EXAMPLE}"
        ) from error
    if unknown := sorted(content.keys() - {"format", *Definition.__struct_fields__}):
        raise MedrouteError(
            f'{path}: "{unknown[0]}" is not a key of a question; '
            "the keys are type, instructions, criteria, fields and example."
        )
    return _checked(definition, path)


def read_definition(question_folder: Path) -> Definition:
    path = question_folder / FILE
    definition = read_json(path, Definition)
    if definition is None or definition.model is None:
        raise MedrouteError(
            f"{path} has no trained model beside it. Move it out of the release, and give it to "
            "`medroute train` as --question."
        )
    return _checked(definition, path)


def write_definition(question_folder: Path, definition: Definition) -> None:
    write_json(question_folder / FILE, definition)


def _checked(definition: Definition, path: Path) -> Definition:
    if problem := definition.problem():
        raise MedrouteError(f"{path}: {problem}.")
    return definition
