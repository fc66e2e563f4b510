"""`medroute dataset`: a public data set, in its publisher's layout, as record files."""

import argparse
import csv
from importlib import import_module
from pathlib import Path

from medroute.errors import MedrouteError

SOURCES = {
    "evidence_effect": "a checkout of github.com/jayded/evidence-inference",
    "pubmedqa_answer": "a checkout of github.com/pubmedqa/pubmedqa",
    "readmit_window": "UCI data set 296, unzipped (diabetic_data.csv and IDS_mapping.csv)",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("qid", choices=SOURCES, metavar="QID", help=", ".join(SOURCES))
    parser.add_argument("source", type=Path, metavar="SOURCE", help="the data set's folder, as published")
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="for train.jsonl, validation.jsonl and test.jsonl",
    )


def run(args: argparse.Namespace) -> int:
    from medroute.records.jsonl import write_jsonl

    remedy = f"SOURCE must be {SOURCES[args.qid]}."
    try:
        splits = import_module(f"medroute.{args.qid}.dataset").build(args.source)
    except (FileNotFoundError, NotADirectoryError) as error:
        raise MedrouteError(f"{error.filename} is missing. {remedy}") from None
    except (KeyError, ValueError, TypeError, csv.Error) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise MedrouteError(f"{args.source} is not in the published layout: {cause}. {remedy}") from None
    args.out.mkdir(parents=True, exist_ok=True)
    for split, records in splits.items():
        path, partial = args.out / f"{split}.jsonl", args.out / f"{split}.jsonl.partial"
        write_jsonl(partial, records)
        partial.replace(path)
        print(f"{path}: {len(records):,} records")
    return 0
