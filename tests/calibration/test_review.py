"""The promises, by simulation. Run with -s to see the figures that the docs quote."""

import json
import math

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import binomtest

from medroute.calibration.bounds import review_steps, set_floors
from medroute.calibration.families import Calibration
from medroute.calibration.fitting import calibrate
from medroute.calibration.review import ASSURANCE, Review, answer_sets, needs_review
from medroute.errors import MedrouteError

ARTICLES, TRIALS = 175, 500
SIZES = np.repeat(np.arange(1, 15), [36, 50, 66, 84, 60, 30, 7, 1, 1, 0, 0, 0, 0, 1])  # prompts an article
RISKS = {  # the chance of an error, by rank of confidence (0 is the surest) and article size
    "realistic": lambda rank, size: 0.02 + 0.45 * rank**2.45,
    "just over the limit": lambda rank, size: np.full(len(rank), 0.101),
    "crossing the limit": lambda rank, size: 0.06 + 0.12 * rank,
    "in large articles": lambda rank, size: np.where(size >= 6, 0.33, 0.04),
}


def answers(rng, risk, correlation, articles=ARTICLES, sizes=SIZES):
    """Confidence, error and article. At a correlation of 1, all of an article's prompts share their luck."""
    size = rng.choice(sizes, articles)
    article = np.repeat(np.arange(articles), size)

    def luck():
        shared, own = rng.normal(size=articles)[article], rng.normal(size=len(article))
        return ndtr(math.sqrt(correlation) * shared + math.sqrt(1 - correlation) * own)

    rank = luck()
    return 0.995 - 0.5 * rank**2.45, luck() < risk(rank, size[article]), article


def simulate(name, correlation, sizes=SIZES, allow_for_articles=True):
    """Over many validation sets: how often the true unmarked error is over 0.1, and the unmarked shares."""
    rng, risk = np.random.default_rng(1), RISKS[name]
    size = rng.choice(sizes, 20_000)
    rank = np.linspace(0, 1, size.sum())
    true_error = risk(rank, rng.permutation(np.repeat(size, size))).cumsum() / np.arange(1, len(rank) + 1)
    confidence = 0.995 - 0.5 * rank**2.45
    unmarked = []
    for _ in range(TRIALS):
        sure, wrong, article = answers(rng, risk, correlation, sizes=sizes)
        steps = review_steps(sure, wrong, article if allow_for_articles else np.arange(len(wrong)))
        unmarked.append((confidence >= Review(tuple(steps)).threshold(0.1)).sum())
    broken = np.mean([count > 0 and true_error[count - 1] > 0.1 for count in unmarked])
    shares = np.array(unmarked) / len(rank)
    print(f"\n{name}, {correlation}: broken {broken:.3f}, half or more unmarked {(shares >= 0.5).mean():.3f}")
    return broken, shares


@pytest.mark.parametrize("correlation", [0, 0.5, 1])
@pytest.mark.parametrize("name", RISKS)
def test_the_error_rate_holds_at_the_stated_level(name, correlation):
    broken, shares = simulate(name, correlation)
    assert broken <= 1 - ASSURANCE
    if name == "realistic" and correlation < 1:
        assert (shares >= 0.5).mean() > 0.9


@pytest.mark.parametrize("correlation", [0.5, 1])
def test_it_holds_with_a_few_very_large_articles(correlation):
    assert (
        simulate("just over the limit", correlation, np.repeat([1, 3, 25], [50, 45, 5]))[0] <= 1 - ASSURANCE
    )


def test_ignoring_articles_would_break_the_promise():
    assert simulate("just over the limit", 1, allow_for_articles=False)[0] > 0.15


def test_independent_answers_get_the_exact_binomial_bound():
    confidence, wrong, _ = answers(np.random.default_rng(0), RISKS["realistic"], 0)
    for step in review_steps(confidence, wrong, np.arange(len(wrong))):
        assert step.errors == wrong[confidence >= step.confidence].sum()
        exact = binomtest(step.errors, step.answers, alternative="less").proportion_ci(ASSURANCE).high
        assert 0 <= step.error_bound - exact < 1e-5


def test_many_right_answers_about_two_articles_promise_nothing():
    steps = review_steps(np.linspace(0.9, 1, 400), np.zeros(400, bool), np.arange(400) % 2)
    assert Review(tuple(steps)).threshold(0.1) == math.inf


@pytest.mark.parametrize("correlation", [0, 1])
@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.953])
def test_sets_cover_at_the_stated_level(coverage, correlation):
    rng = np.random.default_rng(2)

    def overconfident(articles):
        confidence, wrong, article = answers(rng, lambda rank, _: 0.05 + 0.55 * rank, correlation, articles)
        second = (1 - confidence) * 0.7
        labels = wrong * (1 + (rng.random(len(wrong)) < 0.4))
        return np.column_stack([confidence, second, 1 - confidence - second]), labels, article

    probabilities, labels, _ = overconfident(20_000)
    floors = [
        Review(set_floors=tuple(set_floors(*overconfident(ARTICLES)))).floor(coverage) for _ in range(100)
    ]
    covered = np.mean([answer_sets(probabilities, f)[np.arange(len(labels)), labels].mean() for f in floors])
    print(f"\ncoverage {coverage}, {correlation}: {covered:.3f}")
    assert coverage <= covered < coverage + 0.03


@pytest.fixture(scope="module")
def stored(draw):
    return json.loads(json.dumps(calibrate(*draw(600))))


def test_a_nearly_even_answer_is_always_marked(draw):
    logits, labels = draw(300)
    logits[:30] = 0
    threshold = Review.from_dict(calibrate(logits, labels)).threshold(0.9)
    assert needs_review(np.array([[0.42, 0.3, 0.28], [0.9, 0.05, 0.05]]), threshold).tolist() == [
        True,
        False,
    ]


def test_what_cannot_be_promised_is_said(stored):
    review, sure = Review.from_dict(stored), np.array([[1.0, 0.0, 0.0]])
    assert review.no_threshold(0.1) is None
    assert review.no_floor(0.9) is None
    assert "600 validation answers support" in review.no_threshold(0.001)
    assert "too few" in review.no_floor(0.9999)
    assert "medroute calibrate" in Review().no_threshold(0.1)
    assert needs_review(sure, review.threshold(0.001)).all()
    assert answer_sets(sure, Review().floor(0.9)).all()
    with pytest.raises(MedrouteError, match="between 0 and 1"):
        review.threshold(10)


def test_a_set_always_holds_the_answer():
    assert answer_sets(np.array([[0.4, 0.35, 0.25]]), 0.9).tolist() == [[True, False, False]]


def test_the_hand_off_threshold_sends_about_a_third_of_new_answers(stored, draw):
    confidence = Calibration.from_dict(stored).apply(draw(20_000, seed=5)[0]).max(axis=1)
    assert 0.3 < (confidence < Review.from_dict(stored).hand_off_below).mean() < 0.4


def test_the_stored_statistics_do_not_grow_with_the_records(stored, draw):
    assert len(json.dumps(calibrate(*draw(3000)))) < 1.1 * len(json.dumps(stored)) < 12_000
