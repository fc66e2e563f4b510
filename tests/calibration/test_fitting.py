import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax

from medroute.calibration.families import FAMILIES, Calibration, pack
from medroute.calibration.fitting import assign_folds, calibrate, out_of_fold_loss
from medroute.calibration.likelihood import Family
from medroute.errors import MedrouteError
from medroute.evaluation.metrics import log_loss

MIRROR = [1, 0, 2]
TRUTHS = {
    "temperature_intercepts": [0.5, 1.0, -1.0],
    "vector": [0.3, 2.0, 0.9, 0.5, -0.3],
    "dirichlet_odir": {"W": [[0.5, 0.0, 0.9], [0.8, 1.0, 0.0], [0.0, -0.5, 1.0]], "b": [0, 0, 0]},
}


def fit(name, logits, labels, mirror=None):
    family = Family(name, logits.shape[1], mirror)
    x = np.vstack([log_softmax(logits, axis=1).T, np.ones(len(labels))])
    matrix = family.matrix(family.fit(x, labels, family.identity, np.arange(len(labels)) % 5))
    return pack(name, matrix[:, :-1], matrix[:, -1])


@pytest.mark.parametrize("name", FAMILIES[:3])
def test_the_fit_is_the_maximum_that_scipy_finds(draw, name):
    logits, labels = draw(400, truth=Calibration("vector", TRUTHS["vector"]).apply)
    ours = fit(name, logits, labels)
    best = minimize(
        lambda params: log_loss(Calibration(name, params).apply(logits), labels), np.ones(len(ours))
    )
    np.testing.assert_allclose(ours, best.x, atol=2e-3)


@pytest.mark.parametrize("name", TRUTHS)
def test_a_distortion_is_found_and_undone(draw, name):
    truth = Calibration(name, TRUTHS[name])
    logits, labels = draw(2000, truth=truth.apply)
    stored = json.loads(json.dumps(calibrate(logits, labels)))
    losses = stored["out_of_fold_log_loss"]
    assert list(losses) == list(FAMILIES)
    assert stored["family"] == min(losses, key=losses.get)
    assert FAMILIES.index(stored["family"]) >= FAMILIES.index(name)
    assert np.abs(Calibration.from_dict(stored).apply(logits) - truth.apply(logits)).mean() < 0.02


def test_the_loss_is_out_of_fold_and_repeatable(draw):
    logits, labels = draw(80)
    stored = calibrate(logits * 3, labels)
    assert stored == calibrate(logits * 3, labels)
    loss = out_of_fold_loss(logits * 3, labels)
    assert loss == pytest.approx(min(stored["out_of_fold_log_loss"].values()), abs=1e-6)
    assert log_loss(Calibration.from_dict(stored).apply(logits * 3), labels) < loss
    assert loss < stored["uncalibrated_log_loss"]


def test_copies_within_an_article_do_not_flatter_a_flexible_family(draw):
    logits, labels = (np.repeat(part, 8, axis=0) for part in draw(40))
    apart = calibrate(logits, labels)["out_of_fold_log_loss"]
    together = calibrate(logits, labels, [row // 8 for row in range(320)])["out_of_fold_log_loss"]
    assert apart["vector"] < apart["temperature"]
    assert together["vector"] > together["temperature"]


def test_folds_keep_articles_whole_and_labels_balanced():
    rng = np.random.default_rng(0)
    labels, articles = (np.arange(500) < 50).astype(int), rng.integers(0, 100, 500)
    folds = assign_folds(labels, articles, rng)
    assert all(len(set(folds[articles == article])) == 1 for article in set(articles))
    assert np.bincount(assign_folds(labels, np.arange(500), rng), labels).tolist() == [10] * 5


@pytest.mark.parametrize("name", FAMILIES)
def test_a_mirrored_fit_commutes_with_the_exchange(draw, name):
    logits, labels = draw(500, truth=Calibration("vector", TRUTHS["vector"]).apply)  # far from symmetric
    params = fit(name, logits, labels, MIRROR)
    plain, exact = Calibration(name, params), Calibration(name, params, tuple(MIRROR))
    np.testing.assert_allclose(plain.apply(logits[:, MIRROR]), plain.apply(logits)[:, MIRROR], atol=1e-12)
    assert (exact.apply(logits[:, MIRROR]) == exact.apply(logits)[:, MIRROR]).all()


def test_a_mirrored_reader_stays_unsure_where_it_was_unsure(draw):
    logits, labels = draw(400, truth=Calibration("temperature_intercepts", [0, 0, 2.5]).apply)
    even = np.zeros((1, 3))
    assert Calibration.from_dict(calibrate(logits, labels)).apply(even).max() > 0.7
    mirrored = Calibration.from_dict(calibrate(logits, labels, mirror=MIRROR))
    assert mirrored.apply(even).max() < 0.44
    assert mirrored.mirror == tuple(MIRROR)


@pytest.mark.parametrize("options", [2, 12])
def test_any_number_of_options(draw, options):
    logits, labels = draw(600, options)
    calibrated = Calibration.from_dict(calibrate(logits * 3, labels)).apply(logits * 3)
    assert log_loss(calibrated, labels) < log_loss(Calibration().apply(logits), labels) + 0.01


def test_an_option_without_examples_is_not_ruled_out(draw):
    logits, labels = draw(200)
    assert list(calibrate(logits, np.minimum(labels, 1))["out_of_fold_log_loss"]) == ["temperature"]


def test_a_few_right_answers_do_not_make_a_model_certain(draw):
    logits, _ = draw(30)
    confidence = Calibration.from_dict(calibrate(logits, logits.argmax(axis=1))).apply(logits).max(axis=1)
    assert 0.95 < confidence.mean() <= 31 / 32


def test_scores_that_say_nothing_still_fit(draw):
    _, labels = draw(100)
    for logits in (np.zeros((100, 3)), draw(100, seed=1)[0] * 300):
        stored = calibrate(logits, labels)
        assert np.isfinite(Calibration.from_dict(stored).apply(logits)).all()
        assert min(stored["out_of_fold_log_loss"].values()) < 1.3


def test_what_cannot_be_calibrated_is_refused(draw):
    logits, labels = draw(20)
    with pytest.raises(MedrouteError, match="at least two"):
        calibrate(logits, labels, ["one article"] * 20)
    with pytest.raises(MedrouteError, match="finite"):
        calibrate(logits * np.nan, labels)
