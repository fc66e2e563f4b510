"""Which question goes to which package. Nothing here loads a model."""

from importlib import import_module
from pathlib import Path

from medroute.specialist import Route

BUILT_IN: dict[str, Route] = {
    qid: import_module(f"medroute.{qid}.route").ROUTE
    for qid in ("evidence_effect", "pubmedqa_answer", "readmit_window")
    if (Path(__file__).parents[1] / qid / "route.py").exists()
}


def routes(release_folder: Path) -> dict[str, Route]:
    """The built-in questions, and those that the release defines, by qid, which is also the folder's name."""
    found = dict(BUILT_IN)
    for definition in sorted(release_folder.glob("*/question.json")):
        from medroute.own_questions.route import load_route

        found[definition.parent.name] = load_route(definition.parent)
    return found
