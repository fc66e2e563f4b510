"""A checked `evidence_effect` state."""

from dataclasses import dataclass, replace

from medroute.articles.read import MAX_CHARACTERS
from medroute.errors import RecordError
from medroute.records.fields import take_fields, text_field
from medroute.records.question import Field, Question, State

QUESTION = Question(
    qid="evidence_effect",
    type="choice",
    instructions=(
        "Based only on this article, how did the outcome differ with the intervention compared with the "
        "comparator?"
    ),
    options=("significantly increased", "significantly decreased", "no significant difference"),
    descriptions=(
        "the outcome was significantly higher with the intervention than with the comparator",
        "the outcome was significantly lower with the intervention than with the comparator",
        "the article reports no significant difference in the outcome between the intervention and the "
        "comparator",
    ),
    fields=(
        Field("intervention", "the arm that is asked about", aliases=("treatment",)),
        Field("comparator", "the arm that it is compared with", aliases=("control", "comparison")),
        Field("outcome", "what was measured", aliases=("endpoint",)),
        Field(
            "article",
            "the trial report's text; in a table, its text or its file's name",
        ),
    ),
    example={
        "intervention": "aspirin",
        "comparator": "placebo",
        "outcome": "headache duration",
        "article": "Results\nHeadache duration was significantly shorter with aspirin than with placebo "
        "(2.1 vs 3.4 hours, p = 0.002).",
    },
    mirror=(1, 0, 2),
)


@dataclass(frozen=True)
class Prompt:
    """The fields are in the order that Fiorillo's readers were trained on."""

    intervention: str
    comparator: str
    outcome: str
    article: str

    def swapped(self) -> "Prompt":
        return replace(self, intervention=self.comparator, comparator=self.intervention)


def parse_prompt(state: State, notes: list[str], guards: bool = True) -> Prompt:
    fields = take_fields(state, QUESTION, notes)
    asked = [text_field(fields, name) for name in ("intervention", "comparator", "outcome")]
    article = text_field(fields, "article") if guards or fields["article"] else ""
    if guards and len(article) > MAX_CHARACTERS:
        raise RecordError(
            f"article has {len(article):,} characters, and the limit is {MAX_CHARACTERS:,}; give one report"
        )
    if asked[0].strip().casefold() == asked[1].strip().casefold():
        notes.append("intervention and comparator are the same text, so the direction means little")
    return Prompt(asked[0], asked[1], asked[2], article)
