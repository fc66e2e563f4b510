import random
import re
import shutil

import pytest
from studies import RISK, contents, patients, run, train

import medroute
from medroute.release import manifest

STATE = {"pressure": 175, "ward": "South", "weight": 80}


def private(rows):
    """With a name each, a patient number that repeats, and one rare ward."""
    rows[0]["ward"] = "Isolation-7"
    return [row | {"Name": f"Zyx {row['id']}", "patient_id": f"Qwv{n % 12}"} for n, row in enumerate(rows)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("risk")
    assert train(folder, "risk", RISK, private(patients(200, 1)), private(patients(80, 2)), quick=False) == 0
    return folder / "release"


def predict(release, *states):
    return medroute.load(release).predict([{"state": state} for state in states], qid="risk")


def test_with_no_further_flags_it_is_frozen_and_accurate(trained):
    rows = patients(200, 3)
    answers = predict(trained, *({name: row[name] for name in STATE} for row in rows))
    assert sum(a["answer"] == str(row["label"]) for a, row in zip(answers, rows, strict=True)) > 160
    assert predict(trained, STATE)[0]["expected_level"] > 1.8
    assert run("audit", trained) == 0


def test_the_release_holds_none_of_the_records(trained):
    files = contents(trained)
    assert not re.search(rb"zyx|qwv|isolation", b" ".join(files.values()).lower())
    text = b" ".join(files[f"risk/{name}.json"] for name in ("question", "audit/known_answers")).decode()
    pressures = {row["pressure"] for row in patients(200, 1) if not row["pressure"].is_integer()}
    assert not any(f'"pressure": {pressure},' in text for pressure in pressures)


def test_a_bad_state_fails_alone_and_a_doubtful_one_has_a_note(trained):
    misspelt = {"presure": 175, "ward": "South", "weight": 80}
    changes = [{"pressure": "high"}, dict.fromkeys(STATE, ""), {"ward": "West"}, {"weight": None}]
    answers = predict(trained, misspelt, *(STATE | change for change in changes))
    for answer, words in zip(answers, ('did you mean "pressure"', "a number", "is empty"), strict=False):
        assert words in answer["error"]
    assert "unseen or rare" in answers[3]["notes"][0]
    assert answers[4]["notes"] == ['no value for "weight"']


def test_a_question_is_added_to_a_copy_and_the_original_is_untouched(trained, tmp_path):
    before = contents(trained)
    high = [
        [{"state": {"vitals": {"pressure": r["pressure"]}}, "label": r["label"] == 2} for r in patients(n, n)]
        for n in (150, 60)
    ]
    assert train(tmp_path, "high", {"type": "noul", "instructions": "High?"}, *high, "--add-to", trained) == 0
    both = medroute.load(tmp_path / "release")
    answers = both.predict(
        [{"qid": "high", "state": {"vitals": {"pressure": 175}}}, {"qid": "risk", "state": STATE}]
    )
    assert answers[0]["p_true"] > 0.8
    assert answers[1]["probabilities"] == predict(trained, STATE)[0]["probabilities"]
    assert not manifest.verify(both.folder)
    assert contents(trained) == before


def test_a_question_is_added_to_a_published_release_without_loading_its_readers(miniature, tmp_path):
    flags = ["--add-to", miniature / "release"]
    assert train(tmp_path, "risk", RISK, patients(120, 1), patients(60, 2), *flags) == 0
    assert len(medroute.load(tmp_path / "release").questions) == 4
    assert run("verify", tmp_path / "release") == 0


def test_the_same_command_gives_the_same_release(tmp_path):
    for name in "ab":
        assert train(tmp_path / name, "risk", RISK, patients(120, 1), patients(60, 2)) == 0
    assert contents(tmp_path / "a/release") == contents(tmp_path / "b/release")


def relabel(rows, label):
    return [row | {"label": label(row["label"])} for row in rows]


@pytest.mark.parametrize(
    ("training", "validation", "message"),
    [
        (patients(12, 1), patients(60, 2), "Too few examples: 12 training"),
        (patients(120, 1), patients(4, 2), "Too few examples: 4 validation"),
        (
            relabel(patients(120, 1), lambda n: min(n, 1)),
            patients(60, 2),
            'No training record has the label "2"',
        ),
        (patients(120, 1), patients(60, 1), "60 of 60 validation records are training records"),
        (relabel(patients(120, 1), lambda n: n + 1), patients(60, 2), "count from 1"),
        ([*patients(120, 1), patients(1, 5)[0] | {"label": "lo"}], patients(60, 2), "train.csv line 122"),
        ([*patients(120, 1), patients(1, 5)[0] | {"weight": "7o"}], patients(60, 2), 'weight is "7o"'),
    ],
)
def test_unusable_examples_are_refused_and_nothing_is_written(
    tmp_path, capsys, training, validation, message
):
    assert train(tmp_path, "risk", RISK, training, validation) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "release").exists()


def test_copies_are_left_out_of_calibration_even_under_new_names(tmp_path, capsys):
    copies = [row | {"id": f"again-{n}"} for n, row in enumerate(patients(15, 1))]
    validation = [row | {"Name": f"other {row['id']}"} for row in patients(40, 2) + copies]
    training = [row | {"Name": f"person {row['id']}"} for row in patients(120, 1)]
    assert train(tmp_path, "risk", RISK, training, validation) == 0
    assert "15 of 55 validation records are training records" in capsys.readouterr().err
    assert "| calibrated on | 40 records" in (tmp_path / "release/MODEL_CARD.md").read_text()


def test_a_model_no_better_than_the_prior_is_reported_and_in_the_card(tmp_path, capsys):
    rng = random.Random(0)
    noise = [relabel(patients(n, n), lambda _: rng.randrange(3)) for n in (90, 80)]
    assert train(tmp_path, "risk", RISK, *noise) == 1
    for text in (capsys.readouterr().err, (tmp_path / "release/MODEL_CARD.md").read_text()):
        assert "no better than the prior" in text
        assert "Only 90 training records" in text


def test_a_folder_of_other_files_never_becomes_a_release(tmp_path, capsys):
    assert train(tmp_path, "risk", RISK, patients(120, 1), patients(60, 2), "--out", tmp_path) == 2
    assert "exists already" in capsys.readouterr().err


def test_a_failed_run_leaves_the_earlier_release(trained, tmp_path):
    shutil.copytree(trained, tmp_path / "release")
    assert train(tmp_path, "risk", RISK, patients(120, 1), patients(60, 2), "--recipe", tmp_path / "no") == 2
    assert contents(tmp_path / "release") == contents(trained)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["../up"], "cannot name a question"),
        (["mine"], "--question question.json"),
        (["readmit_window"], "--train"),
        (["mine", "--question", "q.json", "--laya", "x", "--train", "t.csv"], "medroute calibrate"),
    ],
)
def test_incomplete_flags_are_explained(tmp_path, capsys, words, message):
    assert run("train", *words, "--out", tmp_path / "release") == 2
    assert message in capsys.readouterr().err
