import json
import random

import numpy as np
import pytest
import readmission_plain

import medroute
from medroute.cli import main
from medroute.evaluation.metrics import log_loss
from medroute.readmit_window.diagnoses import read_diagnosis
from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.state import parse
from medroute.readmit_window.train import blank
from medroute.records.jsonl import write_jsonl
from medroute.trees.table import cell

RECIPE = """
trials = 1
folds_run = 1
max_rounds = 30
rates = [["admission type", "diag_1 number"], ["medical_specialty"]]
shared_rates = [["diag_1 number", "diag_2 number", "diag_3 number"]]
[xgboost]
enable_categorical = false
"""


def encounters(count, seed):
    """Readmission follows earlier stays and heart failure."""
    rng = random.Random(seed)
    records = []
    for number in range(count):
        codes, stays = rng.choices(["428", "250.02", "V57", "38"], k=3), rng.randrange(4)
        state = dict(QUESTION.example) | {
            f"diag_{i}": read_diagnosis(code) for i, code in enumerate(codes, 1)
        }
        state |= {"number_inpatient": stays, "num_lab_procedures": rng.randrange(1, 130)}
        state.pop(rng.choice(["medical_specialty", "diag_3", "medications"]))
        label = min(int(stays / 2 + (codes[0] == "428") + rng.random() * 0.7), 2)
        group = {"race": rng.choice(["Asian", "Other"]), "patient": f"{seed}-{number // 2}"}
        records.append({"id": number, "qid": QUESTION.qid, "state": state, "label": label, "group": group})
    return records


def train(folder, training, validation, *flags):
    write_jsonl(folder / "train.jsonl", training)
    write_jsonl(folder / "validation.jsonl", validation)
    (folder / "recipe.toml").write_text(RECIPE)
    files = {
        "train": "train.jsonl",
        "validation": "validation.jsonl",
        "recipe": "recipe.toml",
        "out": "release",
    }
    paths = [f"--{flag}={folder / name}" for flag, name in files.items()]
    return main(["train", QUESTION.qid, *paths, "--threads=1", *flags])


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder, training = tmp_path_factory.mktemp("trained"), encounters(500, 0)
    for record in training[1::4]:
        record["group"]["later"] = True
    training[0]["state"]["discharge disposition"] = "Expired"
    assert train(folder, training, encounters(120, 1)) == 0
    return folder / "release"


def test_a_trained_pool_learns_and_matches_the_plain_procedure(release):
    records = encounters(200, 2)
    records[0]["state"].pop("number_inpatient")
    records[1]["state"] |= {"diag_1": read_diagnosis("999"), "medical_specialty": "Urology"}
    answers = medroute.load(release, threads=1).predict(records)
    found = [list(answer["probabilities"].values()) for answer in answers]
    plain = readmission_plain.predict(release / QUESTION.qid, [record["state"] for record in records], 1)
    np.testing.assert_allclose(found, plain, atol=1e-6)
    assert log_loss(found, [record["label"] for record in records]) < 0.5  # the prior's is about 1.05
    assert [len(answer["notes"]) for answer in answers[:3]] == [1, 2, 0]


def test_race_is_not_learnt_and_the_card_says_what_was(release):
    assert "race" not in (release / QUESTION.qid / "recode_tables.json").read_text()
    provenance = json.loads((release / QUESTION.qid / "audit/provenance.json").read_text())
    assert provenance["trained_on"]["records"] == 499
    assert provenance["details"]["later encounters among the training records"] == 125
    assert "left out" in provenance["warnings"][0]


def test_contributions_name_the_fields_that_matter(release):
    [record] = encounters(1, 3)
    record["state"] |= {"diag_1": "428", "number_inpatient": 3}
    [answer] = medroute.load(release, threads=1, explain=True).predict([record])
    fields = {field["field"]: field for field in answer["contributions"]}
    assert fields["diag_1"]["value"] == read_diagnosis("428")
    assert fields["diag_1"]["effects"]["2"] > 0 > fields["diag_1"]["effects"]["0"]


def test_a_patient_in_both_splits_is_refused(tmp_path, capsys):
    assert train(tmp_path, encounters(60, 0), encounters(20, 0)) == 2
    assert "10 patients are in both" in capsys.readouterr().err


def test_a_pool_that_is_no_better_does_not_replace_the_old_one(release, tmp_path, capsys):
    assert train(tmp_path, encounters(40, 4), encounters(120, 1), f"--start={release / QUESTION.qid}") == 2
    assert "does not beat" in capsys.readouterr().err
    assert not (tmp_path / "release" / QUESTION.qid).exists()


def test_blanking_only_takes_fields_away_and_only_from_its_share_of_rows():
    table = parse([QUESTION.example] * 2000).values
    blanked = blank(table, share=0.2, seed=0)
    changes = [
        [cell(blanked[n], row) for n in table if cell(blanked[n], row) != cell(table[n], row)]
        for row in range(2000)
    ]
    assert {value for row in changes for value in row} == {None}
    assert 300 < sum(map(bool, changes)) < 450
