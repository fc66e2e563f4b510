import json

import numpy as np
import pytest

from medroute.calibration.families import softmax
from medroute.cli import main
from medroute.evidence_effect.route import QUESTION
from medroute.records.jsonl import write_jsonl


@pytest.fixture
def evaluate(tmp_path, capsys):
    """`evaluate(records, answers, *flags)` runs the command on dicts; gives status, output and errors."""

    def run(records, answers, *flags, against=None):
        words = ["evaluate", *map(str, flags)]
        for flag, rows in {"records": records, "answers": answers, "against": against}.items():
            if rows is not None:
                write_jsonl(tmp_path / f"{flag}.jsonl", rows)
                words += [f"--{flag}", str(tmp_path / f"{flag}.jsonl")]
        status = main(words)
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in flags and out else out, err

    return run


@pytest.fixture(scope="session")
def answers_of():
    """`answers_of(records, probabilities)` gives the lines of an answers file."""

    def lines(records, probabilities, options=QUESTION.options):
        return [
            {
                "id": record["id"],
                "qid": record["qid"],
                "probabilities": dict(zip(options, row.tolist(), strict=True)),
                "answer": options[row.argmax()],
            }
            for record, row in zip(records, np.asarray(probabilities), strict=True)
        ]

    return lines


@pytest.fixture
def made(answers_of):
    """120 labelled records in 40 articles, a calibrated system's answers and a worse system's."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(120, 3)) * 2.5
    labels = (softmax(logits).cumsum(axis=1) < rng.random((120, 1))).sum(axis=1)
    records = [
        {"id": row, "qid": QUESTION.qid, "state": {}, "label": label, "group": {"pmcid": row // 3}}
        for row, label in enumerate(labels.tolist())
    ]
    worse = softmax(logits + rng.normal(size=logits.shape) * 4)
    return records, answers_of(records, softmax(logits)), answers_of(records, worse)
