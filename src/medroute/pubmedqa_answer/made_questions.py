"""Yes-or-no questions made by rule from open trial reports, since only 500 expert items can be learned from.

One kind rewords a comparison that doctors labelled. The other turns an abstract's conclusion into a
question, whose answer is no when the conclusion was a denial. Neither is checked by a person.
"""

import random
import re
from collections.abc import Sequence

from medroute.articles.sections import sections
from medroute.records.question import State

YES, NO = 0, 1
UP, DOWN, SAME = 0, 1, 2

# A wording, and the trial results that make its answer yes. {i}: intervention, {c}: comparator, {o}: outcome.
_WORDINGS = [
    ("Does {i} affect {o}?", (UP, DOWN)),
    ("Does {i} influence {o} compared with {c}?", (UP, DOWN)),
    ("Is {i} associated with {o}?", (UP, DOWN)),
    ("{i} versus {c}: is there a difference in {o}?", (UP, DOWN)),
    ("{o}: does {i} matter?", (UP, DOWN)),
    ("Does {o} depend on {i}?", (UP, DOWN)),
    ("Is {i} necessary for {o}?", (UP, DOWN)),
    ("Does {i} increase {o}?", (UP,)),
    ("Is {o} higher with {i} than with {c}?", (UP,)),
    ("Is {i} a risk factor for greater {o}?", (UP,)),
    ("Does {i} reduce {o}?", (DOWN,)),
    ("Can {i} lower {o} compared with {c}?", (DOWN,)),
    ("Is {o} the same with {i} and {c}?", (SAME,)),
    ("Is {i} comparable to {c} in {o}?", (SAME,)),
]
_VERBS = (
    "improve reduce increase decrease enhance prevent affect influence alter change lower produce provide "
    "induce attenuate promote result lead appear seem offer show differ accelerate shorten cause"
)
_FORMS = {form: verb for verb in _VERBS.split() for form in (verb + "s", verb.removesuffix("e") + "ed")}
_LEAD_IN = re.compile(
    r"^.{0,70}?\b(?:suggest|show|indicat|demonstrat|found|conclud|reveal)\w* that |^In [^,]{0,60}, "
)
_CLAIM = re.compile(
    r"(?P<subject>[^,;]{3,160}?),? (?:"
    r"(?P<helper>is|are|was|were|can|may|could|did|does|do|had|has)(?P<denial> not| no)?"
    rf"|(?:significantly )?(?P<verb>{'|'.join(_FORMS)})"
    r") (?P<rest>.{8,}?)(?:[,;] .*| but .*| and (?:is|was|may|can|should) .*)?\.?"
)
_HELPERS = {"was": "Is", "were": "Are", "may": "Can", "could": "Can", "did": "Does"}


def abstract_of(article: str) -> tuple[list[dict[str, str]], str]:
    """A structured abstract's sections before its conclusion, and the conclusion."""
    contexts: list[dict[str, str]] = []
    for section in sections(article):
        if section.kind == "abstract":
            text = " ".join(article[section.start : section.end].split())
            if re.search("CONCLUSION|INTERPRETATION|DISCUSSION", section.name):
                return contexts, text
            contexts.append({"section": section.name.removeprefix("ABSTRACT."), "text": text})
    return [], ""


def from_comparison(
    contexts: Sequence[dict[str, str]], trial: Sequence[str], result: int, evidence: str, rng: random.Random
) -> tuple[State, int]:
    """`trial` is intervention, comparator and outcome. Evidence that the abstract lacks joins its results."""
    intervention, comparator, outcome = (text.strip()[:160] for text in trial)
    answer = rng.choice((YES, NO))
    wordings = [wording for wording, results in _WORDINGS if (result in results) == (answer == YES)]
    if result == SAME and rng.random() < 0.5:  # as in real questions, no difference mostly means no
        answer, wordings = NO, [wording for wording, results in _WORDINGS if SAME not in results]
    elif result != SAME and rng.random() < 0.5:
        answer, wordings = YES, [wording for wording, results in _WORDINGS if result in results]
    question = rng.choice(wordings).format(i=intervention, c=comparator, o=outcome)
    if not any(evidence[:60] in context["text"] for context in contexts):
        sentences = contexts[-1]["text"].split(". ")
        sentences.insert(rng.randrange(len(sentences)), evidence.rstrip("."))
        contexts = [*contexts[:-1], {**contexts[-1], "text": ". ".join(sentences)}]
    return {"question": question[0].upper() + question[1:], "contexts": contexts}, answer


def from_conclusion(conclusion: str) -> tuple[str, int] | None:
    """The first sentence as a question, with its answer, if it is a simple enough claim."""
    claim = _CLAIM.fullmatch(_LEAD_IN.sub("", re.split(r"(?<=\.) (?=[A-Z])", conclusion)[0]))
    if not claim or re.search(
        r"(?i)\b(?:no|not|neither|study|trial|results|we|although)\b", claim["subject"]
    ):
        return None
    subject = claim["subject"]
    subject = subject[0].lower() + subject[1:] if subject[1].islower() else subject
    rest = re.sub(r"\b(?:statistically |significantly |significant |any |a |an )", "", claim["rest"])
    if re.search(r"\b(?:no|not)\b", rest):
        return None
    helper = claim["helper"]
    if helper is None or helper in ("had", "has"):
        question = f"Does {subject} {_FORMS.get(claim['verb'], 'have')} {rest}?"
    else:
        question = f"{_HELPERS.get(helper, helper.title())} {subject} {rest}?"
    return question, NO if claim["denial"] else YES
