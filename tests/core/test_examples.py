"""The README's first command, on the embedded release. It needs no test data."""

import json
from pathlib import Path

import pytest

from medroute.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples/records.jsonl"


def test_the_embedded_release_answers_every_example(tmp_path):
    assert main(["predict", "--records", str(EXAMPLES), "--out", str(tmp_path / "answers.jsonl")]) == 0
    records, answers = (
        [json.loads(line) for line in path.read_bytes().splitlines()]
        for path in (EXAMPLES, tmp_path / "answers.jsonl")
    )
    assert len({answer["qid"] for answer in answers}) == 3
    for record, answer in zip(records, answers, strict=True):
        assert answer["id"] == record["id"] and not answer["release"].startswith("unfrozen")
        assert sum(answer["probabilities"].values()) == pytest.approx(1)
        assert ("evidence" in answer) == (record["qid"] == "evidence_effect")
        for quote in answer.get("evidence", ()):
            assert record["state"]["article"][quote["start"] : quote["end"]] == quote["text"]
