"""Evidence Inference 2.0, in its publisher's layout, as train, validation and test records."""

import csv
import re
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Any

from medroute.articles.xml import parse_xml
from medroute.evidence_effect.licence import Licence, licence_of

SPLITS = ("train", "validation", "test")
LABELS = {1: 0, -1: 1, 0: 2}  # Label Code -> option
Row = dict[str, str]


def build(folder: Path) -> dict[str, list[dict[str, Any]]]:
    """Each split's records, with the doctors' marked spans (`evidence`) and the article's `licence`."""
    if (folder / "annotations").is_dir():
        folder = folder / "annotations"
    prompts = sorted(_rows(folder / "prompts_merged.csv"), key=lambda row: int(row["PromptID"]))
    annotations = _valid_annotations(folder)
    incorrect = _incorrect_prompts(folder)
    split_of = {
        pmcid: split
        for split in SPLITS
        for pmcid in (folder / "splits" / f"{split}_article_ids.txt").read_text(encoding="utf-8").split()
    }
    read = cache(lambda pmcid: _article(folder, pmcid))
    splits: dict[str, list[dict[str, Any]]] = {split: [] for split in SPLITS}
    for prompt in prompts:
        split, rows = split_of.get(prompt["PMCID"]), annotations.get(prompt["PromptID"])
        if not split or not rows or (split == "train" and prompt["PromptID"] in incorrect):
            continue
        article, licence = read(prompt["PMCID"])
        if article.strip():
            splits[split].append(_record(prompt, rows, article, licence))
    return splits


def locate(marked: str, article: str, start: int, end: int) -> tuple[int, int] | None:
    """Where a marked text lies: its letters and digits, found nearest to the published offset.

    The published offsets can be a few characters off, or -1, and the text's spacing and symbols differ
    from the article's. When the text is not found, the offsets stand if most of its words lie there.
    """
    if start >= 0 and article[start:end] == marked:
        return start, end
    letters = re.sub(r"[^A-Za-z0-9]", "", marked)
    if not letters:
        return None
    found = [m.span() for m in re.finditer("[^A-Za-z0-9]*".join(letters), article)]
    if found:
        return min(found, key=lambda span: abs(span[0] - start))
    words = set(re.findall(r"\w+", marked))
    there = set(re.findall(r"\w+", article[start:end])) if start >= 0 else set()
    return (start, min(end, len(article))) if len(words & there) >= 0.7 * len(words) else None


def _record(prompt: Row, rows: list[Row], article: str, licence: Licence) -> dict[str, Any]:
    votes = Counter(int(row["Label Code"]) for row in rows)
    label = LABELS[min(votes, key=lambda code: (-votes[code], code))]
    spans = {
        locate(row["Annotations"], article, int(row["Evidence Start"]), int(row["Evidence End"]) + 1)
        for row in rows
    }
    return {
        "id": f"evidence-{prompt['PromptID']}",
        "qid": "evidence_effect",
        "state": {
            "intervention": prompt["Intervention"],
            "comparator": prompt["Comparator"],
            "outcome": prompt["Outcome"],
            "article": article,
        },
        "label": label,
        "target": [float(option == label) for option in range(len(LABELS))],
        "group": {"pmcid": prompt["PMCID"]},
        "evidence": sorted(list(span) for span in spans if span),
        "licence": licence,
    }


def _article(folder: Path, pmcid: str) -> tuple[str, Licence]:
    text = (folder / "txt_files" / f"PMC{pmcid}.txt").read_text(encoding="utf-8")
    return text, licence_of(parse_xml(folder / "xml_files" / f"PMC{pmcid}.nxml"))


def _valid_annotations(folder: Path) -> dict[str, list[Row]]:
    by_prompt = defaultdict(list)
    for row in _rows(folder / "annotations_merged.csv"):
        if row["Valid Label"] == row["Valid Reasoning"] == "True" and row["Annotations"].strip():
            by_prompt[row["PromptID"]].append(row)
    return by_prompt


def _incorrect_prompts(folder: Path) -> set[str]:
    """The prompts that the data set's README lists as Incorrect."""
    readme = (folder / "README.md").read_text(encoding="utf-8")
    return set(re.findall(r"\d+", readme.partition("### Incorrect")[2].partition("###")[0]))


def _rows(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
