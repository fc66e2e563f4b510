import json
from pathlib import Path

import pytest
from studies import patients, run, write_csv

import medroute
from medroute.release import manifest

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def failures(capsys):
    """Audit a release, and give the subjects of the checks that failed."""

    def audit(*words):
        capsys.readouterr()
        status = run("audit", *words)
        lines = capsys.readouterr().out.splitlines()
        failed = [line[8:].partition(":")[0] for line in lines if line.startswith("FAIL")]
        assert status == bool(failed)
        return failed

    return audit


def edit(release, name, change):
    """Change a stored file and list it again, so that its checksum alone shows nothing."""
    content = json.loads((release / name).read_text())
    change(content)
    (release / name).write_text(json.dumps(content))
    manifest.write_manifest(release)


def test_a_sound_release_passes_and_says_what_was_left_out(tested, data, capsys):
    assert run("audit", tested, *data) == 0
    out = capsys.readouterr().out
    assert all(f"risk {check}:" in out for check in ("known answers", "figures", "bar 1", "bar 4", "overlap"))
    assert "skip" not in out
    assert run("audit", tested) == 0
    assert "could not be made: 1" in capsys.readouterr().out


def test_a_changed_file_fails(tested, failures):
    (tested / "risk/pool.json").write_text("{}")
    assert failures(tested) == ["files"]


def test_a_swapped_model_fails_its_known_answers_and_its_card(tested, failures):
    edit(tested, "risk/pool.json", lambda pool: pool.update(T=pool["T"] * 1.1))
    assert failures(tested) == ["risk known answers", "risk card"]


def test_a_figure_that_does_not_hold_fails(tested, data, failures):
    def flatter(results):
        results["systems"]["this release"]["log_loss"]["value"] -= 0.01

    edit(tested, "risk/audit/results.json", flatter)
    assert failures(tested) == ["risk card"]
    assert run("freeze", tested) == 0  # the card now shows the false figure
    assert failures(tested, *data) == ["risk figures"]


def test_a_failed_criterion_that_the_card_hides_fails(tested, study, failures):
    def perfect(reference):
        rows = patients(200, 3)
        reference["rows"] = [" ".join(str(float(n == row["label"])) for n in range(3)) for row in rows]

    edit(tested, "risk/audit/reference.json", perfect)
    edit(tested, "risk/audit/results.json", lambda results: [v.update(passed=True) for v in results["bar"]])
    assert run("freeze", tested) == 0
    assert {"risk bar 3", "risk bar 4"} <= set(failures(tested, "--test", study / "test.csv"))


def test_other_records_than_the_cards_prove_nothing(tested, study, tmp_path, failures):
    other = write_csv(tmp_path / "other.csv", patients(200, 9))
    assert failures(tested, "--test", other) == ["risk figures"]
    assert failures(tested, "--test", study / "test.csv", "--train", other) == ["risk overlap"]


def test_unknown_keys_are_ignored_and_a_newer_format_is_refused(tested, capsys):
    edit(tested, "risk/audit/results.json", lambda results: results.update(added_later=[1]))
    assert run("audit", tested) == 0
    edit(tested, "risk/audit/results.json", lambda results: results.update(format=2))
    assert run("audit", tested) == 2
    assert "Upgrade medroute" in capsys.readouterr().err


def test_a_release_in_the_first_format_still_opens_answers_and_passes(capsys):
    """Never make these files again: they stand for the releases that users have already frozen."""
    release, flags = FORMAT_1 / "release", ["--base", FORMAT_1 / "base", "--precision", "float32"]
    assert run("audit", release, *flags, "--test", FORMAT_1 / "test.jsonl") == 0
    out = capsys.readouterr().out
    assert all(
        f"pass    {qid} {check}" in out for qid in ("design", "risk") for check in ("known", "figures")
    )

    records = [json.loads(line) for line in (FORMAT_1 / "test.jsonl").read_text().splitlines()]
    expected = [json.loads(line) for line in (FORMAT_1 / "answers.jsonl").read_text().splitlines()]
    answers = medroute.load(release, base=str(FORMAT_1 / "base"), precision="float32").predict(records)
    for answer, earlier in zip(answers, expected, strict=True):
        assert answer["release"] == earlier["release"]
        assert answer["probabilities"] == pytest.approx(earlier["probabilities"], abs=1e-4)

    assert run("evaluate", "--release", release, *flags, "--records", FORMAT_1 / "trained.jsonl") == 0
    assert capsys.readouterr().out.count("5 of the records were in the release's training data") == 2
