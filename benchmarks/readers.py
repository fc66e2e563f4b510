"""Time a release's readers against the plain procedure: whole processes, start-up included.

    python benchmarks/readers.py                            the embedded release, on the example records
    python benchmarks/readers.py --records validation.jsonl --counts 1 100 1000

Both sides run `medroute predict` on the same records and weights. Only the reader differs.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent
QIDS = ("evidence_effect", "pubmedqa_answer")
WAYS = {
    "plain": [str(HERE / "plain.py"), "predict"],
    "medroute": ["-m", "medroute", "predict"],
    "medroute, float32": ["-m", "medroute", "predict", "--precision", "float32"],
}


class Run(NamedTuple):
    seconds: float
    peak: float  # bytes
    probabilities: list[list[float]]


def predict(command: list[str], records: list[dict[str, Any]]) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        source, out, log = (Path(scratch, name) for name in ("records.jsonl", "answers.jsonl", "log"))
        source.write_text("".join(json.dumps(record) + "\n" for record in records))
        start = time.perf_counter()
        with log.open("wb") as stderr:
            child = subprocess.Popen(
                [sys.executable, *command, "--records", source, "--out", out], stderr=stderr
            )
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if not out.exists():
            sys.exit(f"{' '.join(command)} ended with status {status}:\n{log.read_text()}")
        answers = map(json.loads, out.read_bytes().splitlines())
        rows = [list(answer["probabilities"].values()) for answer in answers if "error" not in answer]
    return Run(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--records", nargs="+", type=Path, default=[HERE.parent / "examples/records.jsonl"])
    parser.add_argument("--counts", nargs="+", type=int, default=[1, 30], help="records repeat if too few")
    args, model_options = parser.parse_known_args()  # such as --release, --base, --device and --threads
    by_qid = defaultdict(list)
    for path in args.records:
        for record in map(json.loads, path.read_bytes().splitlines()):
            if record["qid"] in QIDS:
                by_qid[record["qid"]].append(record)
    runs = {}
    for qid, records in by_qid.items():
        predict(WAYS["medroute"] + model_options, records[:1])  # download the base, and warm the file cache
        for count in args.counts:
            batch = [record | {"id": at} for at, record in enumerate(islice(cycle(records), count))]
            runs[qid, count] = {way: predict(command + model_options, batch) for way, command in WAYS.items()}
    report(runs)


def report(runs: dict[tuple[str, int], dict[str, Run]]) -> None:
    # Imported after the runs, since a child's peak memory starts from its parent's size.
    import numpy as np
    from plain import same_answers

    print("| question | records | way | seconds | speed-up | peak GB | same answers |\n" + "|---" * 7 + "|")
    for (qid, count), ways in runs.items():
        plain = ways["plain"]
        for way, run in ways.items():
            same = (
                ""
                if run is plain
                else same_answers(np.array(run.probabilities), np.array(plain.probabilities))
            )
            figures = f"{run.seconds:.1f} | {plain.seconds / run.seconds:.1f}x | {run.peak / 1e9:.1f}"
            print(f"| {qid} | {count} | {way} | {figures} | {same} |")


if __name__ == "__main__":
    main()
