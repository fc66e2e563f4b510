"""Accuracy of handing off to Fiorillo v0.5, from its published logits on the evidence test split.

    medroute predict --records evidence/test.jsonl --out answers.jsonl
    python benchmarks/handoff.py answers.jsonl evidence_test_logits.csv

The threshold is the one that the release stores, fitted on validation: the rule that --hand-off applies.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import medroute
from medroute.calibration.families import softmax
from medroute.calibration.review import Review
from medroute.evaluation.curves import hand_off_at
from medroute.evaluation.metrics import Scored
from medroute.records.jsonl import read_answers
from medroute.records.record import Answer

QID = "evidence_effect"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("answers", type=Path, help="the release's answers, without --hand-off")
    parser.add_argument("logits", type=Path, help="Fiorillo's: a CSV file with id, label, z0, z1 and z2")
    parser.add_argument("--release", help="the release that answered (default: the embedded one)")
    args = parser.parse_args()

    release = medroute.load(args.release)
    threshold = Review.load(release.folder / QID / "calibration.json").hand_off_below
    if threshold is None:
        parser.error(f"{release.folder} stores no hand-off threshold for {QID}")
    with args.logits.open(newline="") as file:
        rows = list(csv.DictReader(file))
    answers = {answer.id: answer for answer in read_answers(args.answers)}
    if missing := sum(row["id"] not in answers for row in rows):
        parser.error(f"{args.answers} lacks {missing} of the {len(rows)} prompts")
    mine = [answers[row["id"]] for row in rows]
    if {answer.release for answer in mine if isinstance(answer, Answer)} != {release.digest}:
        parser.error(f"{args.answers} is not from the release {release.digest} alone")

    # A failed record is not handed off and has no answer, so it counts as certain and wrong.
    labels = [int(row["label"]) for row in rows]
    probabilities = [
        list(answer.probabilities.values()) if isinstance(answer, Answer) else np.eye(3)[label - 1]
        for answer, label in zip(mine, labels, strict=True)
    ]
    ours = Scored(probabilities, labels)
    # A temperature changes no top answer, so the raw logits give Fiorillo's accuracy.
    theirs = Scored(softmax(np.array([[float(row[f"z{k}"]) for k in range(3)] for row in rows])), labels)

    failed = sum(not isinstance(answer, Answer) for answer in mine)
    print(f"{len(rows):,} prompts, of which {failed} failed.\n")
    print("| system | handed off | accuracy | points from Fiorillo |\n|---|---|---|---|")
    systems = {"this release alone": 0, f"hand-off below {threshold:.3f}": threshold, "Fiorillo alone": 2}
    for name, below in systems.items():
        result = hand_off_at(ours, theirs, below)
        gap = 100 * (result["accuracy"] - theirs.right.mean())
        print(f"| {name} | {result['share']:.1%} | {result['accuracy']:.4f} | {gap:+.1f} |")


if __name__ == "__main__":
    main()
