"""Verify a release and recompute its figures."""

import argparse
from collections import Counter

from medroute.cli.freeze import add_data_options, check_data_options
from medroute.cli.options import add_model_options, open_release
from medroute.errors import MedrouteError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="DIR", help="a folder or a Hub name (default: the embedded release)"
    )
    add_data_options(parser)
    add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from medroute.release.auditing import DISCLOSED, FAIL, SKIP, audit
    from medroute.release.data import read_data

    check_data_options(args)
    if args.folder and args.release:
        raise MedrouteError("Name the release once: as DIR or with --release.")
    args.release = args.folder or args.release
    release = open_release(args)
    statuses: Counter[str] = Counter()
    for finding in audit(
        release, lambda: read_data(release.questions, args.test, args.train, args.answers, args.qid)
    ):
        print(finding, flush=True)
        statuses[finding.status] += 1
    print(f"\nAudit {'FAILED' if statuses[FAIL] else 'passed'}.", end="")
    for status, what in {
        FAIL: "Checks that failed",
        SKIP: "Checks that could not be made",
        DISCLOSED: "Criteria of the release bar that are not met, as the card says",
    }.items():
        print(f" {what}: {statuses[status]}." if statuses[status] else "", end="")
    print()
    return 1 if statuses[FAIL] else 0
