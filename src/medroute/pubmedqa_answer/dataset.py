"""PubMedQA's 1,000 expert-labelled items, in their publisher's layout, as records."""

import json
import random
from pathlib import Path
from typing import Any

SEED = 20260927  # Fiorillo's, so that the splits are the published ones
VALIDATION_SIZE = 150
OPTIONS = ("yes", "no", "maybe")


def build(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """Each split's records. Outside the test split they carry the `conclusion`, beside the state."""
    if (folder / "data").is_dir():
        folder = folder / "data"
    items = json.loads((folder / "ori_pqal.json").read_bytes())
    test = json.loads((folder / "test_ground_truth.json").read_bytes())
    pmids = sorted(items, key=int)
    others = [pmid for pmid in pmids if pmid not in test]
    random.Random(SEED).shuffle(others)
    learning = [_record(pmid, items[pmid]) | {"conclusion": items[pmid]["LONG_ANSWER"]} for pmid in others]
    return {
        "train": learning[VALIDATION_SIZE:],
        "validation": learning[:VALIDATION_SIZE],
        "test": [_record(pmid, items[pmid]) for pmid in pmids if pmid in test],
    }


def _record(pmid: str, item: dict[str, Any]) -> dict[str, Any]:
    contexts = zip(item["LABELS"], item["CONTEXTS"], strict=True)
    return {
        "id": f"pubmedqa-{pmid}",
        "qid": "pubmedqa_answer",
        "state": {
            "question": item["QUESTION"],
            "contexts": [{"section": section, "text": text} for section, text in contexts],
        },
        "label": OPTIONS.index(item["final_decision"]),
        "target": [float(option == item["final_decision"]) for option in OPTIONS],
        "group": {"source": "pqa_labeled"},
    }
