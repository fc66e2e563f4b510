"""A reader's config, its base and the panel that a calibration file names."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import softmax

from medroute.errors import MedrouteError
from medroute.reader.base import locate_base, weight_files
from medroute.reader.config import ReaderConfig
from medroute.reader.engine import Reader
from medroute.reader.panel import Panel, load_panel, mean_of_probabilities
from medroute.reader.sequence import MASK, cloze_sequence, laya_sequences
from medroute.specialist import Settings

PUBLISHED = {"adapters": {"targets": ["q_proj"], "r": 16, "alpha": 32, "dropout": 0.05}, "max_len": 768}
COMMIT = "a" * 40


def write_config(folder, **keys):
    (folder / "config.json").write_text(json.dumps(PUBLISHED | keys))
    return folder


def test_a_folder_of_bases_gives_each_reader_its_own(make_base, make_config, tmp_path):
    for kind in ("bert", "qwen3"):
        shutil.copytree(make_base(kind), tmp_path / kind)
        assert locate_base(make_config(kind, base=f"lab/{kind}"), str(tmp_path)) == tmp_path / kind
    with pytest.raises(MedrouteError, match=r"lacks config\.json"):
        locate_base(make_config(base="lab/other"), str(tmp_path))


def test_a_published_config_means_qwen_and_laya(tmp_path):
    config = ReaderConfig.load(write_config(tmp_path, base_dir="/elsewhere", seed=11))
    assert (config.base, config.head, config.bfloat16_checked) == ("Qwen/Qwen3-4B-Base", "laya", False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": 2, "head": "new"}, "upgrade medroute"),
        ({"max_len": 0}, "max_len"),
        ({"head": "x"}, "head"),
    ],
)
def test_a_config_that_cannot_be_used_names_the_key(tmp_path, keys, message):
    with pytest.raises(MedrouteError, match=message):
        ReaderConfig.load(write_config(tmp_path, **keys))


@pytest.fixture
def snapshot(tmp_path, monkeypatch, make_base):
    """`lab/tiny` in an otherwise empty Hub cache, on a machine with no network."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return shutil.copytree(make_base("qwen3"), tmp_path / "hub/models--lab--tiny/snapshots" / COMMIT)


def test_a_cached_base_is_found_without_asking_the_hub(snapshot, make_config, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: pytest.fail("asked the Hub"))
    pinned = make_config(base="lab/tiny", base_revision=COMMIT)
    assert locate_base(pinned) == locate_base(pinned, "lab/tiny") == snapshot
    assert locate_base(make_config(base="lab/other"), f"lab/tiny@{COMMIT}") == snapshot


@pytest.mark.parametrize("name", ["lab/absent", "lab/tiny@" + "b" * 40, "./no/such/folder"])
def test_a_base_that_cannot_be_had_says_what_to_do(snapshot, make_config, name):
    with pytest.raises(MedrouteError, match=r"could not be downloaded.*--base"):
        locate_base(make_config(base="lab/tiny", base_revision=COMMIT), name)


def test_half_a_download_is_not_used(snapshot, make_config):
    weight_files(snapshot)[-1].unlink()
    with pytest.raises(MedrouteError, match="lab/tiny"):
        locate_base(make_config(base="lab/tiny", base_revision=COMMIT))


def test_pickled_weights_are_never_opened(make_config, tmp_path):
    (write_config(tmp_path) / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(MedrouteError, match="pickle"):
        locate_base(make_config(base=tmp_path))


@pytest.mark.parametrize("damaged", ["base", "adapter"])
def test_a_truncated_file_is_named(make_reader, damaged):
    folder, model = make_reader()
    path = (
        folder / "adapter.safetensors" if damaged == "adapter" else weight_files(locate_base(model.config))[0]
    )
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(MedrouteError, match=f"{path.name} cannot be read"):
        Reader(folder, Settings())


def test_a_panel_loads_the_single_pass_systems_or_else_the_system(make_reader, tmp_path):
    for name, max_len in (("a", 300), ("b", 200)):
        shutil.copytree(make_reader(max_len=max_len)[0], tmp_path / name)

    def load(**keys):
        (tmp_path / "calibration.json").write_text(json.dumps(keys))
        panel = load_panel(tmp_path, Settings())
        return (
            panel.system,
            [reader.config.max_len for reader in panel.readers],
            panel.swap_averaging,
            panel.max_len,
        )

    assert load(system="a", runs=["absent"]) == ("a", [300], False, 300)
    assert load(system="ab", single_pass_systems=["a", "b"], swap_averaging=True) == (
        "ab",
        [300, 200],
        True,
        200,
    )
    assert load(system="a", max_len=100)[-1] == 100
    with pytest.raises(MedrouteError):
        load(system=f"../{make_reader()[0].name}")


@given(arrays(float, (3, 2, 4), elements=st.floats(-900, 900)))
def test_the_mean_is_of_probabilities(logits):
    mean = mean_of_probabilities(list(logits))
    assert np.isfinite(mean).all()
    np.testing.assert_allclose(np.exp(mean), softmax(logits, axis=-1).mean(0), atol=1e-9)


def test_the_miniature_reader_gives_the_published_procedures_probabilities(miniature):
    from medroute.calibration.families import Calibration
    from medroute.pubmedqa_answer.route import QUESTION

    def rows(name):
        lines = map(json.loads, (miniature / name).read_bytes().splitlines())
        return [row for row in lines if row["qid"] == QUESTION.qid]

    folder = miniature / "release" / QUESTION.qid
    (reader,) = load_panel(folder, Settings(base=str(miniature / "base"), device="cpu")).readers
    states = [record["state"] for record in rows("records.jsonl")]
    logits = reader.option_logits(reader.run(laya_sequences(reader.tokenizer, states, QUESTION, 768)), 3)
    expected = [list(answer["probabilities"].values()) for answer in rows("expected.jsonl")]
    np.testing.assert_allclose(
        Calibration.load(folder / "calibration.json").apply(logits), expected, atol=1e-5
    )


def test_a_panel_averages_its_readers_notes_cuts_and_fails_a_record_alone(make_reader):
    readers = [Reader(make_reader("bert", "cloze", seed=seed)[0], Settings()) for seed in (0, 1)]

    def encode(reader, state, max_len):
        return [
            cloze_sequence(
                reader.tokenizer, body=[state["text"]], after=[state["ask"], MASK], max_len=max_len
            )
        ]

    def score(members, states):
        return Panel("s", members, False, False, 40).score(states, encode, 3, "abstract")

    states = [
        {"text": "short", "ask": "?"},
        {"text": "", "ask": "?" * 50},
        {"text": "long " * 20, "ask": "?"},
    ]
    scores = score(readers, states)
    assert (list(scores.errors), scores.passes[0]) == ([1], 2)
    assert scores.notes == {2: ["the abstract was cut to fit the reader's 40 tokens"]}
    alone = [softmax(score([reader], states[::2]).logits, axis=1) for reader in readers]
    np.testing.assert_allclose(np.exp(scores.logits[::2]), np.mean(alone, axis=0), atol=1e-6)
    assert list(score(readers, states[1:2]).errors) == [0]
