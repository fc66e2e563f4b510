import json
import shutil

import pytest
from studies import contents, patients, run, write_csv, write_lines

import medroute
from medroute.release import manifest
from medroute.release.results import read_bar, read_results


def card(release):
    return (release / "MODEL_CARD.md").read_text()


def predict(release, records, out):
    assert run("predict", "--release", release, "--records", records, "--out", out) == 0
    return out


def answers_of(rows, sure):
    """A system that knows the labels, and gives each the probability `sure`."""
    for row in rows:
        probabilities = {str(n): sure if n == row["label"] else (1 - sure) / 2 for n in range(3)}
        yield {"id": row["id"], "qid": "risk", "probabilities": probabilities, "answer": str(row["label"])}


def test_freezing_again_gives_the_same_bytes_and_keeps_the_results(tested, data):
    before = contents(tested)
    assert run("freeze", tested) == 0
    assert contents(tested) == before
    assert run("freeze", tested, *data) == 0
    assert contents(tested) == before


def test_the_card_has_evaluates_figures_and_the_provenance(study, capsys):
    assert run("evaluate", "--release", study / "tested", "--records", study / "test.csv", "--json") == 0
    evaluated, text = json.loads(capsys.readouterr().out), card(study / "tested")
    loss = evaluated["questions"]["risk"]["metrics"]["log_loss"]
    assert f"{loss['value']:.4f} ({loss['low']:.4f} to {loss['high']:.4f})" in text
    assert manifest.sha256(study / "train.csv") in text
    for expected in ("logistic regression baseline", "| seeds | 20260927", "catboost 1.", "risk/recipe.toml"):
        assert expected in text
    assert manifest.digest(study / "tested") == manifest.digest(study / "release")


def test_the_bar_is_on_disk_before_the_test_records_are_opened(release, tmp_path):
    rival = write_lines(tmp_path / "rival.jsonl", answers_of(patients(200, 3), 0.9))
    assert (
        run("freeze", release, "--reference", "risk", "Rival", rival, "--test", tmp_path / "absent.csv") == 2
    )
    assert read_bar(release / "risk").reference == "Rival"
    assert not manifest.verify(release)


def test_a_failed_criterion_is_shown_and_its_reference_cannot_be_swapped(release, data, tmp_path, capsys):
    strong = write_lines(tmp_path / "strong.jsonl", answers_of(patients(200, 3), 0.99))
    assert run("freeze", release, "--reference", "risk", "Oracle", strong, *data) == 0
    assert "FAILED: criteria 3, 4" in card(release)
    assert "Reference system: **Oracle**" in card(release)
    assert run("audit", release, *data) == 0
    assert capsys.readouterr().out.count("NOT MET") == 2

    weak = write_lines(tmp_path / "weak.jsonl", answers_of(patients(200, 3), 0.1))
    assert run("freeze", release, "--reference", "risk", "Oracle", weak, *data) == 2
    assert "cannot change" in capsys.readouterr().err


def test_a_reference_must_answer_every_test_record(release, data, tmp_path, capsys):
    partial = write_lines(tmp_path / "partial.jsonl", answers_of(patients(199, 3), 0.9))
    assert run("freeze", release, "--reference", "risk", "Rival", partial, *data) == 2
    assert '"3-199"' in capsys.readouterr().err


def test_an_answers_file_serves_only_if_this_release_gives_it(study, release, data, tmp_path, capsys):
    forged = [a | {"release": manifest.digest(release)} for a in answers_of(patients(200, 3), 0.99)]
    assert run("freeze", release, *data, "--answers", write_lines(tmp_path / "other.jsonl", forged)) == 2
    assert "not this release's" in capsys.readouterr().err

    manifest.thaw(release, "risk")
    unfrozen = predict(release, study / "test.csv", tmp_path / "answers.jsonl")
    assert run("freeze", release, *data, "--answers", unfrozen) == 0
    assert read_results(release / "risk").systems == read_results(study / "tested/risk").systems


def test_a_changed_model_is_frozen_only_on_request_and_loses_its_results(tested, capsys):
    stored = json.loads((tested / "risk/calibration.json").read_text())
    (tested / "risk/calibration.json").write_text(
        json.dumps(stored | {"family": "temperature", "params": [1]})
    )
    assert run("freeze", tested) == 2
    assert "changed: risk/calibration.json" in capsys.readouterr().err
    assert run("freeze", tested, "--accept-changes") == 0
    assert read_results(tested / "risk") is None
    assert "not tested" in card(tested)
    assert run("audit", tested) == 0


