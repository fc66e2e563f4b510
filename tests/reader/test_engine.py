import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file, save_file

from medroute.errors import MedrouteError
from medroute.reader import bodies, runtime
from medroute.reader.config import ReaderConfig
from medroute.reader.engine import Engine, Reader
from medroute.reader.model import pad
from medroute.reader.runtime import Runtime, choose_runtime
from medroute.reader.weights import read_tensors
from medroute.specialist import Settings

CPU = Settings(device="cpu")
DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
NATIVE = [("qwen3", "laya"), ("modernbert", "cloze"), ("deberta-v2", "probe"), ("modernbert", "laya")]
OTHERS = [("llama", "laya"), ("gpt2", "laya"), ("t5", "laya"), ("bert", "cloze"), ("roberta", "laya")]


@torch.inference_mode()
def plain(model, sequences):
    return [model(pad([one]))[0].numpy() for one in sequences]


def assert_same(ours, theirs, tolerance=1e-4):
    assert [one.shape for one in ours] == [one.shape for one in theirs]
    np.testing.assert_allclose(np.concatenate(ours), np.concatenate(theirs), atol=tolerance, rtol=0)


def engine_on(folder, way):
    config, trained = ReaderConfig.load(folder), read_tensors(folder)
    return Engine(config, bodies.load_body(Path(config.base), config, trained, way), trained, way)


@pytest.fixture(scope="module")
def qwen(make_reader):
    return make_reader("qwen3", "laya")


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "head"), NATIVE + OTHERS)
def test_every_way_of_running_gives_the_unmerged_models_values(make_reader, sequences, kind, head, device):
    folder, model = make_reader(kind, head)
    expected = plain(model, sequences)
    reader = Reader(folder, Settings(device=device, precision="float32"))
    assert isinstance(reader.body, bodies.LayerByLayer) == ((kind, head) in NATIVE)
    assert_same(reader.run(sequences), expected)
    for buckets in (False, True):  # as on an ARM laptop, and as on a GPU
        way = Runtime(torch.device(device), torch.float32, buckets=buckets)
        assert_same(engine_on(folder, way).run(sequences), expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "head"), [*NATIVE, ("bert", "cloze"), ("llama", "laya")])
def test_bfloat16_is_close_to_float32(make_reader, sequences, kind, head, device):
    folder, model = make_reader(kind, head)
    reader = Reader(folder, Settings(device=device, precision="bfloat16"))
    in_buckets = engine_on(folder, Runtime(torch.device(device), torch.bfloat16, buckets=True))
    for engine in (reader, in_buckets):
        error = np.abs(np.concatenate(engine.run(sequences)) - np.concatenate(plain(model, sequences)))
        assert 1e-5 < error.mean() < 0.04


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(("kind", "head"), NATIVE[:3])
def test_on_a_cpu_neighbours_change_nothing_at_all(make_reader, sequences, kind, head, precision):
    reader = Reader(make_reader(kind, head)[0], Settings(device="cpu", precision=precision))
    assert_same(reader.run(sequences), [reader.run([one])[0] for one in sequences], tolerance=0)


@pytest.mark.parametrize("kind", ["deberta-v2", "modernbert", "bert"])
def test_a_reader_of_the_lower_layers_with_adapters_on_the_last(make_reader, make_config, sequences, kind):
    adapters = replace(make_config(kind).adapters, from_layer=1)
    folder, model = make_reader(kind, "probe", layers=2, adapters=adapters)
    assert set(re.findall(r"\.(\d)\.", " ".join(read_tensors(folder)))) == {"1"}
    values = Reader(folder, CPU).run(sequences)
    assert_same(values, plain(model, sequences))

    config = ReaderConfig.load(folder)
    replace(config, layers=None).save(folder)
    assert not np.allclose(Reader(folder, CPU).run(sequences)[0], values[0], atol=0.01)
    replace(config, layers=4).save(folder)
    with pytest.raises(MedrouteError, match="reads 4 layers, and its base has 3"):
        Reader(folder, CPU)


@pytest.mark.parametrize("head_layers", [0, 1, 3])
def test_layas_head_of_any_depth(make_reader, sequences, head_layers):
    folder, model = make_reader(head_layers=head_layers)
    assert_same(Reader(folder, CPU).run(sequences), plain(model, sequences))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("qwen3", {"attention_bias": True}),
        ("qwen3", {"hidden_act": "relu"}),
        ("qwen3", {"use_sliding_window": True, "sliding_window": 8, "max_window_layers": 1}),
        ("qwen3", {"rope_parameters": {"rope_type": "linear", "factor": 4.0, "rope_theta": 1e4}}),
        ("qwen3", {"rope_parameters": {"rope_type": "default", "rope_theta": 1e6}, "rms_norm_eps": 0.1}),
        ("modernbert", {"norm_bias": True}),
        ("deberta-v2", {"conv_kernel_size": 3}),
        ("deberta-v2", {"pos_att_type": ["c2p"]}),
        ("deberta-v2", {"share_att_key": False}),
        ("deberta-v2", {"position_buckets": -1}),
        ("modernbert", {"local_attention": 200, "global_attn_every_n_layers": 2, "local_rope_theta": 50.0}),
    ],
)
def test_a_variant_of_a_known_architecture_is_still_right(make_base, make_reader, sequences, kind, changes):
    folder, model = make_reader(kind, base=make_base(kind, **changes))
    assert_same(Reader(folder, CPU).run(sequences), plain(model, sequences))


