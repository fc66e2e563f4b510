"""A checked `pubmedqa_answer` state: a question, and an abstract's parts without its conclusion."""

from collections.abc import Mapping
from typing import Any

from medroute.errors import RecordError
from medroute.pubmedqa_answer.abstract import Context, labelled_parts, without_conclusion
from medroute.records.fields import plain, take_fields, text_field
from medroute.records.question import Field, Question, State

QUESTION = Question(
    qid="pubmedqa_answer",
    type="choice",
    instructions="Based only on this abstract, what is the answer to the research question?",
    options=("yes", "no", "maybe"),
    descriptions=(
        "the reported results support yes",
        "the reported results support no",
        "the reported results are inconclusive",
    ),
    fields=(
        Field("question", "a research question that yes or no can answer", aliases=("research question",)),
        Field(
            "contexts",
            "the abstract: one text, a list of texts, or a list of {section, text}",
            aliases=("abstract", "abstract note", "context"),
        ),
    ),
    example={
        "question": "Does aspirin shorten tension headaches?",
        "contexts": [
            {"section": "METHODS", "text": "We randomised 240 adults to aspirin or placebo."},
            {
                "section": "RESULTS",
                "text": "Headaches were shorter with aspirin (2.1 vs 3.4 hours, p = 0.002).",
            },
        ],
    },
)
MAX_CHARACTERS = 100_000  # a long abstract has 5,000
_SHAPE = 'expected text, a list of texts, or a list of {"section": ..., "text": ...}'
_NO_ABSTRACT = ("", "noabstract", "noabstractavailable", "na", "nan", "none", "null")


def parse_state(state: State, notes: list[str]) -> dict[str, Any]:
    """The state in the published form. One that is already in that form comes back the same."""
    fields = take_fields(state, QUESTION, notes)
    question = text_field(fields, "question")
    value = fields["contexts"]
    items = value if isinstance(value, list | tuple) else [value]
    if len(question) + sum(len(str(item)) for item in items) > MAX_CHARACTERS:
        raise RecordError(
            f"the question and abstract are over {MAX_CHARACTERS:,} characters; give one abstract"
        )
    parts = [part for item in items for part in _parts(item)]
    if all(plain(part["text"][:40]) in _NO_ABSTRACT and len(part["text"]) < 40 for part in parts):
        raise RecordError("the abstract (contexts) is empty; fill it in")
    raw = not all(isinstance(item, Mapping) and _section(item) for item in items)
    contexts = without_conclusion(parts, notes, raw=raw)
    if not contexts:
        raise RecordError("the abstract has only a conclusion, which is never read; give the whole abstract")
    return {"question": question, "contexts": contexts}


def _parts(item: object) -> list[Context]:
    if item is None or item != item:  # a DataFrame's empty cell is NaN
        return []
    if isinstance(item, str):
        return labelled_parts(item)
    text = _value(item, "text") if isinstance(item, Mapping) else None
    if not isinstance(item, Mapping) or not isinstance(text, str):
        raise RecordError(f"contexts holds {str(item)[:60]}; {_SHAPE}")
    if not (section := _section(item)):
        return labelled_parts(text)
    return [{"section": section, "text": text}] if text.strip() else []


def _section(item: Mapping[Any, Any]) -> str:
    section = _value(item, "section") or _value(item, "label") or ""
    if not isinstance(section, str):
        raise RecordError(f'a context\'s section is {str(section)[:60]}; expected a name, such as "RESULTS"')
    return section if section.strip() else ""


def _value(item: Mapping[Any, Any], name: str) -> object:
    return next((value for key, value in item.items() if key == name or plain(key) == name), None)
