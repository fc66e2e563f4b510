"""`medroute check`: list a file's problems without loading a model."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import TYPE_CHECKING

from medroute.cli import options
from medroute.cli.questions import add_release_option, release_routes

if TYPE_CHECKING:
    from collections.abc import Mapping

    from medroute.records.record import Failure, Record
    from medroute.specialist import Route

NOTES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="FILE", help="the same as --records FILE")
    options.add_record_options(parser)
    add_release_option(parser)


def run(args: argparse.Namespace) -> int:
    from medroute.records.record import Failure
    from medroute.router.batches import screen

    args.records = args.file or args.records
    routes = release_routes(args.release)
    records = options.open_records(args, {qid: route.question for qid, route in routes.items()})
    ready: Counter[str] = Counter()
    notes: Counter[str] = Counter()
    failed = 0
    for batch in screen(records, routes):
        for record in _parsed(batch.screened, routes):
            if isinstance(record, Failure):
                failed += 1
                print(record.error)
            else:
                ready[record.qid] += 1
                for note in record.notes:
                    kind = note.partition(' (from "')[0]  # without the words that it quotes
                    if kind in notes or len(notes) < 10_000:
                        notes[kind] += 1
    _summarise(ready, failed, notes)
    return 1 if failed or not ready else 0


def _parsed(batch: list[Record | Failure], routes: Mapping[str, Route]) -> list[Record | Failure]:
    """The batch as its questions' parsers leave it: each record failed, or with its notes."""
    from medroute.records.record import Record
    from medroute.specialist import Settings

    checked = list(batch)
    records = {row: record for row, record in enumerate(batch) if isinstance(record, Record)}
    for qid in {record.qid for record in records.values()}:
        rows = [row for row, record in records.items() if record.qid == qid]
        parsed = routes[qid].parse([records[row].state for row in rows], Settings())
        for place, notes in parsed.notes.items():
            records[rows[place]].notes += tuple(notes)
        for place, reason in parsed.errors.items():
            checked[rows[place]] = records[rows[place]].fail(reason)
    return checked


def _summarise(ready: Counter[str], failed: int, notes: Counter[str]) -> None:
    for note, count in notes.most_common(NOTES_SHOWN):
        print(f"note on {count:,} {'record' if count == 1 else 'records'}: {note}")
    if len(notes) > NOTES_SHOWN:
        print("Rarer notes are not shown here; each answer carries its own.")
    if not (ready or failed):
        print("The file holds no records.")
        return
    by_question = ", ".join(f"{count:,} {qid}" for qid, count in sorted(ready.items()))
    print(f"{ready.total():,} ready{f' ({by_question})' if ready else ''}, {failed:,} with problems.")
