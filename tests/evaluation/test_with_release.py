"""`evaluate` and `calibrate` on a real release in Fiorillo's format."""

import json
import shutil

import numpy as np
import pytest

import medroute
from medroute.calibration.families import read_calibration
from medroute.cli import main
from medroute.evaluation.reading import title_of
from medroute.records.jsonl import to_record, write_jsonl
from medroute.release import manifest
from medroute.release.provenance import record_training

EVIDENCE, READMISSION = "evidence_effect", "readmit_window"
TRIALS = [
    ("aspirin", "placebo", "headache duration"),
    ("yoga", "waiting list", "back pain"),
    ("metformin", "baseline", "fasting glucose"),
    ("stenting", "bypass surgery", "mortality"),
]


def prompt(number):
    one, other, outcome = TRIALS[number % 4]
    finding = f"The {outcome} was {('higher', 'lower', 'similar')[number % 3]} with {one} than with {other}."
    article = f"TITLE: Trial {number} of {one}\n\nABSTRACT:\n{finding}\n\nBODY.RESULTS:\n{finding}"
    state = {"intervention": one, "comparator": other, "outcome": outcome, "article": article}
    return {"id": f"prompt-{number}", "qid": EVIDENCE, "state": state, "label": number % 3}


PROMPTS = [prompt(number) for number in range(36)]


@pytest.fixture(scope="module")
def source(miniature, tmp_path_factory):
    """The miniature release, with swap averaging, so that its evidence answers mirror exactly."""
    folder = shutil.copytree(miniature / "release", tmp_path_factory.mktemp("source") / "release")
    path = folder / EVIDENCE / "calibration.json"
    path.write_text(json.dumps(read_calibration(path) | {"swap_averaging": True}))
    manifest.write_manifest(folder)
    return folder


@pytest.fixture(scope="module")
def base(miniature):
    return str(miniature / "base")


