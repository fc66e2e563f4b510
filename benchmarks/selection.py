"""Passage selection on Evidence Inference's test prompts: medroute beside the plain procedure.

    python benchmarks/selection.py EVIDENCE_INFERENCE RELEASE [--limit N]

RELEASE is a folder in Fiorillo's format; only its tokenizer and BM25 statistics are used. Both sides start
from the states, with empty caches, and end with the reader's token ids, which must be the same.
"""

import argparse
import os
import time
from pathlib import Path

import plain

from medroute.evidence_effect.dataset import build
from medroute.evidence_effect.passages import Selector, Statistics
from medroute.evidence_effect.prompt import QUESTION
from medroute.reader.sequence import Tokenizer, laya_tail

MAX_LEN = 6144


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", type=Path, help="a checkout of Evidence Inference")
    parser.add_argument("release", type=Path)
    parser.add_argument("--limit", type=int, help="only the first prompts")
    args = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # one thread each

    states = [record["state"] for record in build(args.source)["test"]][: args.limit]
    folder = args.release / "evidence_effect"
    statistics = Statistics.load(folder / "passage_selection" / "bm25_stats.json")
    path = next(folder.glob("*/tokenizer.json"))
    ours, theirs = Tokenizer(path), Tokenizer(path)
    tail = laya_tail(ours, QUESTION)

    started = time.process_time()
    selector = Selector(statistics, ours, tail, MAX_LEN)
    fast = [selector.select(state).tokens.ids for state in states]
    between = time.process_time()
    slow = [plain.select(state, statistics, theirs.encode, selector.limit) + tail.ids for state in states]
    fast_s, slow_s = between - started, time.process_time() - between

    same = sum(one == other for one, other in zip(fast, slow, strict=True))
    print("| prompts | plain, CPU s | medroute, CPU s | ratio | same token ids |\n|---|---|---|---|---|")
    print(f"| {len(states):,} | {slow_s:.1f} | {fast_s:.1f} | {slow_s / fast_s:.1f}x | {same:,} |")


if __name__ == "__main__":
    main()