def test_test_records_that_the_model_learned_from_are_said_and_fail_the_audit(study, release, tmp_path):
    leaky = write_csv(tmp_path / "leaky.csv", patients(100, 3) + patients(20, 1) + patients(10, 2))
    flags = ["--test", leaky, "--train", study / "train.csv", study / "validation.csv"]
    assert run("freeze", release, *flags) == 0
    assert "20 of the records were in the release's training data; 10 of the records were used" in card(
        release
    )
    assert "| identical states | 30 | 30 |" in card(release)
    assert run("audit", release, *flags) == 1


def test_unanswerable_test_records_are_counted_in_the_card(study, release, tmp_path):
    rows = patients(100, 3)
    rows[0]["pressure"] = "high"
    flags = ["--test", write_csv(tmp_path / "test.csv", rows), "--train", study / "train.csv"]
    assert run("freeze", release, *flags) == 0
    assert "99 are scored, which leaves out 1 failed" in card(release)


def test_users_records_become_known_answers_only_on_request(release, tmp_path):
    known = write_csv(tmp_path / "known.csv", [{"pressure": 123.45, "ward": "East", "weight": 67}])
    assert run("freeze", release, "--known", known) == run("freeze", release) == 0
    assert "123.45" in (release / "risk/audit/known_answers.json").read_text()


def test_a_published_release_keeps_its_notice_licence_and_answers(miniature, tmp_path):
    copy = shutil.copytree(miniature / "release", tmp_path / "copy")
    (copy / "NOTICE").write_text("Copyright the first author\n")
    (copy / "LICENSE").write_text("Their terms\n")
    for _ in range(2):
        assert run("freeze", copy, "--base", miniature / "base") == 0
    assert (copy / "NOTICE").read_text().count("Copyright the first author") == 1
    assert (copy / "LICENSE").read_text() == "Their terms\n"
    assert medroute.load(copy).digest == medroute.load(miniature / "release").digest
    assert len(list(copy.glob("*/audit/known_answers.json"))) == 3
    assert run("audit", copy, "--base", miniature / "base") == 0


def test_the_built_in_questions_are_measured_and_checked_across_questions(miniature, tmp_path):
    copy, base = shutil.copytree(miniature / "release", tmp_path / "copy"), miniature / "base"
    records = [json.loads(line) for line in (miniature / "records.jsonl").read_text().splitlines()]
    abstract = next(r["state"]["contexts"] for r in records if r["qid"] == "pubmedqa_answer")
    prompts = [record for record in records if record["qid"] == "evidence_effect"]
    for record in prompts:
        record["state"]["article"] = record["state"]["article"][:2500]
        record["evidence"] = [[0, 2500]]
    training, test = [], []
    for qid in ("evidence_effect", "pubmedqa_answer", "readmit_window"):
        labelled = [r | {"label": n % 2} for n, r in enumerate(r for r in records if r["qid"] == qid)]
        test += labelled[:2]
        training += labelled[2:]
    prompts[-1]["state"]["article"] += " ".join(part["text"] for part in abstract)
    flags = ["--test", write_lines(tmp_path / "test.jsonl", test), "--base", base]
    flags += ["--train", write_lines(tmp_path / "train.jsonl", training)]
    assert run("freeze", copy, *flags) == 0
    assert "| evidence_effect | 6 | n-grams | 1 | 1 |" in card(copy).partition("## pubmedqa_answer")[2]
    assert "a quote overlaps the marked evidence: 1.0000" in card(copy)
    assert run("audit", copy, *flags) == 1


def test_someones_own_card_is_not_overwritten(release):
    (release / "MODEL_CARD.md").write_text("My card")
    assert run("freeze", release) == 2
    assert card(release) == "My card"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train", "train.csv"], "add --test"),
        (["--test", "test.csv"], "with --train"),
        (["--reference", "rsik", "Rival", "test.csv"], "no question rsik"),
    ],
)
def test_incomplete_flags_are_explained(study, release, monkeypatch, capsys, flags, message):
    monkeypatch.chdir(study)
    assert run("freeze", release, *flags) == 2
    assert message in capsys.readouterr().err
