"""The route of a question that a release defines. Nothing here loads a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from medroute.errors import RecordError
from medroute.own_questions.definition import Definition, read_definition
from medroute.own_questions.state import as_table, as_text, parse_row, parse_text
from medroute.records.fields import take_fields
from medroute.records.question import Question, State
from medroute.specialist import Parsed, Route, Settings, Specialist, parse_each


def load_route(folder: Path) -> Route:
    return make_route(folder.name, read_definition(folder))


def make_route(qid: str, definition: Definition) -> Route:
    question = definition.question(qid)
    parse, load = partial(_parse, definition, question), partial(_load, definition, question)
    return Route(question, parse, load, "trees" if definition.model == "trees" else "torch")


def _parse(definition: Definition, question: Question, states: Sequence[State], _: Settings) -> Parsed[Any]:
    if definition.model == "laya":
        return parse_each(partial(_laya_state, question), states)
    if definition.model == "reader":
        return parse_each(partial(parse_text, question, definition.kinds), states)
    rows = parse_each(partial(parse_row, question, definition.kinds), states)
    return Parsed(as_table(definition.kinds, rows.values), rows.errors, rows.notes)


def _laya_state(question: Question, state: State, notes: list[str]) -> State:
    """Unchanged, so that laya itself would read the same; only `fields`, if the question lists any."""
    taken = take_fields(state, question, notes) if question.fields else dict(state)
    if not as_text(taken).strip():
        raise RecordError("the state is empty; fill it in")
    return taken


def _load(definition: Definition, question: Question, folder: Path, settings: Settings) -> Specialist:
    if definition.model == "laya":
        from medroute.own_questions.checkpoint import LayaSpecialist

        return LayaSpecialist(folder, definition, settings)
    if definition.model == "reader":
        from medroute.own_questions.reading import TextSpecialist

        return TextSpecialist(folder, question, definition.prompt, settings)
    from medroute.trees.pool import TreePool

    return TreePool(folder, question.options, settings)
