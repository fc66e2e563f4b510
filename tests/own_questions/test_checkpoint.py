import json
import shutil

import numpy as np
import pytest
from studies import DESIGN, RISK, put_in_hub_cache, run, sentences, word_tokenizer, write_csv, write_lines

import medroute

NOUL = {"type": "noul", "instructions": "Was it randomised?", "criteria": {"true": "trial"}}
STATES = [{"text": row["text"] * (1 + n % 4), "dose": n} for n, row in enumerate(sentences(11, 1))]
BY_OPTIONS, BY_QID = 2.0, 0.8


@pytest.fixture(scope="module")
def checkpoint(base, tmp_path_factory):
    """Made by laya's own code, with Duan's extra table of temperatures."""
    import torch
    import transformers
    from laya.common import build_model
    from laya.train import save_checkpoint

    config = {"encoder": str(base), "head_layers": 1, "max_len": 100, "head_max_len": 60}
    config |= {"temperature": [1.0, 1.5, 0.7], "temperature_by_options": {"choice:3-5": BY_OPTIONS}}
    config["temperature_by_qid"] = {"tuned|choice:3-5": BY_QID, "sharp|choice:3-5": 0.01}
    torch.manual_seed(0)
    model = build_model(config)
    model.scorer[-1].weight.data *= 10
    specials = {f"{name}_token": f"[{name.upper()}]" for name in ("pad", "cls", "sep", "mask", "unk")}
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=word_tokenizer(), **specials)
    folder = tmp_path_factory.mktemp("tiny-laya")
    save_checkpoint(model, tokenizer, config, str(folder))
    (folder / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\nA tiny checkpoint.\n")
    (folder / "NOTICE").write_text("Copyright the checkpoint's author\n")
    return folder


def add(folder, qid, question, checkpoint):
    asked = write_lines(folder / "asked.json", [question])
    return run("train", qid, "--question", asked, "--laya", checkpoint, "--out", folder / "release")


def through_medroute(folder, qid, states=STATES):
    answers = medroute.load(folder / "release").predict([{"state": state} for state in states], qid=qid)
    return np.array([list(answer["probabilities"].values()) for answer in answers])


def through_laya(checkpoint, question, scratch):
    import laya

    agent = laya.load(str(shutil.copytree(checkpoint, scratch / "for-laya")), device="cpu")
    answers = [agent.predict(state, {"q": question})["answers"]["q"] for state in STATES]
    return np.array(
        [[1 - a["noul"], a["noul"]] if "noul" in a else [*a["probabilities"].values()] for a in answers]
    )


@pytest.mark.parametrize(
    ("qid", "question", "power"),
    [
        ("design", DESIGN, 1),
        ("risk", RISK, 1),
        ("randomised", NOUL, 1),
        ("tuned", DESIGN, BY_OPTIONS / BY_QID),
        ("sharp", DESIGN, BY_OPTIONS / 0.5),  # clamped
    ],
)
def test_it_gives_layas_probabilities_at_the_questions_temperature(
    checkpoint, tmp_path, qid, question, power
):
    assert add(tmp_path, qid, question, checkpoint) == 0
    expected = through_laya(checkpoint, question, tmp_path) ** power
    expected /= expected.sum(axis=1, keepdims=True)
    assert np.ptp(expected, axis=0).max() > 0.01  # or any model would pass
    assert through_medroute(tmp_path, qid) == pytest.approx(expected, abs=2e-4 * power)  # laya rounds
    assert run("audit", tmp_path / "release") == 0  # so loading it rewrote no frozen file


def test_its_licence_and_notice_are_carried_and_it_can_be_calibrated(checkpoint, tmp_path, capsys):
    assert add(tmp_path, "design", DESIGN | {"fields": ["text"]}, checkpoint) == 0
    assert "temperatures for sharp, tuned, and none for this question" in capsys.readouterr().err
    records = write_csv(tmp_path / "records.csv", sentences(40, 2))
    assert (
        run("calibrate", "--release", tmp_path / "release", "--records", records, "--out", tmp_path / "new")
        == 0
    )
    for release in ("release", "new"):
        notice = (tmp_path / release / "NOTICE").read_text()
        assert "Licence: cc-by-nc-4.0" in notice
        assert "Copyright the checkpoint's author" in notice
    long, empty = medroute.load(tmp_path / "new").predict(
        [{"state": {"text": text}} for text in ("asked " * 300, "")], qid="design"
    )
    assert "was cut" in long["notes"][0]
    assert "empty" in empty["error"]


def test_a_hub_name_is_pinned_to_its_commit_and_its_files(checkpoint, tmp_path, monkeypatch):
    snapshot = put_in_hub_cache(monkeypatch, tmp_path / "cache", "someone/tiny", checkpoint)
    assert add(tmp_path, "design", DESIGN, "someone/tiny@main") == 0
    stored = json.loads((tmp_path / "release/design/question.json").read_text())
    assert stored["checkpoint"]["hub"] == f"someone/tiny@{snapshot.name}"
    assert not list((tmp_path / "release").rglob("*.safetensors"))
    assert through_medroute(tmp_path, "design") == pytest.approx(
        through_laya(checkpoint, DESIGN, tmp_path), abs=2e-4
    )

    with (snapshot / "rl_agent_config.json").open("a") as file:
        file.write(" ")
    with pytest.raises(medroute.MedrouteError, match="not the file that was frozen"):
        through_medroute(tmp_path, "design")


def test_what_is_not_a_plain_checkpoint_is_refused(checkpoint, base, tmp_path, capsys):
    assert add(tmp_path, "design", DESIGN, base) == 2
    assert "not a Laya checkpoint" in capsys.readouterr().err
    custom = shutil.copytree(checkpoint, tmp_path / "custom")
    config = json.loads((custom / "encoder/config.json").read_text())
    (custom / "encoder/config.json").write_text(json.dumps(config | {"auto_map": {}}))
    assert add(tmp_path, "design", DESIGN, custom) == 2
    assert "runs none" in capsys.readouterr().err
