"""`medroute calibrate`: refit a release's calibration on labelled records, into a new release."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from medroute.cli import options

if TYPE_CHECKING:
    from medroute.calibration.refit import Refit

_RATES = (0.02, 0.05, 0.1, 0.2, 0.3)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_record_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the new release's folder")
    options.add_model_options(parser)


def run(args: argparse.Namespace) -> int:
    from medroute.calibration.refit import refit_release
    from medroute.evaluation.terminal import problem_lines

    release = options.open_release(args)
    records = list(options.open_records(args, release.questions))
    refits, left_out = refit_release(release, records, args.out.expanduser().resolve())
    for qid, refit in refits.items():
        print(*_account(qid, refit), "", sep="\n")
    if left_out:
        problems = problem_lines([failure.error for failure in left_out])
        print(f"Records left out: {len(left_out):,}", *problems, sep="\n", file=sys.stderr)
    print(f"Wrote the frozen release {args.out}. Use it with: medroute predict --release {args.out}")
    return 1 if left_out else 0


def _account(qid: str, refit: Refit) -> Iterator[str]:
    from medroute.calibration.families import FAMILIES
    from medroute.calibration.review import Review

    stored = refit.stored
    losses, review = stored["out_of_fold_log_loss"], Review.from_dict(stored)
    articles = f" in {stored['articles']:,} articles" if stored["articles"] < stored["records"] else ""
    yield f"{qid}: {stored['records']:,} records{articles}"
    yield f"  {'family':<26}out-of-fold log loss"
    for family in FAMILIES:
        loss = f"{losses[family]:.4f}" if family in losses else "not eligible"
        yield f"  {family:<26}{loss}{'  chosen' if family == stored['family'] else ''}"
    yield f"  {'the earlier calibration':<26}{refit.earlier_loss:.4f}"
    if refit.earlier_loss < losses[stored["family"]]:
        yield "  The refit does no better than the earlier calibration here; more records may change that."
    yield f"  {'--max-error':<26}answers left unmarked"
    for rate in _RATES:
        unmarked = max(
            (s.answers for s in review.review_steps if s.confidence >= review.threshold(rate)), default=0
        )
        yield f"  {rate:<26}{f'{unmarked / len(refit.records):.0%}' if unmarked else 'cannot be promised'}"
