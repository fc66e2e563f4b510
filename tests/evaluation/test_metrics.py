import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from medroute.calibration.families import softmax
from medroute.evaluation.bar import chance_ece
from medroute.evaluation.curves import calibration_line, hand_off_curve
from medroute.evaluation.intervals import estimate
from medroute.evaluation.metrics import Scored, confidence_bins, summary

SEEDS = st.integers(0, 10_000)


def system(seed, rows=60):
    """Few distinct logits, so that there are ties."""
    rng = np.random.default_rng(seed)
    return Scored(softmax(rng.integers(0, 3, (rows, 4)).astype(float)), rng.permutation(np.arange(rows) % 4))


def everything(scored, weights):
    aurocs = {option: scored.auroc(option, weights) for option in range(scored.options)}
    return scored.headline(weights) | scored.selective(weights) | scored.ordered(weights) | aurocs


@given(SEEDS)
def test_the_metrics_are_scikit_learns(seed):
    scored = system(seed)
    y, p, answers = scored.labels, scored.probabilities, scored.answers
    expected = {
        "log_loss": metrics.log_loss(y, p),
        "brier": metrics.brier_score_loss(y, p),
        "accuracy": metrics.accuracy_score(y, answers),
        "macro_f1": metrics.f1_score(y, answers, average="macro"),
        "weighted_kappa": metrics.cohen_kappa_score(y, answers, weights="quadratic"),
        "mae": metrics.mean_absolute_error(y, answers),
        2: metrics.roc_auc_score(y == 2, p[:, 2]),
    }
    found = everything(scored, np.ones(len(y)))
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@given(SEEDS)
def test_weights_are_repeated_rows_in_any_order(seed):
    scored, rows = system(seed), np.random.default_rng(seed).integers(0, 60, 60)
    weighted = everything(scored, np.bincount(rows, minlength=60).astype(float))
    assert weighted == pytest.approx(everything(scored.take(rows), np.ones(60)))


def test_small_cases_by_hand():
    assert confidence_bins(np.array([0.2, 0.2001, 0.6, 1.0])).tolist() == [2, 3, 8, 14]
    assert summary([[1.0, 0.0]], [1])["log_loss"] == pytest.approx(-np.log(1e-12))
    assert summary([[0.9, 0.1, 0.0], [0.2, 0.8, 0.0]], [0, 1])["macro_f1"] == 1
    middle_wrong = Scored([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]], [0, 1, 0]).selective(np.ones(3))
    assert middle_wrong == pytest.approx({"aurc": 5 / 18, "e_aurc": 1 / 6, "augrc": 1 / 6})


@given(SEEDS)
def test_the_calibration_slope_is_scikit_learns(seed):
    scored = system(seed)
    probability, happened = scored.probabilities[:, 0], (scored.labels == 0).astype(float)
    x = np.log(probability / (1 - probability))[:, None]
    model, line = (
        LogisticRegression(C=np.inf, tol=1e-10).fit(x, happened),
        calibration_line(probability, happened),
    )
    expected = [model.coef_.item(), model.intercept_.item()]
    assert [line["slope"], line["intercept_with_slope"]] == pytest.approx(expected, abs=1e-5)


def test_a_calibration_line_needs_both_outcomes_and_some_overlap():
    probability = np.array([0.1, 0.2, 0.8, 0.9])
    assert set(calibration_line(probability, np.zeros(4)).values()) == {None}
    separated = calibration_line(probability, np.array([0.0, 0, 1, 1]))
    assert (separated["intercept"], separated["slope"]) == (pytest.approx(0, abs=1e-9), None)


def test_hand_off_by_hand():
    ours = Scored([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3], [0.6, 0.4]], [1, 0, 0, 1])
    theirs = Scored([[0.0, 1.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]], ours.labels)
    points = {point.pop("percent"): point for point in hand_off_curve(ours, theirs)}
    assert points[20] == {"least_confident": 0.5, "random": 0.5, "oracle": 0.5}
    assert points[50] == {"least_confident": 0.5, "random": 0.625, "oracle": 1.0}
    assert set(points[100].values()) == {0.75}


def test_copies_within_an_article_do_not_narrow_an_interval():
    scored, copies = system(0), np.repeat(np.arange(60), 5)
    once = estimate(scored.headline, np.arange(60))["log_loss"]
    assert estimate(scored.take(copies).headline, copies)["log_loss"] == pytest.approx(once)
    assert estimate(scored.headline, np.zeros(60, int))["log_loss"]["low"] is None


def test_chance_ece_is_that_of_simulated_test_sets():
    rng = np.random.default_rng(0)
    confidences, eces = rng.uniform(0.5, 1, 200), []
    for _ in range(2000):
        drawn = rng.choice(confidences, 150)
        eces.append(summary(np.column_stack([drawn, 1 - drawn]), rng.random(150) > drawn)["ece"])
    assert chance_ece(confidences, 150) == pytest.approx(np.percentile(eces, 95), abs=0.004)
