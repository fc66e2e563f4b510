"""Train a specialist for a built-in question or your own."""

from __future__ import annotations

import argparse
import re
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from medroute.cli.options import positive
from medroute.errors import MedrouteError

if TYPE_CHECKING:
    from medroute.records.question import Question
    from medroute.training import TrainingJob


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("qid", metavar="QID", help="a built-in question, or a name for your own")
    add("--question", type=Path, metavar="FILE", help="your own question: type, instructions and criteria")
    add("--train", type=Path, metavar="FILE", help="labelled records to learn from")
    add("--validation", type=Path, metavar="FILE", help="other labelled records, to calibrate on")
    add("--out", type=Path, required=True, metavar="DIR", help="the release to make, or to put the model in")
    add(
        "--add-to",
        nargs="?",
        const="",
        metavar="RELEASE",
        help="start --out as a copy of this release (with no value: of the embedded one)",
    )
    add(
        "--laya",
        metavar="CHECKPOINT",
        help="train nothing: answer with a Laya checkpoint (folder or Hub name)",
    )
    add("--recipe", type=Path, metavar="FILE", help="a recipe.toml to use in place of the default")
    add("--base", help="the reader's base: a folder, or a Hub name with an optional @revision")
    add("--start", type=Path, metavar="READER", help="a reader's folder to start from")
    add("--work", type=Path, metavar="DIR", help="where checkpoints go (default: DIR.work, beside --out)")
    add("--device", default="auto", choices=("auto", "cpu", "cuda", "mps"), help="where a reader trains")
    add("--threads", type=positive, metavar="N", help="CPU threads (default: every core)")


def run(args: argparse.Namespace) -> int:
    from medroute import training
    from medroute.release.locate import embedded, locate
    from medroute.router.routes import BUILT_IN

    _check_flags(args, list(BUILT_IN))
    args.out = args.out.resolve()
    args.work = (args.work or args.out.with_name(f"{args.out.name}.work") / args.qid).resolve()
    source = None if args.add_to is None else locate(args.add_to or None)
    training.check_destination(args.out, args.work, source)
    if args.question:
        return _own_question(args, source)
    recipes = (folder / args.qid / "recipe.toml" for folder in (source or args.out, embedded()))
    args.recipe = args.recipe or next((path for path in recipes if path.is_file()), None)
    job = _job(args, BUILT_IN[args.qid].question)
    import_module(f"medroute.{args.qid}.train").train(job)
    training.install(job, args.out, source)
    print(f"Trained {args.out / args.qid}. Freeze it with: medroute freeze {args.out}", file=sys.stderr)
    return 0


def _check_flags(args: argparse.Namespace, built_in: list[str]) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", args.qid):
        raise MedrouteError(f'"{args.qid}" cannot name a question. Use up to 64 letters, digits, _ and -.')
    if not args.question and (args.laya or args.qid not in built_in):
        raise MedrouteError(
            f"Describe the question with --question question.json, or train one of {', '.join(built_in)}."
        )
    if args.laya and any((args.train, args.validation, args.recipe, args.base, args.start)):
        raise MedrouteError(
            "--laya takes the checkpoint as it is, with no records, recipe or base. "
            "To fit it to your records afterwards, use `medroute calibrate`."
        )
    if not args.laya and not (args.train and args.validation):
        raise MedrouteError("Give labelled records with --train, and other ones with --validation.")


def _job(args: argparse.Namespace, question: Question) -> TrainingJob:
    from medroute.release.data import read_labelled
    from medroute.specialist import Settings
    from medroute.training import TrainingJob, staging_folder

    train, validation = (
        read_labelled([path], {args.qid: question}, args.qid)[args.qid] if path else []
        for path in (args.train, args.validation)
    )
    settings = Settings(base=args.base, device=args.device, threads=args.threads)
    out = staging_folder(args.work, args.qid)
    return TrainingJob(
        train, validation, out, args.work, args.recipe, args.start, settings, args.train, args.validation
    )


def _own_question(args: argparse.Namespace, source: Path | None) -> int:
    """Train, install and freeze. The status is 1 when the model is no better than the prior."""
    from dataclasses import replace

    from medroute.own_questions.checkpoint import add_checkpoint
    from medroute.own_questions.definition import read_users_definition
    from medroute.own_questions.train import Trained, train
    from medroute.records.record import Record
    from medroute.release.freezing import check_freezable, freeze
    from medroute.training import install

    asked = read_users_definition(args.question, args.qid)
    if (source or args.out).is_dir():
        check_freezable(source or args.out)  # now, and not after an hour of training
    job = _job(args, replace(asked.question(args.qid), fields=()))
    if args.laya:
        trained = Trained(add_checkpoint(job.out, asked, args.laya, job.settings, job.warn), True)
    else:
        trained = train(job, asked)
    install(job, args.out, source)
    known = [Record(number, args.qid, state) for number, state in enumerate(trained.known)]
    release = freeze(args.out, replace(job.settings, base=None), known={args.qid: known})
    print(f"Froze {args.out}; release digest {release.digest}")
    return 0 if trained.beats_prior else 1
