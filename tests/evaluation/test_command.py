"""`medroute evaluate` on answers files."""

import csv

import numpy as np
import pytest

from medroute.evidence_effect.route import QUESTION
from medroute.records.jsonl import write_jsonl

QID, OPTIONS = QUESTION.qid, QUESTION.options


@pytest.fixture
def figures(evaluate):
    return lambda *given, **more: evaluate(*given, "--json", **more)[1]["questions"][QID]


def right(record, answer):
    return answer["answer"] == OPTIONS[record["label"]]


def test_order_and_spelling_change_nothing(made, figures):
    records, answers, _ = made
    named = [record | {"label": OPTIONS[record["label"]].upper()} for record in records]
    turned = [
        answer | {"id": str(answer["id"]), "probabilities": dict(reversed(answer["probabilities"].items()))}
        for answer in reversed(answers)
    ]
    assert figures(named, turned) == figures(records, answers)


def test_every_record_that_is_not_scored_is_counted_and_shown(made, evaluate):
    records, answers, _ = made
    hits = sum(map(right, records[6:], answers[6:]))
    answers[0] = {"id": 0, "qid": QID, "error": "the article is empty"}
    answers[1]["id"] = "someone else"
    answers[2]["probabilities"] = dict.fromkeys(OPTIONS, 0.5)
    answers[3]["probabilities"] = {"yes": 1.0}
    answers.append(answers[4] | {"probabilities": dict.fromkeys(OPTIONS, 1 / 3)})
    records[5]["label"] = "higher"
    records += [records[7], {"id": 1, "qid": "unheard_of", "state": {}}, "not a record"]

    status, result, _ = evaluate(records, answers, "--json")

    found = result["questions"][QID]
    lost = {"failed": 4, "missing": 1, "unlabelled": 1, "unreadable": 1, "answers_without_record": 1}
    assert (status, found["counts"]) == (1, {"records": 121, "scored": 114, **lost})
    assert (len(found["problems"]), len(result["problems"])) == (7, 2)
    assert found["metrics"]["accuracy"]["value"] == pytest.approx(hits / 114)
    assert found["accuracy_with_unanswered_as_wrong"] == pytest.approx(hits / 119)
    text = evaluate(records, answers)[1]
    for shown in ("114 of 121", "the article is empty", "twice", "sum to 1", '"higher"', "unheard_of"):
        assert shown in text


def test_no_matching_answer_and_one_record_are_both_reported(made, evaluate):
    records, answers, _ = made
    status, text, _ = evaluate(records, [])
    assert (status, "0 of 120 records scored" in text) == (1, True)
    status, text, _ = evaluate(records[:1], answers[:1])
    assert (status, "Main figures" in text) == (0, True)


def test_differences_are_paired_on_the_records_that_both_answered(made, evaluate, figures):
    records, answers, worse = made
    same = figures(records, answers, against=answers)["against"]["against"]
    assert same["difference"]["log_loss"] == {"value": 0, "low": 0, "high": 0}
    status, result, _ = evaluate(records, answers, "--json", against=worse[:90])
    part = result["questions"][QID]["against"]["against"]
    ours, theirs = (sum(map(right, records[:90], lines)) / 90 for lines in (answers, worse))
    assert (status, part["n"], part["unanswered"]) == (1, 90, 30)
    assert part["difference"]["accuracy"]["value"] == pytest.approx(ours - theirs)
    assert part["difference"]["log_loss"]["high"] < 0
    assert [part["hand_off"][end]["least_confident"] for end in (0, -1)] == pytest.approx([ours, theirs])


def test_subgroups_have_their_sizes_and_their_own_figures(made, figures):
    records, answers, _ = made
    for record in records[:100]:
        record["group"] |= {"sex": "Female" if record["id"] < 30 else "Male", "patient": record["id"]}
    found = figures(records, answers)["subgroups"]
    sexes = found["sex"]["groups"]
    assert {name: group["n"] for name, group in sexes.items()} == {"Female": 30, "Male": 70, "unknown": 20}
    assert sexes["Female"]["metrics"]["ece"] == figures(records[:30], answers[:30])["metrics"]["ece"]
    assert (set(found), found["patient"]) == ({"sex", "patient"}, {"values": 101, "groups": {}})


def test_review_marks_sets_and_quotes(made, answers_of, figures):
    records = [record | {"label": 0} for record in made[0][:4]]
    answers = answers_of(records, np.eye(3)[[0, 0, 1, 2]])
    extras = zip(
        [False, False, False, True],
        [OPTIONS[:1], OPTIONS[:1], OPTIONS[:2], OPTIONS[2:]],
        [[(19, 25)], [(20, 30), (5, 11)], [], [(0, 5)]],
        strict=True,
    )
    for answer, (marked, members, spans) in zip(answers, extras, strict=True):
        quotes = [{"text": "", "start": start, "end": end, "section": ""} for start, end in spans]
        answer |= {"needs_review": marked, "answer_set": members, "evidence": quotes}
    for record in records[:3]:
        record["evidence"] = [[10, 20]]
    found = figures(records, answers)

    def values(part):
        return {key: cell["value"] if isinstance(cell, dict) else cell for key, cell in found[part].items()}

    review = {"unmarked": 3, "marked": 1, "unmarked_share": 0.75, "unmarked_error": 1 / 3, "marked_error": 1}
    assert values("review") == review
    assert values("sets") == {"n": 4, "coverage": 0.75, "mean_size": 1.25, "single_share": 0.75}
    assert values("quotes") == {"n": 3, "any_overlaps": 2 / 3, "first_overlaps": 1 / 3}


def test_the_prior_can_come_from_training_records(made, figures, tmp_path):
    records, answers, _ = made
    write_jsonl(tmp_path / "train.jsonl", [records[0] | {"label": label} for label in (0, 1, 2, 2)])
    found = figures(records, answers, "--prior", tmp_path / "train.jsonl")
    assert found["prior_shares"] == [0.25, 0.25, 0.5]
    assert found["prior"]["log_loss"]["value"] > figures(records, answers)["prior"]["log_loss"]["value"]


def test_a_sheet_gives_the_same_figures(made, figures, tmp_path):
    records, answers, _ = made
    (tmp_path / "trial.txt").write_text("Pain was lower with a than with b.")
    with (tmp_path / "sheet.csv").open("w", newline="") as file:
        rows = [[r["id"], "a", "b", "pain", "trial.txt", OPTIONS[r["label"]], r["id"] // 3] for r in records]
        header = ["ID", "Intervention", "Comparator", "Outcome", "Article", "Label", "PMCID"]
        csv.writer(file, delimiter=";").writerows([header, *rows])
    assert figures(None, answers, "--records", tmp_path / "sheet.csv") == figures(records, answers)


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        (lambda record: record | {"label": None}, [], "no label"),
        (lambda record: record | {"label": record["label"] + 1}, [], "count from 1"),
        (dict, ["--max-error", "0.1"], "--release"),
        (dict, ["--report", "report.pdf"], "HTML"),
        (dict, ["--report", "no/such/folder/report.html"], "folder"),
        (dict, ["--against", "other.csv"], "JSON Lines"),
    ],
)
def test_what_cannot_run_says_why(made, evaluate, change, flags, message):
    status, out, err = evaluate([change(record) for record in made[0]], made[1], *flags)
    assert (status, out, message in err) == (2, "", True)