@pytest.fixture(scope="module")
def encounters(miniature, source):
    """480 encounters whose label is nearly always the pool's answer, which is far too unsure of it."""
    lines = map(json.loads, (miniature / "records.jsonl").read_text("utf-8").splitlines())
    states = [line["state"] for line in lines if line["qid"] == READMISSION]
    records = [
        {"id": row, "qid": READMISSION, "state": states[row % 24] | {"num_lab_procedures": 1 + row // 24}}
        for row in range(480)
    ]
    answers = medroute.load(source).predict(records)
    labels = [(int(a["answer"]) + (row % 29 == 0) * (1 + row % 2)) % 3 for row, a in enumerate(answers)]
    return [record | {"label": label} for record, label in zip(records, labels, strict=True)]


def run_calibrate(release, base, records, folder, out=None):
    write_jsonl(folder / "labelled.jsonl", records)
    words = ["--release", release, "--base", base, "--records", folder / "labelled.jsonl"]
    return main(["calibrate", *map(str, words), "--out", str(out or folder / "new")])


@pytest.fixture(scope="module")
def refitted(source, base, encounters, tmp_path_factory):
    folder = tmp_path_factory.mktemp("refitted")
    assert run_calibrate(source, base, PROMPTS + encounters, folder) == 0
    return folder / "new"


def test_calibrating_makes_a_new_frozen_release(source, refitted):
    assert not manifest.verify(source)
    assert not manifest.verify(refitted)
    assert manifest.digest(refitted) != manifest.digest(source)
    assert sorted(path.name for path in refitted.parent.iterdir()) == ["labelled.jsonl", "new"]
    before, after = (
        read_calibration(folder / EVIDENCE / "calibration.json") for folder in (source, refitted)
    )
    assert {key for key in before if before[key] != after[key]} <= {"family", "params"}
    untouched = "pubmedqa_answer/calibration.json"
    assert (refitted / untouched).read_bytes() == (source / untouched).read_bytes()
    assert not [path for path in refitted.rglob("*") if path.is_file() and b"Trial 3 of" in path.read_bytes()]


def test_a_pool_without_a_calibration_gains_one_and_a_review_threshold(
    source, refitted, encounters, evaluate
):
    def measured(release):
        flags = ("--release", release, "--max-error", 0.1, "--coverage", 0.9, "--json")
        return evaluate(encounters, None, *flags)[1]["questions"][READMISSION]

    before, after = measured(source), measured(refitted)
    assert after["metrics"]["log_loss"]["value"] < before["metrics"]["log_loss"]["low"]
    assert (before["review"]["unmarked"], before["sets"]["mean_size"]["value"]) == (0, 3)
    assert "cannot be promised" in before["notes"][0]
    assert after["review"]["unmarked_share"]["value"] > 0.5
    assert after["review"]["unmarked_error"]["value"] <= 0.1
    assert after["sets"]["coverage"]["value"] >= 0.9
    assert (before["seen"], after["seen"]["calibrated"]) == (None, 480)
    assert "used to calibrate" in after["notes"][0]
    assert "weighted_kappa" in after["metrics"]


def test_stored_answers_are_marked_as_predict_marks_them(refitted, encounters, evaluate):
    release, flags = medroute.load(refitted), ("--release", refitted, "--json")
    plain, marked = release.predict(encounters), release.predict(encounters, max_error=0.1, coverage=0.99)
    later = evaluate(encounters, plain, *flags, "--max-error", 0.1, "--coverage", 0.99)
    found, expected = (
        run[1]["questions"][READMISSION] for run in (later, evaluate(encounters, marked, *flags))
    )
    assert (found["review"], found["sets"]) == (expected["review"], expected["sets"])
    assert found["review"]["unmarked"] > 0


def test_the_refit_keeps_the_exchange_exact_and_the_reading_checks_show_it(refitted, base, evaluate):
    assert read_calibration(refitted / EVIDENCE / "calibration.json")["mirror"] == [1, 0, 2]
    status, result, _ = evaluate(
        PROMPTS[:8], None, "--release", refitted, "--base", base, "--reading-checks", "--json"
    )
    figures = result["questions"][EVIDENCE]
    checks = figures["reading_checks"]
    assert (status, checks["swap"]["agreement"]["value"]) == (0, 1)
    assert checks["swap"]["metrics"]["log_loss"] == pytest.approx(figures["metrics"]["log_loss"], abs=1e-6)
    assert [checks["swap"][part]["n"] for part in ("time_point_comparator", "other_comparator")] == [2, 6]
    assert [(checks[name]["n"], checks[name]["refused"]) for name in ("none", "title")] == [(8, 0)] * 2
    assert checks["other_article"]["refused_share"]["value"] > 0.5


def test_the_reading_checks_are_what_predicting_the_changed_records_gives(miniature, base, evaluate):
    release, records = medroute.load(miniature / "release", base=base, guards=False), PROMPTS[:8]

    def probabilities(change):
        changed = [record | {"state": record["state"] | change(record["state"])} for record in records]
        return np.array([list(answer["probabilities"].values()) for answer in release.predict(changed)])

    flags = ("--release", miniature / "release", "--base", base, "--reading-checks")
    checks = evaluate(records, None, *flags, "--json")[1]["questions"][EVIDENCE]["reading_checks"]
    labels, mirror = np.arange(8) % 3, np.array([1, 0, 2])
    swapped = probabilities(lambda s: {"intervention": s["comparator"], "comparator": s["intervention"]})
    for name, found, truth in [
        ("none", probabilities(lambda state: {"article": ""}), labels),
        ("title", probabilities(lambda state: {"article": state["article"].split("\n")[0]}), labels),
        ("swap", swapped, mirror[labels]),
    ]:
        expected = -np.log(found[np.arange(8), truth]).mean()
        assert checks[name]["metrics"]["log_loss"]["value"] == pytest.approx(expected, abs=1e-4)
    before = probabilities(lambda state: {}).argmax(axis=1)
    for name, rows in {"exchange_share": before < 2, "stay_share": before == 2}.items():
        expected = (swapped.argmax(axis=1) == mirror[before])[rows].mean() if rows.any() else None
        assert checks["swap"][name]["value"] == expected
    assert "With another trial's article" in evaluate(records, None, *flags)[1]


@pytest.mark.parametrize("start", ["TITLE: Aspirin for pain", "# Aspirin for pain", "Aspirin for pain"])
def test_the_title_alone(start):
    assert title_of(f"{start}\n\nResults\n\nPain fell with aspirin (p = 0.01).") == start


def test_records_that_the_model_learned_from_do_not_calibrate_it(source, base, encounters, tmp_path, capsys):
    release = shutil.copytree(source, tmp_path / "trained")
    learned = [to_record(record, "", 1) for record in encounters[:100]]
    record_training(release / READMISSION, trained=learned, calibrated=[], seeds=[0])
    manifest.write_manifest(release)
    assert run_calibrate(release, base, [*encounters[:200], encounters[200] | {"label": "?"}], tmp_path) == 1
    out, err = capsys.readouterr()
    assert f"{READMISSION}: 100 records" in out
    assert all(word in out for word in ("temperature_intercepts", "vector", "dirichlet_odir", "chosen"))
    assert "left out: 101" in err


def test_a_refused_calibration_leaves_nothing(source, base, encounters, tmp_path, capsys):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "notes.txt").write_text("mine")
    for records, out, message in [
        (encounters[:10], None, "30 at least"),
        (encounters, tmp_path / "taken", "exists already"),
        (encounters, source / "new", "inside the release"),
    ]:
        assert run_calibrate(source, base, records, tmp_path, out) == 2
        assert message in capsys.readouterr().err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["labelled.jsonl", "notes.txt", "taken"]
    assert not manifest.verify(source)
