import json

import pytest
from studies import CUES, DESIGN, contents, run, sentences, train, write_base, write_csv

import medroute
from medroute.own_questions.default_recipe import answer_words, cloze_prompt
from medroute.own_questions.definition import Definition
from medroute.reader.sequence import Tokenizer


@pytest.fixture(scope="module")
def trained(base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    assert train(folder, "design", DESIGN, sentences(300, 1), sentences(60, 2), "--base", base) == 0
    return folder


def predict(folder, *texts):
    return medroute.load(folder / "release").predict([{"state": {"text": t}} for t in texts], qid="design")


def reader_config(folder):
    return json.loads((folder / "release/design/design_reader/config.json").read_text())


def test_a_masked_base_learns_to_fill_in_the_options_names(trained):
    rows = sentences(100, 3)
    answers = predict(trained, *(row["text"] for row in rows))
    assert sum(answer["answer"] == row["label"] for answer, row in zip(answers, rows, strict=True)) > 80
    assert reader_config(trained)["words"] == [" trial", " cohort", " survey"]
    assert not any(
        cue.encode() + b" word" in b"".join(contents(trained / "release").values()) for cue in CUES.values()
    )


def test_cut_text_has_a_note_and_no_text_is_an_error(trained):
    long, empty = predict(trained, "randomised " * 500, " ")
    assert "cut" in long["notes"][0]
    assert "nothing to read" in empty["error"]


def test_it_is_evaluated_frozen_and_audited(trained, tmp_path):
    test, release = write_csv(tmp_path / "test.csv", sentences(80, 3)), trained / "release"
    assert run("evaluate", "--release", release, "--records", test) == 0
    assert run("freeze", release, "--test", test, "--train", trained / "train.csv") == 0
    assert "| design | 300 | n-grams | 0 | 0 |" in (release / "MODEL_CARD.md").read_text()
    assert run("audit", release, "--test", test, "--train", trained / "train.csv") == 0


def test_a_causal_base_gets_layas_head_and_near_copies_are_reported(tmp_path, capsys):
    noul = {"type": "noul", "instructions": "Is it a trial?"}
    training, validation = (
        [{"text": row["text"] + " word1", "label": row["label"] == "trial"} for row in sentences(n, n)]
        for n in (100, 50)
    )
    validation[0] = training[0] | {"text": training[0]["text"] + " word2"}
    assert (
        train(tmp_path, "design", noul, training, validation, "--base", write_base(tmp_path / "b", "llama"))
        == 0
    )
    assert "1 of 50 validation records share half" in capsys.readouterr().err
    assert reader_config(tmp_path)["head"] == "laya"
    trial, survey = predict(
        tmp_path, *(f"word3 {cue} word4 {cue} word5 word1" for cue in ("randomised", "asked"))
    )
    assert trial["p_true"] > 0.5 > survey["p_true"]


@pytest.mark.parametrize(
    ("type", "criteria", "words", "meanings"),
    [
        ("choice", {"Trial study": "x", "cohort study": ""}, ["trial", "cohort"], "(Trial study: x)"),
        ("choice", ["unheard", "of"], ["A", "B"], "A (unheard), B (of)"),
        ("score", ["mild", "severe"], ["0", "1"], "0 (mild), 1 (severe)"),
        ("noul", None, ["no", "yes"], "no, yes"),
        ("choice", [f"kind {n}x" for n in range(30)], [], ""),
    ],
)
def test_each_option_gets_a_word_of_its_own(base, type, criteria, words, meanings):
    question = Definition(type, "Which?", criteria).question("q")
    found = answer_words(question, Tokenizer(base / "tokenizer.json"))
    assert found == [f" {word}" for word in words]
    assert meanings in cloze_prompt(question, found)
