import numpy as np
import pytest

from medroute.calibration.families import softmax
from medroute.evaluation.bar import release_bar
from medroute.evaluation.joining import join
from medroute.evidence_effect.route import QUESTION
from medroute.records.record import Answer, Record

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=(200, 3)) * 2
LABELS = (softmax(LOGITS).cumsum(axis=1) < RNG.random((200, 1))).sum(axis=1)
NOISY = LOGITS + RNG.normal(size=LOGITS.shape) * 4
RECORDS = [Record(row, QUESTION.qid, {}, int(label)) for row, label in enumerate(LABELS)]


def answers(logits):
    rows = (dict(zip(QUESTION.options, row, strict=True)) for row in softmax(logits).tolist())
    return [Answer(id, QUESTION.qid, "", row, "", 0, []) for id, row in enumerate(rows)]


def verdicts(ours, theirs=None, stored=True):
    joined = join(RECORDS, answers(ours), QUESTION, {} if theirs is None else {"rival": answers(theirs)})
    calibration = {"confidence_quantiles": softmax(ours).max(axis=1).tolist()} if stored else {}
    return [one.passed for one in release_bar(joined, calibration, None if theirs is None else "rival")]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (LOGITS, NOISY, [True, True, True, True]),
        (LOGITS, LOGITS, [True, True, False, True]),
        (LOGITS, LOGITS * 1.25, [True, True, False, True]),  # lower, but not the whole interval
        (LOGITS / 4, NOISY, [False, True, True, True]),
        (NOISY, LOGITS, [False, False, False, False]),
    ],
)
def test_each_criterion_can_pass_and_fail(ours, theirs, expected):
    assert verdicts(ours, theirs) == expected


def test_what_cannot_be_judged_does_not_pass():
    assert verdicts(LOGITS / 4, stored=False) == [None, True, None, None]
    assert verdicts(LOGITS, NOISY[:150]) == [True, True, None, None]
    assert verdicts(LOGITS[:0]) == [None] * 4
