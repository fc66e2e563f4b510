import json
import shutil

import pytest

import medroute
from medroute.errors import MedrouteError
from medroute.records.record import Answer, Failure
from medroute.router.handoff import _combine

QID = "pubmedqa_answer"


@pytest.fixture(scope="module")
def weaker(release, of, tmp_path_factory):
    """The same reader under another calibration, with a threshold that half of its answers are below."""
    folder = tmp_path_factory.mktemp("weaker")
    for qid in QID, "readmit_window":
        shutil.copytree(release.folder / qid, folder / qid)
    path = folder / QID / "calibration.json"
    stored = json.loads(path.read_text()) | {"family": "temperature", "params": [1.0]}
    path.write_text(json.dumps(stored))
    confidences = sorted(
        a["confidence"] for a in medroute.load(folder, **vars(release.settings)).predict(of(QID))
    )
    middle = len(confidences) // 2
    path.write_text(json.dumps(stored | {"hand_off_below": sum(confidences[middle - 1 : middle + 1]) / 2}))
    return medroute.load(folder, **vars(release.settings))


def test_the_least_confident_answers_are_the_stronger_release_s(weaker, release, of):
    records = [*of(QID), *of("readmit_window")]
    own, strong = weaker.predict(records), release.predict(records)
    unsure = sorted(range(len(of(QID))), key=lambda row: own[row]["confidence"])[: len(of(QID)) // 2]
    for row, answer in enumerate(weaker.predict(records, hand_off=release)):
        if row in unsure:
            assert answer["release"] == release.digest != weaker.digest
            assert answer["probabilities"] == pytest.approx(strong[row]["probabilities"], abs=1e-4)
            assert "handed off by s7_b3" in answer["notes"][-1]
        else:
            assert answer == own[row]


def test_the_command_hands_off(weaker, release, of, predict, save):
    flags = "--release", weaker.folder, "--hand-off", release.folder, "--hand-off-base", release.settings.base
    done = predict(*flags, "--records", save(of(QID)), "--max-error", "0.1")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert sum(answer["release"] == release.digest for answer in answers) == len(answers) // 2 > 0
    assert all(answer["needs_review"] for answer in answers)


def test_a_release_without_a_threshold_says_how_to_fit_one(release, weaker):
    with pytest.raises(MedrouteError, match=r"no hand-off threshold.*calibrate"):
        release.predict([], hand_off=weaker)


def answer(top, **review):
    return Answer(
        1, QID, "s", dict.fromkeys(["yes", "no", "maybe"], 0.2) | {top: 0.6}, top, 1, [], 0.6, **review
    )


def test_the_first_answer_stands_when_the_stronger_release_fails_on_it():
    kept = _combine(answer("yes"), Failure(1, QID, "too long"))
    assert kept.answer == "yes" and "too long" in kept.notes[0]


@pytest.mark.parametrize(("top", "marked", "members"), [("no", False, ["no"]), ("yes", True, ["yes", "no"])])
def test_a_disagreement_is_marked_and_joins_the_set(top, marked, members):
    combined = _combine(answer("no", needs_review=False, answer_set=["no"]), answer(top))
    assert (combined.answer, combined.needs_review, combined.answer_set) == (top, marked, members)
