import json
import sys

import handoff

import medroute


def test_the_benchmark_applies_the_stored_threshold(tmp_path, save, monkeypatch, capsys):
    (tmp_path / "evidence_effect").mkdir()
    (tmp_path / "evidence_effect/calibration.json").write_text(json.dumps({"hand_off_below": 0.7}))
    (tmp_path / "logits.csv").write_text("id,label,z0,z1,z2\na,0,2,0,0\nb,1,0,2,0\nc,1,0,2,0\nd,2,0,0,2\n")
    shared = {"qid": "evidence_effect", "answer": "x", "release": medroute.load(tmp_path).digest}
    answers = [
        shared | {"id": id, "probabilities": {"x": p, "y": 1 - p, "z": 0}}
        for id, p in {"a": 0.9, "b": 0.6, "c": 0.8}.items()  # right; wrong and unsure; wrong and sure
    ]
    path = save([*answers, {"id": "d", "qid": "evidence_effect", "error": "no article"}])
    monkeypatch.setattr(
        sys, "argv", ["", str(path), str(tmp_path / "logits.csv"), "--release", str(tmp_path)]
    )
    handoff.main()
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "| this release alone | 0.0% | 0.2500 | -75.0 |",
        "| hand-off below 0.700 | 25.0% | 0.5000 | -50.0 |",
        "| Fiorillo alone | 100.0% | 1.0000 | +0.0 |",
    ]
