"""Readmission, whole process: medroute beside the plain procedure on the same weights.

    python benchmarks/readmission.py validation.jsonl [--release DIR] [--records 1 100 200000 2000000]

`validation.jsonl` comes from `medroute dataset readmit_window`. Larger files repeat its records under new
ids, with each field shuffled apart from the others, so that no cache can answer a whole record.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TOLERANCE = 1e-4
PLAIN = Path(__file__).with_name("readmission_plain.py")


def write_records(source: Path, count: int, path: Path) -> None:
    with source.open(encoding="utf-8") as file:
        states = [json.loads(line)["state"] for line in file]
    keys = list(dict.fromkeys(key for state in states for key in state))
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            donors = (
                [states[number]] * len(keys) if number < len(states) else rng.choices(states, k=len(keys))
            )
            state = {key: donor[key] for key, donor in zip(keys, donors, strict=True) if key in donor}
            file.write(json.dumps({"id": f"r{number}", "qid": "readmit_window", "state": state}) + "\n")


def measure(command: list[str], repeats: int) -> tuple[float, float, float]:
    """The quickest run's seconds, CPU seconds and peak memory in MB."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(command)}")
        peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak))
    return min(runs)


def largest_difference(ours: Path, theirs: Path) -> float:
    with ours.open(encoding="utf-8") as one, theirs.open(encoding="utf-8") as other:
        pairs = zip(map(json.loads, one), map(json.loads, other), strict=True)
        return max(abs(p - b["probabilities"][k]) for a, b in pairs for k, p in a["probabilities"].items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path, help="readmission records, in JSON Lines")
    parser.add_argument("--release", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--records", type=int, nargs="+", default=[1, 100, 200_000])
    parser.add_argument("--threads", help="for both (default: every core)")
    args = parser.parse_args()
    print("| records | plain | medroute | ratio | in CPU time | plain's memory | medroute's | largest gap |")
    print("|---:|---:|---:|---:|---:|---:|---:|---:|")
    worst = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        records, ours, theirs = (Path(scratch, f"{name}.jsonl") for name in ("records", "ours", "theirs"))
        flags = ["--records", str(records), "--release", str(args.release)]
        flags += ["--threads", args.threads] if args.threads else []
        for count in args.records:
            write_records(args.source, count, records)
            repeats = 5 if count <= 1000 else 1
            plain = measure([sys.executable, str(PLAIN), *flags, "--out", str(theirs)], repeats)
            fast = measure([sys.executable, "-m", "medroute", "predict", *flags, "--out", str(ours)], repeats)
            worst = max(worst, difference := largest_difference(ours, theirs))
            print(
                f"| {count:,} | {plain[0]:.2f} s | {fast[0]:.2f} s | {plain[0] / fast[0]:.1f}x "
                f"| {plain[1] / fast[1]:.1f}x | {plain[2]:,.0f} MB | {fast[2]:,.0f} MB | {difference:.0e} |",
                flush=True,
            )
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
