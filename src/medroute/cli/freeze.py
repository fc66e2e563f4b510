"""Write a release's checksums, notice and model card."""

import argparse
from pathlib import Path

from medroute.cli.options import add_model_options, open_release
from medroute.errors import MedrouteError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the release to freeze")
    add_data_options(parser)
    parser.add_argument(
        "--reference",
        nargs=3,
        action="append",
        default=[],
        metavar=("QID", "NAME", "ANSWERS"),
        help="the bar's reference system for one question (default: a logistic regression fitted to --train)",
    )
    parser.add_argument(
        "--known", type=Path, metavar="FILE", help="records to store IN the release, with their answers"
    )
    parser.add_argument("--accept-changes", action="store_true", help="frozen files were changed on purpose")
    add_model_options(parser)


def add_data_options(parser: argparse.ArgumentParser) -> None:
    """The data behind a card's figures, for `freeze` and `audit` alike."""
    group = parser.add_argument_group("data")
    for flag, about in {
        "--test": "labelled test records",
        "--train": "the training and validation records, for the overlap check and the baseline",
        "--answers": "this release's answers to the test records, to save predicting them",
    }.items():
        group.add_argument(
            flag, type=Path, nargs="+", action="extend", default=[], metavar="FILE", help=about
        )
    group.add_argument("--qid", help="the question, for records that name none")


def check_data_options(args: argparse.Namespace) -> None:
    if (args.train or args.answers) and not args.test:
        raise MedrouteError("--train and --answers are compared with test records; add --test.")


def run(args: argparse.Namespace) -> int:
    from medroute.release.card import bar_outcome
    from medroute.release.data import read_by_question, read_data
    from medroute.release.freezing import NamedSystem, add_results, freeze
    from medroute.release.results import read_results

    check_data_options(args)
    if args.release:
        raise MedrouteError("freeze takes the release as DIR; leave out --release.")
    args.release = args.folder.absolute()  # so that a mistyped folder is never taken for a Hub name
    opened = open_release(args)
    references = {qid: NamedSystem(name, Path(answers)) for qid, name, answers in args.reference}
    given = read_by_question([args.known] if args.known else [], opened.questions, args.qid)
    release = freeze(
        opened.folder,
        opened.settings,
        known={qid: given.get(qid, []) for qid in opened.questions},
        references=references,
        accept_changes=args.accept_changes,
    )
    if args.test:  # only now, with the bar on disk
        add_results(
            release, read_data(release.questions, args.test, args.train, args.answers, args.qid), references
        )
    print(f"Froze {args.folder}; release digest {release.digest}")
    for qid in release.questions:
        results = read_results(release.folder / qid)
        print(f"{qid}: release bar {bar_outcome(results) if results else 'fixed, not tested'}")
        if results and results.seen:
            print(f"{qid}: {results.seen}")
    return 0
