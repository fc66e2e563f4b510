"""Time the library once a release is loaded, and a reader's share of the machine's matrix rate.

    python benchmarks/library.py evidence_effect/validation.jsonl pubmedqa_answer/validation.jsonl
    python benchmarks/library.py readmit_window/validation.jsonl --counts 1 100 200000

The share counts the operations of the base's linear layers and of plain attention, over the whole call.
"""

import argparse
import json
from functools import partial
from itertools import cycle, islice
from math import prod
from pathlib import Path
from typing import Any
from unittest.mock import patch

from qwen_shape import matrix_rate, row, timed

import medroute
from medroute.reader.engine import Engine


def operations(reader: Any, length: int) -> float:
    shape = reader.body.architecture
    weights = sum(prod(size) for size in shape.layer_shapes().values() if len(size) == 2)
    return 2 * length * (weights + 2 * shape.num_hidden_layers * shape.hidden_size * length)


def measure(release: Any, records: list[dict[str, Any]]) -> tuple[float, str]:
    with patch.object(Engine, "run", autospec=True, side_effect=Engine.run) as run:
        seconds, _ = timed(partial(release.predict, records))
    calls = [call.args for call in run.call_args_list]
    if not calls:
        return seconds, ""
    work = sum(operations(reader, len(one.ids)) for reader, sequences in calls for one in sequences)
    rate = matrix_rate(calls[0][0].runtime)
    return seconds, f"{work / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("records", nargs="+", type=Path, help="a file a question, in JSON Lines")
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 100], help="records repeat if too few")
    parser.add_argument("--release")
    parser.add_argument("--precision", default="auto")
    args = parser.parse_args()
    row("question", "records", "seconds", "share of the matrix rate")
    row(*["---"] * 4)
    for path in args.records:
        records = list(map(json.loads, path.read_bytes().splitlines()))
        release = medroute.load(args.release, precision=args.precision)
        first, _ = timed(partial(release.predict, records[-1:]))
        row(records[0]["qid"], "the first, with loading", f"{first:.2f}", "")
        for count in args.counts:
            batch = [record | {"id": at} for at, record in enumerate(islice(cycle(records), count))]
            seconds, share = measure(release, batch)
            row(records[0]["qid"], f"{count:,}", f"{seconds:.3f}", share)


if __name__ == "__main__":
    main()
