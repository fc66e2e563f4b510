"""`medroute questions`: show each question's fields, options and an example record."""

from __future__ import annotations

import argparse
import json
import textwrap
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import medroute
from medroute.errors import MedrouteError

if TYPE_CHECKING:
    from medroute.records.question import Field, Question
    from medroute.specialist import Route


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("qid", nargs="?", metavar="QID", help="one question (default: all of them)")
    parser.add_argument("--examples", action="store_true", help="print only the example records, as JSONL")
    add_release_option(parser)


def add_release_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--release", help="use this release's questions (default: the built-in ones)")


def release_routes(release: str | None) -> dict[str, Route]:
    """A release's questions with their parsers. No model is loaded."""
    from medroute.router.routes import BUILT_IN

    return medroute.load(release).routes if release else BUILT_IN


def run(args: argparse.Namespace) -> int:
    from medroute.router.batches import unknown

    routes = release_routes(args.release)
    if args.qid and args.qid not in routes:
        raise MedrouteError(unknown(args.qid, routes))
    questions = [route.question for qid, route in routes.items() if args.qid in (None, qid)]
    if args.examples:
        print(*map(_example, questions), sep="\n")
    else:
        print(*("\n".join(_describe(question)) for question in questions), sep="\n\n")
    return 0


def _describe(question: Question) -> Iterator[str]:
    yield f"{question.qid} ({question.type})"
    yield f"  {question.instructions}"
    yield "\n  Options:"
    yield from _aligned(zip(question.options, question.descriptions, strict=True))
    for title, required in (("Required", True), ("Optional", False)):
        if fields := [field for field in question.fields if field.required is required]:
            yield f"\n  {title} fields:"
            yield from _aligned((field.name, _about(field)) for field in fields)
    yield "\n  Example record:"
    yield f"    {_example(question)}"


def _about(field: Field) -> str:
    return f"{field.about} (also named {', '.join(field.aliases)})".strip() if field.aliases else field.about


def _aligned(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    pairs = list(rows)
    width = min(max(len(name) for name, _ in pairs), 30)
    for name, text in pairs:
        lines = textwrap.wrap(text, 100 - width) or [""]
        yield f"    {name:<{width}}  " + f"\n{' ' * (width + 6)}".join(lines)


def _example(question: Question) -> str:
    state = dict(question.example) or {field.name: "..." for field in question.fields}
    return json.dumps({"id": f"{question.qid}-1", "qid": question.qid, "state": state}, ensure_ascii=False)
