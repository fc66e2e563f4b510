"""A cloze's masks after the first each ask whether a sentence is the evidence."""

from typing import Any


def relevance(values: Any) -> Any:
    """Log-odds (..., markers - 1) from a head's values (..., markers, words): the last word against the rest.

    It takes arrays in answering and tensors in training.
    """
    return values[..., 1:, -1] - values[..., 1:, :-1].mean(-1)
