import numpy as np
import pytest

from medroute.calibration.families import softmax


@pytest.fixture(scope="session")
def draw():
    """`draw(rows, options, truth)` gives logits, and labels drawn from `truth(logits)`."""

    def logits_and_labels(rows, options=3, truth=softmax, seed=0):
        rng = np.random.default_rng(seed)
        logits = rng.normal(size=(rows, options)) * 2.5
        return logits, (truth(logits).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)

    return logits_and_labels
