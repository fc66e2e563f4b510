"""The flags that several commands share: which release to run and how, and which records to read."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import medroute
from medroute.errors import MedrouteError

if TYPE_CHECKING:
    from medroute.records.question import Question
    from medroute.records.record import Failure, Record
    from medroute.router.release import Release


def add_model_options(parser: argparse.ArgumentParser) -> None:
    """Add --release, --base, --device, --threads and --precision."""
    group = parser.add_argument_group("models")
    group.add_argument(
        "--release", help="a folder, or a Hub name with an optional @revision (default: the embedded release)"
    )
    group.add_argument(
        "--base", help="the readers' base as a folder or Hub name, or a folder of bases (default: their own)"
    )
    group.add_argument(
        "--device", choices=["auto", "cpu", "cuda", "mps"], default="auto", help="where the readers run"
    )
    group.add_argument("--threads", type=positive, metavar="N", help="CPU threads (default: every core)")
    group.add_argument(
        "--precision", choices=["auto", "float32", "bfloat16"], default="auto", help="the readers' arithmetic"
    )


def open_release(args: argparse.Namespace, **settings: bool) -> Release:
    """Open the release that `add_model_options`' flags describe. No model is loaded yet."""
    return medroute.load(
        args.release,
        base=args.base,
        device=args.device,
        threads=args.threads,
        precision=args.precision,
        **settings,
    )


def add_record_options(parser: argparse.ArgumentParser) -> None:
    """Add --records, --qid and --question."""
    group = parser.add_argument_group("records")
    group.add_argument(
        "--records",
        default="-",
        metavar="FILE",
        help="JSONL, CSV, TSV, XLSX, PubMed XML, MEDLINE or RIS (default: standard input)",
    )
    group.add_argument("--qid", help="the question, for records that name none")
    group.add_argument("--question", metavar="TEXT", help="the research question to ask of every abstract")


def open_records(args: argparse.Namespace, questions: Mapping[str, Question]) -> Iterator[Record | Failure]:
    """Stream the records that `add_record_options`' flags describe."""
    from medroute.records.read import read_records

    if args.records == "-" and sys.stdin.isatty():
        raise MedrouteError("Name a file with --records, or pipe records in.")
    return read_records(args.records, questions, qid=args.qid, question=args.question)


def positive(text: str) -> int:
    """An argparse type: a whole number from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def share(text: str) -> float:
    """An argparse type: a number between 0 and 1."""
    try:
        if 0 < float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number between 0 and 1, such as 0.1, not {text!r}")
