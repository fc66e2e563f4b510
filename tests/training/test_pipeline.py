"""`medroute train` from records to answers, with the shipped recipes shrunk to a tiny base."""

import json
import random
import re
import shutil

import pytest

import medroute
from medroute.cli import main
from medroute.release.locate import embedded
from medroute.release.provenance import read_provenance

SMALL = {"epochs": 0.1, "projection": 64, "max_len": 160, "batch": 8, "compile": "false", "frozen_layers": 1}
SMALL |= {"layers": 2, "from_layer": 1}


def shrunk(qid, name, folder, base):
    folder.mkdir()
    for path in (embedded() / qid).glob("*.toml"):
        text = re.sub(r"(?m)^base_revision.*\n", "", path.read_text())
        for key, value in (SMALL | {"base": json.dumps(str(base))}).items():
            text = re.sub(rf"(?m)^{key} = .*", lambda _, line=f"{key} = {value}": line, text)
        (folder / path.name).write_text(
            text.replace("max_len = 160", "max_len = 600") if "4b" in name else text
        )
    return folder / name


def train(qid, data, recipe, out, *more):
    files = ["--train", data / qid / "train.jsonl", "--validation", data / qid / "validation.jsonl"]
    return main([str(part) for part in ("train", qid, *files, "--recipe", recipe, "--out", out, *more)])


def validation(data, qid):
    return [json.loads(line) for line in (data / qid / "validation.jsonl").read_text().splitlines()]


def test_the_embedded_recipes(toy_data, toy_bases, tmp_path):
    out = tmp_path / "release"
    recipe = shrunk("evidence_effect", "recipe.toml", tmp_path / "evidence", toy_bases["masked"])
    assert train("evidence_effect", toy_data, recipe, out) == 0
    made = read_provenance(out / "evidence_effect")
    assert (made.trained_on.records, made.calibrated_on.records) == (72 * 3, 13 * 3)
    assert len(made.articles) == 72 + 13
    assert not any(credit.name.endswith("0") for credit in made.articles)

    start = next(path.parent for path in out.glob("evidence_effect/*/config.json"))
    recipe = shrunk("pubmedqa_answer", "cloze.toml", tmp_path / "pubmedqa", toy_bases["masked"])
    assert train("pubmedqa_answer", toy_data, recipe, out, "--start", start) == 0
    assert read_provenance(out / "pubmedqa_answer").details["questions_made_by_rule"] > 200
    for qid in ("evidence_effect", "pubmedqa_answer"):
        assert {answer["passes"] for answer in medroute.load(out).predict(validation(toy_data, qid))} == {1}


def test_the_probe_is_cross_fitted_on_all_the_records(toy_data, toy_bases, tmp_path, capsys):
    qid, out = "pubmedqa_answer", tmp_path / "release"
    recipe = shrunk(qid, "recipe.toml", tmp_path / "recipes", toy_bases["deberta"])
    assert train(qid, toy_data, recipe, out) == 0
    made = read_provenance(out / qid)
    assert made.trained_on.records == made.calibrated_on.records == 72
    assert json.loads((out / qid / "calibration.json").read_text())["records"] == 72
    reader = next((out / qid).glob("*/adapter.safetensors"))
    assert json.loads(reader.with_name("config.json").read_text())["adapters"]["r"] == 4 * 8
    assert {answer["passes"] for answer in medroute.load(out).predict(validation(toy_data, qid))} == {2}

    weights = reader.read_bytes()
    capsys.readouterr()
    assert train(qid, toy_data, recipe, out) == 0
    assert not re.search(r"step \d|probe: read", capsys.readouterr().err)
    assert reader.read_bytes() == weights


