import json
import shutil
import subprocess
import sys

import msgspec
import numpy as np
import pytest

from medroute.calibration.families import log_softmax, softmax
from medroute.errors import MedrouteError
from medroute.evaluation.metrics import log_loss
from medroute.specialist import Settings
from medroute.training import TrainingJob
from medroute.trees.boosting import Booster
from medroute.trees.fitting import Examples, fit_weights, train_pool
from medroute.trees.frame import Frame
from medroute.trees.pool import TreePool
from medroute.trees.recipe import Recipe, read_recipe
from medroute.trees.table import Categories

RECIPE = Recipe(trials=2, folds_run=2, max_rounds=25, rates=[["ward"]])
ONE_THREAD = Settings(threads=1)


def examples(rows, seed):
    rng = np.random.default_rng(seed)
    dose, noise, chance = rng.normal(size=(3, rows))
    ward = rng.choice(list("abc"), rows)
    labels = np.digitize(2 * dose + (ward == "a") + 0.5 * chance, [-0.5, 1])
    return Examples({"noise": noise, "ward": Categories.of(ward.tolist()), "dose": dose}, labels.tolist())


def train(out, work, recipe=RECIPE, seed=0):
    out.mkdir()
    job = TrainingJob([], [], out, work, settings=ONE_THREAD, progress=lambda _: None)
    train_pool(job, "test", 3, examples(400, seed), examples(100, 1), recipe)
    return {path.name: path.read_bytes() for path in out.iterdir()}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("pool")
    return root, train(root / "out", root / "work")


@pytest.fixture
def both(trained, tmp_path):
    """The trained pool, with both of its members weighted whatever validation chose."""
    root, _ = trained
    folder = shutil.copytree(root / "out", tmp_path / "pool")
    files = {p.suffix: shutil.copy(p, folder) and p.name for p in (root / "work/trees").glob("*.[uc]b[jm]")}
    edit(folder, files=files, weights={".ubj": 0.3, ".cbm": 0.7}, T=1.2, added_later=True)
    return folder


def edit(folder, **keys):
    path = folder / "pool.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def test_a_trained_pool_learns(trained):
    fresh = examples(500, 2)
    scores = TreePool(trained[0] / "out", "abc", ONE_THREAD).score(fresh.table)
    assert log_loss(softmax(scores.logits), fresh.labels) < 0.6  # the prior's is about 1.1
    assert read_recipe(trained[0] / "out/recipe.toml") == RECIPE


def test_a_seed_gives_the_same_bytes(trained, tmp_path):
    assert train(tmp_path / "out", tmp_path / "work") == trained[1]
    for path in (tmp_path / "work/trees").iterdir():
        assert path.read_bytes() == (trained[0] / "work/trees" / path.name).read_bytes()


def test_a_stopped_run_makes_only_what_is_missing_and_other_data_starts_afresh(trained, tmp_path):
    work = shutil.copytree(trained[0] / "work", tmp_path / "work")
    lost = next(work.glob("trees/*.cbm"))
    lost.with_stem(f"{lost.stem}-partial").write_bytes(lost.read_bytes()[:50])
    lost.unlink()
    kept = {path: path.stat().st_mtime_ns for path in work.glob("trees/*.json")}
    assert train(tmp_path / "resumed", work) == trained[1]
    assert {path: path.stat().st_mtime_ns for path in work.glob("trees/*.json")} == kept
    train(tmp_path / "other", work, seed=5)
    assert len(list(work.glob("trees/*.json"))) == 2 * len(kept)


def test_a_rows_rates_do_not_depend_on_its_own_groups_labels():
    table = examples(300, 0).table
    frame, groups, every = Frame.fit(table, 1), np.arange(300) // 3, np.ones(300, bool)

    def rates(labels):
        return Booster(frame.encode(table)[0], labels, groups, every, 3, frame, RECIPE, 1)._with_rates(every)

    labels = np.array(examples(300, 0).labels)
    before, after = rates(labels), rates(np.where(groups == 0, labels[0], labels))
    np.testing.assert_array_equal(before[:3], after[:3])
    assert not np.array_equal(before[3:], after[3:])


def test_the_weights_and_temperature_that_made_the_labels_are_recovered():
    rng = np.random.default_rng(0)
    logs = np.stack([log_softmax(3 * rng.normal(size=(8000, 3))) for _ in range(2)])
    labels = ((0.3 * logs[0] + 0.7 * logs[1]) / 1.5 + rng.gumbel(size=(8000, 3))).argmax(axis=1)
    weights, temperature = fit_weights(logs, labels)
    assert weights == [0.3, 0.7]
    assert temperature == pytest.approx(1.5, abs=0.08)


def test_contributions_add_up_to_the_logits(both):
    scores = TreePool(both, "abc", Settings(threads=1, explain=True)).score(examples(50, 3).table)
    fields = list(scores.contributions.values())
    totals = np.array([[list(field["effects"].values()) for field in row] for row in fields]).sum(axis=1)
    baseline = scores.logits - scores.logits.mean(axis=1, keepdims=True) - totals
    assert np.ptp(baseline, axis=0).max() < 1e-3
    assert sum(row[0]["field"] == "dose" for row in fields) > 40


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"format": 2}, "Upgrade"),
        ({"T": 0}, "damaged"),
        ({"weights": {"lightgbm_tuned": 1}}, "only XGBoost and CatBoost"),
        ({"weights": {".cbm": 0}}, "no member"),
        ({"files": {".ubj": "../model.ubj"}}, "outside the release"),
        ({"files": {".ubj": "recipe.toml"}}, "XGBoost cannot load"),
        ({"files": {".ubj": "absent.cbm"}}, "CatBoost cannot load"),
    ],
)
def test_a_pool_that_cannot_run_says_why(both, keys, message):
    edit(both, **keys)
    with pytest.raises(MedrouteError, match=message):
        TreePool(both, "abc", ONE_THREAD)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails = 3", "trails"),
        ("trials = 0", "trials"),
        ("[xgboost]\n[catboost]", "nothing"),
        ("= 1", "recipe"),
    ],
)
def test_a_bad_recipe_is_named(tmp_path, text, message):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(MedrouteError, match=message):
        read_recipe(tmp_path / "recipe.toml")


@pytest.mark.parametrize("keys", [{"rates": [["wrad"]]}, {"xgboost": {}, "catboost": {"wrad": 1}}])
def test_a_misspelt_column_or_parameter_is_named(tmp_path, keys):
    with pytest.raises(MedrouteError, match="wrad"):
        train(tmp_path / "out", tmp_path / "work", msgspec.structs.replace(RECIPE, **keys))


def test_the_quick_import_leaves_scikit_learn_unloaded_but_importable():
    code = (
        "import sys; from medroute.trees.members import import_xgboost_alone; import_xgboost_alone();"
        "assert 'xgboost' in sys.modules and 'sklearn' not in sys.modules; import sklearn"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
