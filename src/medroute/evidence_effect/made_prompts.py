"""More prompts from a training article: its own arms, with the other outcomes that it reports.

They have no label until a teacher reads them, and some are nonsense. That does no harm: the student
learns what the teacher makes of them.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import Ranker
from medroute.evidence_effect.words import stems

_NAME = r"(?:the |an? )?([A-Za-z][\w/%' -]{2,70}?)"
_ENDS = r"(?= ?[(\[,.;:]| (?:between|among|than|compared|was|were|and|or|when|by|with|from|in|versus|vs)\b)"
_OUTCOMES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?:^|, |that |while |whereas |but ){_NAME}(?: \([^()]*\))?(?: (?:in|of|for) the [\w -]+ groups?)?"
        r" (?:was|were|did not|significantly|increased|decreased|improved|differed|remained|occurred)\b",
        r"\b(?:difference|effect|reduction|increase|decrease|improvement|change)s?"
        rf"(?: (?:was|were|between)[\w -]{{0,50}}?)?"
        rf" (?:in terms of|in|on|regarding|with respect to) {_NAME}{_ENDS}",
        rf"\b(?:higher|lower|greater|fewer|less|more|reduced|increased|decreased|shorter|longer|improved) "
        rf"{_NAME}{_ENDS}",
        rf"(?:\), |\),? and ){_NAME} \([^()]*\d",
    )
]
_ROW = re.compile(r"^([A-Z][A-Za-z/' -]{2,60}?)(?:[,(][^\d]{0,25})?\s*-?\d")
_NOT_AN_OUTCOME = re.compile(
    r"\b(?:groups?|arms?|there|th[ie]se?|it|they|we|which|who|both|no|not|all|than|significant\w*|table|fig\w*"
    r"|differences?|results?|analys[ie]s|study|was|were|had|compared|between|statistically|baseline)\b"
    r"|^(?:in|at|on|for|of|by|from|with|to|and|after|during|when|patients|subjects|participants|the)\b",
    re.IGNORECASE,
)


def made_prompts(
    ranker: Ranker, index: Index, prompts: Sequence[Prompt], most: int, rng: random.Random
) -> list[Prompt]:
    """Up to `most` new prompts about the article of `prompts`, from its likeliest findings."""
    findings = ranker.findings(index)
    arms = [set(stems(f"{prompt.intervention} {prompt.comparator}")) for prompt in prompts]
    seen = {frozenset(stems(prompt.outcome)) for prompt in prompts}
    made: list[Prompt] = []
    for row in sorted(range(len(findings)), key=lambda row: -findings[row]):
        sentence = index.sentences[row]
        if len(made) >= most or findings[row] < -4:
            break
        if sentence.section.kind not in ("results", "abstract"):
            continue
        text = " ".join(sentence.text.split())
        patterns = _OUTCOMES if sentence.header is None else [_ROW]
        for outcome in (name for pattern in patterns for name in pattern.findall(text)):
            terms = frozenset(stems(outcome))
            if terms in seen or _NOT_AN_OUTCOME.search(outcome) or any(terms <= arm for arm in arms):
                continue
            seen.add(terms)
            named = [
                len(arm.intersection(index.stems[row])) / (len(arm) + 1) + rng.random() / 4 for arm in arms
            ]
            made.append(replace(prompts[named.index(max(named))], outcome=outcome))
    return made[:most]
