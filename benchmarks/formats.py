"""Time reading and writing tables of encounters, at one size and at ten times that size.

    python benchmarks/formats.py path/to/diabetic_data.csv

Each measurement runs in its own process, so its peak memory is its own. No model is loaded.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from medroute.records.read import read_records
from medroute.records.record import Answer
from medroute.records.write import write_answers
from medroute.router.routes import BUILT_IN

QUESTIONS = {qid: route.question for qid, route in BUILT_IN.items()}


def read(path: Path) -> None:
    for _ in read_records(path, QUESTIONS):
        pass


def write(source: Path, rows: int, out: Path) -> None:
    records = list(islice(read_records(source, QUESTIONS), 1000))
    answer = Answer("", "readmit_window", "pool", {"0": 4 / 7, "1": 2 / 7, "2": 1 / 7}, "0", 0, [])
    write_answers(((record, answer) for record in islice(cycle(records), rows)), out, out.suffix, QUESTIONS)


def measure(source: Path, rows: int, path: Path, writing: bool) -> tuple[float, float]:
    """CPU seconds, and the process's peak megabytes."""
    start = time.process_time()
    write(source, rows, path) if writing else read(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description="Time reading and writing tables of encounters.")
    parser.add_argument("source", type=Path, help="the UCI file, diabetic_data.csv")
    parser.add_argument("--rows", type=int, default=50_000, help="the smaller size; a tenth of it for XLSX")
    args = parser.parse_args()
    print("| work | rows | CPU s | µs a row | peak MB |\n|---|--:|--:|--:|--:|")
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for suffix, small in ((".csv", args.rows), (".xlsx", args.rows // 10), (".html", args.rows)):
            for rows in (small, small * 10):
                path = Path(folder) / f"{rows}{suffix}"
                for writing in (True,) if suffix == ".html" else (True, False):
                    seconds, peak = pool.submit(measure, args.source, rows, path, writing).result()
                    work = f"{'write' if writing else 'read'} {suffix[1:].upper()}"
                    print(f"| {work} | {rows:,} | {seconds:.2f} | {seconds / rows * 1e6:.0f} | {peak:.0f} |")


if __name__ == "__main__":
    main()
