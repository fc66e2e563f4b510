"""Which question goes to which package. Nothing here loads a model."""

from pathlib import Path

from medroute.evidence_effect.route import ROUTE as EVIDENCE_EFFECT
from medroute.pubmedqa_answer.route import ROUTE as PUBMEDQA_ANSWER
from medroute.readmit_window.route import ROUTE as READMIT_WINDOW
from medroute.specialist import Route

BUILT_IN: dict[str, Route] = {
    route.question.qid: route for route in (EVIDENCE_EFFECT, PUBMEDQA_ANSWER, READMIT_WINDOW)
}


def routes(release_folder: Path) -> dict[str, Route]:
    """The built-in questions, and those that the release defines, by qid, which is also the folder's name."""
    found = dict(BUILT_IN)
    for definition in sorted(release_folder.glob("*/question.json")):
        from medroute.own_questions.route import load_route

        found[definition.parent.name] = load_route(definition.parent)
    return found
