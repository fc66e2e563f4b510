import dataclasses
from functools import partial

import numpy as np
import pytest
import torch

from medroute.reader import training
from medroute.reader.averaging import average_weights
from medroute.reader.config import Adapters, ReaderConfig
from medroute.reader.engine import Reader
from medroute.reader.recipe import Recipe, Schedule
from medroute.reader.rule import objections
from medroute.reader.sequence import Tokens
from medroute.reader.training import Example, Run, one_hot, train_reader
from medroute.reader.weights import read_tensors
from medroute.specialist import Settings

EXACT = Settings(device="cpu", precision="float32")


def shown(label, rng):
    """The token after the mask gives the label away, among noise."""
    return Example(
        Tokens([1, 3, 10 + label, *rng.choices(range(20, 90), k=rng.randrange(6)), 2], [1]), one_hot(label, 3)
    )


@pytest.fixture
def run(toy_bases):
    adapters = Adapters(("Wqkv", "Wo", "Wi"), r=4, alpha=8, dropout=0.1)
    words = (" higher", " lower", " similar")
    config = ReaderConfig(
        base=str(toy_bases["masked"]), adapters=adapters, max_len=32, head="cloze", words=words
    )
    schedule = Schedule(epochs=4, batch=8, adapter_rate=1e-2, head_rate=1e-2)
    recipe = Recipe(system="toy", reader=config, schedule=schedule, seeds=(1, 2))
    return Run(recipe, [partial(shown, row % 3) for row in range(96)], 1, EXACT)


def test_a_reader_learns(run, tmp_path):
    reader = Reader(train_reader(run, tmp_path, print), EXACT)
    outputs = reader.run([Tokens([1, 3, 10 + label, 50, 2], [1]) for label in range(3)])
    assert reader.option_logits(outputs, 3).argmax(1).tolist() == [0, 1, 2]


def test_an_interrupted_run_ends_with_the_same_weights(run, tmp_path, monkeypatch):
    whole = read_tensors(train_reader(run, tmp_path / "whole", print))
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)

    def interrupt(message):
        if "step 20 " in message:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_reader(run, tmp_path / "broken", interrupt)
    said = []
    resumed = read_tensors(train_reader(run, tmp_path / "broken", said.append))
    assert "resuming after step 19" in said[0]
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_other_examples_or_another_seed_never_reuse_a_run(run, tmp_path):
    others = [dataclasses.replace(run, seed=2), dataclasses.replace(run, sources=run.sources[::-1])]
    assert len({one.folder(tmp_path) for one in (run, *others)}) == 3


def test_the_weight_average_is_exact(run, tmp_path):
    runs = [train_reader(dataclasses.replace(run, seed=seed), tmp_path, print) for seed in (1, 2)]
    average_weights(runs, tmp_path / "mean")

    def merged(folder):
        tensors, scale = read_tensors(folder), ReaderConfig.load(folder).adapters.scale
        products = {
            n: scale * tensors[n.replace("_A", "_B")] @ a for n, a in tensors.items() if "lora_A" in n
        }
        return products | {name: tensor for name, tensor in tensors.items() if "lora_" not in name}

    first, second, mean = map(merged, [*runs, tmp_path / "mean"])
    assert not any(torch.equal(first[name], second[name]) for name in mean)
    for name in mean:
        np.testing.assert_allclose(mean[name], (first[name] + second[name]) / 2, atol=1e-6)


@pytest.mark.parametrize(
    ("candidate", "wins"),
    [((0.47, 0.48), True), ((0.49, 0.51), False), ((0.51, 0.40), False), ((0.40,), False)],
    ids=["clearly better", "within the margin", "one seed worse", "other seeds"],
)
def test_the_recipe_rule(candidate, wins):
    assert (not objections({"1": 0.50, "2": 0.52}, dict(zip("12", candidate, strict=False)))) == wins
