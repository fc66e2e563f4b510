import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import medroute
from medroute.calibration.families import Calibration
from medroute.errors import MedrouteError
from medroute.records.question import Question
from medroute.records.record import Failure, Record
from medroute.router import batches
from medroute.router.answers import AnswerMaker
from medroute.router.routes import BUILT_IN
from medroute.router.scoring import score_states
from medroute.specialist import Route, Scores, Settings, parse_each


def backwards(value):
    if isinstance(value, dict):
        return {key: backwards(value[key]) for key in reversed(value)}
    return [backwards(item) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("rewrite", [list, backwards])
def test_the_miniature_release_gives_the_published_answers(release, golden, rewrite):
    records, expected = golden
    for answer, published in zip(release.predict(rewrite(records)), expected, strict=True):
        assert list(answer)[:7] == ["id", "qid", "system", "probabilities", "answer", "passes", "notes"]
        assert all(answer[key] == published[key] for key in ("id", "qid", "system", "answer", "passes"))
        assert list(answer["probabilities"]) == list(published["probabilities"])
        assert answer["probabilities"] == pytest.approx(published["probabilities"], abs=1e-4)
        assert answer["confidence"] == max(answer["probabilities"].values())
        assert answer["release"] == release.digest
        assert ("expected_level" in answer) == (answer["qid"] == "readmit_window")


def test_each_bad_record_fails_alone_in_its_place(release, of):
    good = [of("readmit_window")[0], of("pubmedqa_answer")[0], of("readmit_window")[1]]
    bad = {
        'did you mean "readmit_window"': good[0] | {"id": "a", "qid": "readmit-window"},
        "an earlier record has this id": good[0],
        "time_in_hospital": good[0] | {"id": "b", "state": good[0]["state"] | {"time_in_hospital": "four"}},
        "contexts": good[1] | {"id": "c", "state": {"question": "Does it?"}},
        "expected an object": 7,
    }
    answers = release.predict([good[0], *bad.values(), *good[1:]])
    for words, failure in zip(bad, answers[1:6], strict=True):
        assert list(failure) == ["id", "qid", "error"] and words in failure["error"]
    assert [answers[0], *answers[6:]] == release.predict(good)


@given(st.lists(st.integers(0, 60) | st.integers(0, 60).map(str), max_size=120))
def test_a_repeated_id_is_found_across_batches(ids):
    records = [Record(id, "pubmedqa_answer", {}) for id in ids]
    screened = [record for batch in batches.screen(records, BUILT_IN) for record in batch.screened]
    texts = list(map(str, ids))
    assert [isinstance(r, Failure) for r in screened] == [t in texts[:n] for n, t in enumerate(texts)]


def test_answers_come_before_the_input_ends(release, of):
    def endless():
        for number in range(batches.READER_RECORDS):
            yield Record(number, "pubmedqa_answer", of("pubmedqa_answer")[0]["state"])
        pytest.fail("read past the first batch")

    assert next(release.stream(endless()))[1].id == 0


def test_logits_are_the_answers_before_calibration(release, of, monkeypatch):
    monkeypatch.setattr(batches, "READER_RECORDS", 2)
    records = [Record(r["id"], r["qid"], r["state"]) for r in of("pubmedqa_answer")[:4]]
    scores = release.logits([*records[:3], Record("bad", "pubmedqa_answer", {}), records[3]])
    assert list(scores.errors) == [3] and scores.passes == [1, 1, 1, 0, 1]
    calibration = Calibration.load(release.folder / "pubmedqa_answer/calibration.json")
    answered = [list(answer.probabilities.values()) for _, answer in release.stream(records)]
    assert calibration.apply(scores.logits[[0, 1, 2, 4]]) == pytest.approx(np.array(answered), abs=1e-5)


def test_a_changed_file_is_refused(miniature, tmp_path, of):
    pool = shutil.copytree(miniature / "release", tmp_path / "release") / "readmit_window/pool.json"
    pool.write_text(json.dumps(json.loads(pool.read_text()) | {"T": 2}))
    with pytest.raises(MedrouteError, match=r"changed: readmit_window/pool\.json"):
        medroute.load(tmp_path / "release").predict(of("readmit_window"))


def test_explain_adds_contributions_and_changes_no_answer(release, of):
    explained = medroute.load(release.folder, explain=True).predict(of("readmit_window")[:2])
    assert all(answer.pop("contributions") for answer in explained)
    assert explained == release.predict(of("readmit_window")[:2])


def typed(kind, probabilities, folder, max_error=None, coverage=None):
    options = tuple("abc"[: len(probabilities[0])])
    maker = AnswerMaker(Question("q", kind, "", options, options, ()), folder, "digest", max_error, coverage)
    records = [Record(n, "q", {}) for n in range(len(probabilities))]
    return maker.answers(records, Scores(np.log(probabilities), [0] * len(records)), "system")


def test_each_type_of_question_adds_its_own_key(tmp_path):
    [score], [choice] = (typed(kind, [[0.2, 0.3, 0.5]], tmp_path) for kind in ("score", "choice"))
    [noul] = typed("noul", [[0.8, 0.2]], tmp_path)
    assert (score.expected_level, score.confidence) == pytest.approx((1.3, 0.5))
    assert (noul.p_true, noul.confidence) == pytest.approx((0.2, 0.8))
    assert {choice.expected_level, choice.p_true, choice.needs_review, choice.answer_set} == {None}


def test_review_marks_and_sets_follow_the_stored_statistics(tmp_path):
    probabilities = [[0.9, 0.06, 0.04], [0.1, 0.3, 0.6]]
    unfitted = typed("choice", probabilities, tmp_path, 0.1, 0.9)
    assert all(a.needs_review and a.answer_set == list("abc") for a in unfitted)
    assert "cannot be promised" in unfitted[0].notes[0]

    step = {
        "answers": 400,
        "errors": 8,
        "effective_answers": 400,
        "expected_error": 0.02,
        "error_bound": 0.04,
    }
    stored = {
        "review_steps": [step | {"confidence": 0.8}],
        "set_floors": [{"coverage": 0.9, "probability": 0.2}],
    }
    (tmp_path / "calibration.json").write_text(json.dumps(stored))
    fitted = typed("choice", probabilities, tmp_path, 0.1, 0.9)
    assert [(a.needs_review, a.answer_set, a.notes) for a in fitted] == [
        (False, ["a"], []),
        (True, ["b", "c"], []),
    ]


def test_a_score_that_is_not_a_number_fails_its_record():
    question = Question("q", "noul", "", ("a", "b"), ("a", "b"), ())
    route = Route(question, lambda states, _: parse_each(lambda state, _: state["x"], states), None, "trees")
    states = [{"x": [0, 1]}, {"x": [np.nan, 1]}, {"x": [0, np.inf]}]
    scores = score_states(states, route, Settings(), lambda values: Scores(np.array(values), [0] * 3))
    assert list(scores.errors) == [1, 2] and np.isfinite(scores.logits).all()
