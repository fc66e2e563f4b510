"""Fiorillo v0.5's published evidence figures, from its author's raw logits."""

import csv

import numpy as np

from medroute.calibration.families import Calibration

ROW = {
    "log_loss": (0.2164, 0.1714, 0.2645),
    "ece": (0.0168, 0.0124, 0.0348),
    "brier": (0.1101,),
    "accuracy": (0.9269, 0.9089, 0.9426),
    "macro_f1": (0.9248, 0.9059, 0.9409),
    "aurc": (0.0128,),
    "e_aurc": (0.0100,),
    "augrc": (0.0105,),
}
LINES = [(0.2244, 0.9112, 0.1712), (-0.1294, 0.9919, -0.1324), (-0.1139, 0.8850, -0.1230)]


def read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_published_row_to_four_decimals(shared, unpack, evaluate, answers_of):
    rows = read(shared / "published/evidence_test_logits.csv")
    prompts = read(unpack("data/evidence-inference") / "annotations/prompts_merged.csv")
    groups = {f"evidence-{prompt['PromptID']}": {"pmcid": prompt["PMCID"]} for prompt in prompts}
    records = [
        {"id": r["id"], "qid": "evidence_effect", "state": {}, "label": r["label"], "group": groups[r["id"]]}
        for r in rows
    ]
    logits = np.array([[row["z0"], row["z1"], row["z2"]] for row in rows], dtype=float)
    probabilities = Calibration("temperature", [0.2929051083469259]).apply(logits)

    status, result, _ = evaluate(records, answers_of(records, probabilities), "--json")

    figures = result["questions"]["evidence_effect"]
    assert (status, figures["counts"]["scored"]) == (0, 1218)
    for name, published in ROW.items():
        found = tuple(round(figures["metrics"][name][key], 4) for key in ("value", "low", "high"))
        assert found[: len(published)] == published, name
    keys = ("intercept", "slope", "intercept_with_slope")
    assert [tuple(round(line[key], 4) for key in keys) for line in figures["by_option"].values()] == LINES
    assert [round(figures["prior"][name]["value"], 4) for name in ("accuracy", "macro_f1")] == [
        0.4212,
        0.1976,
    ]
