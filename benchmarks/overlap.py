"""How the overlap check's time grows: python benchmarks/overlap.py RECORDS

RECORDS is a folder from `medroute dataset evidence_effect`. The larger run adds nine variants of every
article. Each keeps the first words of every tenth paragraph, as stock phrases that
many texts share, and makes the other words its own, so that no variant is a copy of another.
"""

import argparse
import re
import time
from pathlib import Path

from medroute.evaluation.overlap import find_overlap
from medroute.records.jsonl import read_jsonl
from medroute.records.record import Record

PLANTED = 5
SHARED_WORDS = 30


def articles(path: Path, most: int) -> list[str]:
    found = (record.state["article"] for record in read_jsonl(path) if isinstance(record, Record))
    return list(dict.fromkeys(found))[:most]


def variants(texts: list[str], copies: int) -> list[Record]:
    def variant(text: str, copy: int) -> str:
        shared = " ".join(" ".join(part.split()[:SHARED_WORDS]) for part in text.split("\n\n")[::10])
        return shared + " " + re.sub(r"(?<=\w) ", f"{copy} ", text)

    return [Record(0, "", {"article": variant(text, copy)}) for copy in range(copies) for text in texts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("--articles", type=int, default=2400, help="training articles in the smaller run")
    args = parser.parse_args()
    train = articles(args.records / "train.jsonl", args.articles)
    test = articles(args.records / "test.jsonl", args.articles // 7)
    print("| training articles | test articles | planted | found | CPU seconds |\n|---|---|---|---|---|")
    for copies in (1, 10):
        training, evaluation = variants(train, copies), variants(test, copies)
        training += evaluation[:PLANTED]
        start = time.process_time()
        found = len(find_overlap(training, evaluation).evaluation)
        seconds = time.process_time() - start
        print(
            f"| {len(training):,} | {len(evaluation):,} | {PLANTED} | {found} | {seconds:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