def test_cross_fitting_does_not_score_a_record_with_a_run_that_learned_it(
    toy_data, toy_bases, tmp_path, monkeypatch
):
    """A loose probe on a wide state learns random labels by heart, and any leak would show as accuracy."""
    monkeypatch.setattr("medroute.reader.probe.LOOSENESS", 1e4)
    qid, rng = "pubmedqa_answer", random.Random(0)
    (tmp_path / qid).mkdir()
    for split in ("train", "validation"):
        state = lambda: {"question": f"Is {rng.random()} so?", "contexts": f"It was {rng.random()}."}  # noqa: E731
        records = [{"id": f"{split}{n}", "qid": qid, "state": state(), "label": n % 3} for n in range(9)]
        (tmp_path / qid / f"{split}.jsonl").write_text("".join(json.dumps(one) + "\n" for one in records))
    recipe = shrunk(qid, "recipe.toml", tmp_path / "recipes", toy_bases["deberta"])
    assert train(qid, tmp_path, recipe, tmp_path / "release") == 0
    records = validation(tmp_path, qid)
    answers = medroute.load(tmp_path / "release").predict(records)
    seen = [("yes", "no", "maybe")[r["label"]] == a["answer"] for r, a in zip(records, answers, strict=True)]
    assert read_provenance(tmp_path / "release" / qid).details["cross_fitted_accuracy"] < 0.6 < sum(seen) / 9


@pytest.mark.parametrize(
    ("qid", "change", "message"),
    [
        ("pubmedqa_answer", ("folds = 4", "folds = 1"), "folds is 1"),
        ("pubmedqa_answer", ('head = "probe"', 'head = "probe"\noutputs = 4'), "each of its 4 options"),
        ("evidence_effect", ('head = "cloze"', 'head = "probe"'), "pubmedqa_answer alone"),
        ("evidence_effect", ("[reader]", "folds = 3\n[reader]"), "pubmedqa_answer alone"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused(toy_data, toy_bases, tmp_path, capsys, qid, change, message):
    recipe = shrunk(qid, "recipe.toml", tmp_path / "recipes", toy_bases["deberta"])
    recipe.write_text(recipe.read_text().replace(*change))
    assert train(qid, toy_data, recipe, tmp_path / "release") == 2
    assert message in capsys.readouterr().err


def test_fiorillos_recipes_on_a_small_causal_base(toy_data, toy_bases, tmp_path, capsys):
    out = tmp_path / "release"
    for qid, start in (
        ("pubmedqa_answer", ()),
        ("evidence_effect", ("--start", out / "pubmedqa_answer/s7_b3")),
    ):
        recipe = shrunk(qid, "fiorillo-4b.toml", tmp_path / qid, toy_bases["causal"])
        assert train(qid, toy_data, recipe, out, *start) == 0
    folder = out / "evidence_effect"
    assert json.loads((folder / "s9_ei_wavg/config.json").read_text())["adapters"]["r"] == 48
    assert json.loads((folder / "passage_selection/bm25_stats.json").read_text())["N"] == 72
    records = validation(toy_data, "evidence_effect")
    for record, answer in zip(records, medroute.load(out).predict(records), strict=True):
        assert [answer["evidence"][0]["start"], answer["evidence"][0]["end"]] == record["evidence"][0]

    shutil.copytree(out, tmp_path / "same")
    assert main(["compare", "evidence_effect", str(out), str(tmp_path / "same")]) == 1
    assert "Keep the base" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "message"), [(("[schedule]", "[shedule]"), "shedule"), (("open_only", "open"), "[data]")]
)
def test_a_mistyped_recipe_is_named(toy_data, toy_bases, tmp_path, capsys, change, message):
    recipe = shrunk("evidence_effect", "fiorillo-4b.toml", tmp_path / "recipes", toy_bases["causal"])
    recipe.write_text(recipe.read_text().replace(*change))
    assert train("evidence_effect", toy_data, recipe, tmp_path / "release") == 2
    assert message in capsys.readouterr().err


def test_a_start_that_lacks_some_adapters_is_refused(toy_data, toy_bases, tmp_path, capsys):
    qid = "pubmedqa_answer"
    recipe = shrunk(qid, "recipe.toml", tmp_path / "recipes", toy_bases["deberta"])
    recipe.write_text(recipe.read_text().replace("folds = 4", "folds = 0"))
    assert train(qid, toy_data, recipe, tmp_path / "first") == 0
    start = next((tmp_path / "first" / qid).glob("*/config.json")).parent
    recipe.write_text(recipe.read_text().replace("from_layer = 1", "from_layer = 0"))
    assert train(qid, toy_data, recipe, tmp_path / "second", "--start", start) == 2
    assert "does not fit this base, head and rank" in capsys.readouterr().err
