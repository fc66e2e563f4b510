"""`medroute evaluate`: score answers against labelled records."""

from __future__ import annotations

import argparse
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING

from medroute.cli import options
from medroute.errors import MedrouteError
from medroute.extras import need

if TYPE_CHECKING:
    from medroute.records.record import Answer, Failure, Record
    from medroute.router.release import Release


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_record_options(parser)
    add = parser.add_argument_group("what to measure").add_argument
    add("--answers", metavar="FILE", help="JSONL answers, joined by id (default: the release answers now)")
    add(
        "--against",
        action="append",
        default=[],
        metavar="FILE",
        help="another system's JSONL answers, for paired differences and hand-off curves; may be repeated",
    )
    add("--prior", metavar="FILE", help="records whose label shares are the prior (default: those scored)")
    add("--max-error", type=options.share, metavar="RATE", help="score the review marks at this error rate")
    add("--coverage", type=options.share, metavar="RATE", help="score the answer sets at this coverage")
    add(
        "--reading-checks",
        action="store_true",
        help="answer again with no article, the title alone, the arms swapped and another trial's article",
    )
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print every figure as JSON in place of the tables")
    add("--report", type=Path, metavar="FILE.html", help="also write the tables and plots as one HTML file")
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from medroute.evaluation.assessment import Assessment
    from medroute.evaluation.terminal import as_text
    from medroute.records.read import read_records
    from medroute.records.record import Record
    from medroute.router.routes import BUILT_IN

    _check(args)
    release = options.open_release(args)
    questions = {qid: route.question for qid, route in BUILT_IN.items()} | release.questions
    prior = read_records(args.prior, questions, qid=args.qid) if args.prior else None
    assessment = Assessment(
        questions,
        release,
        _ask,
        release_named=args.release is not None,
        others=_others(args.against),
        prior_records=None if prior is None else [record for record in prior if isinstance(record, Record)],
        max_error=args.max_error,
        coverage=args.coverage,
        check_reading=args.reading_checks,
    )
    answers = _answers(args.answers) if args.answers else None
    result = assessment.run(list(options.open_records(args, questions)), answers)
    if args.report:
        from medroute.evaluation.report import as_html

        source = "standard input" if args.records == "-" else Path(args.records).name
        _write(args.report, as_html(result, source))
    print(json.dumps(result, indent=1, allow_nan=False) if args.json else as_text(result))
    parts = result["questions"].values()
    unanswered = any(other["unanswered"] for part in parts for other in part.get("against", {}).values())
    return 1 if unanswered or any(part["problems"] for part in (result, *parts)) else 0


def _check(args: argparse.Namespace) -> None:
    """Find these mistakes before hours of answering."""
    inputs = [args.records, args.answers, args.prior, *args.against]
    if inputs.count("-") > 1:
        raise MedrouteError("Only one file can come from standard input. Name the records with --records.")
    if args.report is None:
        return
    need("matplotlib", "evaluate")
    if args.report.suffix.lower() not in (".html", ".htm") or args.report.is_dir():
        raise MedrouteError(f"--report {args.report} must name an HTML file, such as report.html.")
    if not os.access(args.report.parent, os.W_OK):
        raise MedrouteError(f"Cannot write {args.report}: its folder is missing or read-only.")
    if any(name and Path(name).resolve() == args.report.resolve() for name in inputs):
        raise MedrouteError(f"The report would overwrite the input, {args.report}. Choose another --report.")


def _answers(name: str) -> list[Answer | Failure]:
    from medroute.records.jsonl import read_answers
    from medroute.records.write import SUFFIXES

    if Path(name).suffix.lower() in SUFFIXES:
        raise MedrouteError(
            f"{name} is not JSON Lines. Give the answers of `medroute predict --out answers.jsonl`, "
            "or leave out --answers to have the release answer now."
        )
    return list(read_answers(name))


def _others(paths: list[str]) -> dict[str, list[Answer | Failure]]:
    """Each system goes by its file's name, unless two have the same."""
    names = [Path(path).stem for path in paths]
    distinct = len({*names, "answers", "prior"}) == len(names) + 2
    return {name if distinct else path: _answers(path) for name, path in zip(names, paths, strict=True)}


def _ask(release: Release, records: list[Record]) -> list[Answer | Failure]:
    """A release's answers, with a progress bar on a terminal."""
    from tqdm import tqdm

    release.load_trees({record.qid for record in records})
    pairs = tqdm(release.stream(records), total=len(records), unit=" records", leave=False, disable=None)
    return [answer for _, answer in pairs]


def _write(path: Path, text: str) -> None:
    """An earlier report survives a failed write."""
    draft = path.with_name(f"{path.name}.draft")
    try:
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
