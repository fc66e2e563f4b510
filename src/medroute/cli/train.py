"""Train a question's model and put it into a release."""

import argparse
import sys
from importlib import import_module
from pathlib import Path

from medroute.errors import MedrouteError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("qid", help="a built-in question, or the name of your own")
    add("--train", type=Path, required=True, metavar="FILE", help="labelled records to learn from")
    add("--validation", type=Path, required=True, metavar="FILE", help="labelled records to calibrate on")
    add("--out", type=Path, required=True, metavar="DIR", help="the release to make, or to put the model in")
    add("--recipe", type=Path, metavar="FILE", help="a recipe.toml to use in place of the default")
    add("--base", help="the reader's base: a folder, or a Hub name, optionally name@revision")
    add("--start", type=Path, metavar="READER", help="a reader's folder to start from")
    add("--work", type=Path, metavar="DIR", help="where checkpoints go (default: beside --out)")
    add("--device", default="auto", choices=("auto", "cpu", "cuda", "mps"))
    add("--threads", type=int)


def run(args: argparse.Namespace) -> int:
    from medroute import training
    from medroute.release.data import read_labelled
    from medroute.release.locate import embedded
    from medroute.router.routes import BUILT_IN
    from medroute.specialist import Settings

    if args.qid not in BUILT_IN:
        raise MedrouteError(f"{args.qid} is not a built-in question ({', '.join(BUILT_IN)}).")
    question = BUILT_IN[args.qid].question
    out = args.out.resolve()
    work = (args.work or out.with_name(f"{out.name}.work") / args.qid).resolve()
    recipes = (folder / args.qid / "recipe.toml" for folder in (out, embedded()))
    job = training.TrainingJob(
        train=read_labelled([args.train], {args.qid: question}, args.qid)[args.qid],
        validation=read_labelled([args.validation], {args.qid: question}, args.qid)[args.qid],
        out=training.staging_folder(work, args.qid),
        work=work,
        recipe=args.recipe or next((path for path in recipes if path.is_file()), None),
        start=args.start,
        settings=Settings(base=args.base, device=args.device, threads=args.threads),
        train_file=args.train,
        validation_file=args.validation,
    )
    import_module(f"medroute.{args.qid}.train").train(job)
    training.install(job, out)
    print(f"Trained {out / args.qid}. Freeze it with: medroute freeze {args.out}", file=sys.stderr)
    return 0