@pytest.mark.parametrize(
    ("kind", "old_keys"),
    [("qwen3", {"rope_theta": 50, "rope_scaling": None}), ("modernbert", {"global_rope_theta": 50.0})],
)
def test_configs_from_transformers_4(make_base, make_reader, sequences, kind, old_keys):
    path = make_base(kind) / "config.json"
    keys = {
        k: v for k, v in json.loads(path.read_text()).items() if k not in ("rope_parameters", "layer_types")
    }
    path.write_text(json.dumps(keys | old_keys))
    folder, model = make_reader(kind, base=path.parent)
    reader = Reader(folder, CPU)
    assert isinstance(reader.body, bodies.LayerByLayer)
    assert_same(reader.run(sequences), plain(model, sequences))


def test_a_large_base_is_merged_for_each_batch_and_never_changed(qwen, sequences, monkeypatch):
    folder, model = qwen
    monkeypatch.setattr(bodies, "KEEP_ON_HOST", 0)
    reader = Reader(folder, CPU)
    reader.budget = 600
    assert_same(reader.run(sequences), plain(model, sequences))
    assert not reader.body.kept


def test_no_sequences(qwen):
    reader = Reader(qwen[0], CPU)
    assert reader.option_logits(reader.run([]), 3).shape == (0, 3)


def test_option_logits(qwen, make_reader):
    values = np.arange(12.0).reshape(3, 4)
    assert Reader(qwen[0], CPU).option_logits([values[:, :1]], 3).tolist() == [[0, 4, 8]]
    assert Reader(make_reader("bert", "cloze")[0], CPU).option_logits([values], 3).tolist() == [[0, 1, 2]]


def limit_memory(reader, tokens, layer_cost=0):
    """Make the body run out of memory as a GPU does, when its batch and kept layers pass a limit."""
    read = reader.body.read

    def limited(groups, markers_only):
        if sum(group.ids.numel() for group in groups) + layer_cost * len(reader.body.kept) > tokens:
            raise torch.OutOfMemoryError
        return read(groups, markers_only)

    reader.body.read = limited


@pytest.mark.parametrize("layer_cost", [0, 100])
def test_running_out_of_memory_costs_no_answer(qwen, sequences, layer_cost):
    reader = Reader(qwen[0], CPU)
    expected = reader.run(sequences)
    limit_memory(reader, 1100, layer_cost)
    assert_same(reader.run(sequences), expected)
    assert bool(reader.body.kept) == (layer_cost == 0)


def test_too_little_memory_for_one_sequence_is_said_plainly(qwen, sequences):
    reader = Reader(qwen[0], CPU)
    limit_memory(reader, 1000)
    with pytest.raises(MedrouteError, match="too little free memory to read 1100 tokens"):
        reader.run(sequences)


@pytest.mark.parametrize("kind", ["qwen3", "llama"])
def test_a_base_that_will_not_fit_is_refused_at_loading(make_reader, monkeypatch, kind):
    folder, _ = make_reader(kind)
    monkeypatch.setattr(Runtime, "free_memory", lambda self: 1000)
    with pytest.raises(MedrouteError, match=r"needs about .* GB on cpu"):
        Reader(folder, CPU)


def test_a_cpu_uses_bfloat16_only_for_a_checked_reader(make_config, monkeypatch):
    published, checked = make_config(), make_config(bfloat16_checked=True)
    monkeypatch.setattr(runtime, "has_bfloat16", lambda device: True)
    assert choose_runtime(published, CPU).dtype == torch.float32
    assert choose_runtime(checked, CPU).dtype == torch.bfloat16
    assert choose_runtime(checked, dataclasses.replace(CPU, precision="float32")).dtype == torch.float32
    monkeypatch.setattr(runtime, "has_bfloat16", lambda device: False)
    assert choose_runtime(checked, CPU).dtype == torch.float32


def test_a_device_that_is_not_there(qwen):
    with pytest.raises(MedrouteError, match="sees no device"):
        Reader(qwen[0], Settings(device="cuda:99"))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("bert", {}),
        ("qwen3", {"hidden_size": 64}),
        ("qwen3", {"num_hidden_layers": 2}),
        ("qwen3", {"vocab_size": 99}),
    ],
)
def test_the_wrong_base_is_refused(qwen, make_base, kind, changes):
    with pytest.raises(MedrouteError, match="that the reader was trained on"):
        Reader(qwen[0], Settings(base=str(make_base(kind, **changes))))


@pytest.mark.parametrize("name", ["scorer.1.bias", "encoder.base.layers.1.mlp.up_proj.lora_B.weight"])
def test_a_missing_tensor_is_refused(make_reader, name):
    folder, _ = make_reader()
    path = folder / "adapter.safetensors"
    save_file({key: value.clone() for key, value in load_file(path).items() if key != name}, path)
    with pytest.raises(MedrouteError, match="does not fit"):
        Reader(folder, CPU)


@pytest.mark.parametrize(("kind", "unwanted"), [("modernbert", "transformers"), ("bert", "peft")])
def test_answering_is_silent_and_imports_no_more_than_it_needs(make_reader, kind, unwanted):
    script = f"""
import pathlib, sys
from medroute.reader.sequence import Tokens
assert "torch" not in sys.modules
from medroute.reader.engine import Reader, Settings
Reader(pathlib.Path(sys.argv[1]), Settings()).run([Tokens([5, 6, 7], [1])])
assert "{unwanted}" not in sys.modules
"""
    folder, _ = make_reader(kind, "cloze")
    done = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
