"""`medroute predict`: answer a file of records."""

from __future__ import annotations

import argparse
import gc
from collections.abc import Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from medroute.cli import options
from medroute.errors import MedrouteError

if TYPE_CHECKING:
    from medroute.records.question import Question
    from medroute.runs.job import Job


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_record_options(parser)
    group = parser.add_argument_group("answers")
    group.add_argument(
        "--out",
        default="-",
        metavar="FILE",
        help=".jsonl, .csv, .tsv, .xlsx or .html (default: standard output)",
    )
    group.add_argument(
        "--max-error",
        type=options.share,
        metavar="RATE",
        help="add needs_review, so that unmarked answers are wrong at most this often (such as 0.1)",
    )
    group.add_argument(
        "--coverage",
        type=options.share,
        metavar="RATE",
        help="add answer_set, which holds the right option this often (such as 0.9)",
    )
    group.add_argument(
        "--explain", action="store_true", help="add each tree answer's main contributing fields"
    )
    options.add_model_options(parser)
    group = parser.add_argument_group("scale")
    group.add_argument(
        "--hand-off", metavar="RELEASE", help="a stronger release for the least confident answers"
    )
    group.add_argument("--hand-off-base", metavar="BASE", help="--base, for that release")
    group.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="HOST:PORT",
        help="run on Ray: on this machine, or send the records to the cluster at this address",
    )
    group.add_argument(
        "--workers",
        type=options.positive,
        metavar="N",
        help="Ray workers (default: one a GPU, or one a machine)",
    )


def run(args: argparse.Namespace) -> int:
    from medroute.runs import run as runs
    from medroute.runs.job import OpenJob
    from medroute.runs.output import Output
    from medroute.runs.progress import Progress

    job = _job(args)
    opened = OpenJob(job)
    output = Output(args.out, opened.release.questions)
    output.protect(_inputs(args, opened.release.questions))
    records = options.open_records(args, opened.release.questions)
    engine = partial(runs.answer_here, job=opened, source=Path(args.records))
    if args.ray is not None:
        from medroute.runs.cluster import answer_on_ray

        engine = partial(
            answer_on_ray, job=job, identity=opened.identity, address=args.ray, workers=args.workers
        )
    gc.set_threshold(200_000)  # records hold no cycles, and by default a search for some starts every 700
    with closing(Progress(Path(args.records))) as progress:
        runs.run(records, opened, engine, output, progress)
    progress.say(progress.summary())
    return 1 if progress.failed else 0


def _inputs(args: argparse.Namespace, questions: Mapping[str, Question]) -> Iterator[str | Path]:
    from medroute.records.read import article_files

    yield args.records
    yield from article_files(args.records, questions, qid=args.qid, question=args.question)


def _job(args: argparse.Namespace) -> Job:
    from medroute.runs.job import Job
    from medroute.specialist import Settings

    if args.workers and args.ray is None:
        raise MedrouteError("--workers counts Ray workers; add --ray, or use --threads.")
    if args.hand_off_base and not args.hand_off:
        raise MedrouteError(
            "--hand-off-base is the base of the release that --hand-off names; add that flag."
        )
    settings = Settings(
        _anywhere(args.base), args.device, args.threads, args.precision, args.explain, own_process=True
    )
    stronger = _anywhere(args.hand_off), _anywhere(args.hand_off_base)
    return Job(_anywhere(args.release), settings, args.max_error, args.coverage, *stronger)


def _anywhere(name: str | None) -> str | None:
    """A folder by its full path, which means the same from any working directory. A Hub name as it is."""
    return str(Path(name).resolve()) if name and Path(name).exists() else name
