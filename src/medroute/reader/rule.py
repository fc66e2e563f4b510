"""The recipe rule: a change must beat the luck of the seed.

A run's score is its out-of-fold calibrated log loss on validation. Scores are keyed by seed.
"""

from collections.abc import Mapping
from statistics import mean

LEAST_MARGIN = 0.005


def margin(scores: Mapping[str, float]) -> float:
    """The range of the base recipe's runs."""
    return max(max(scores.values()) - min(scores.values()), LEAST_MARGIN)


def objections(base: Mapping[str, float], candidate: Mapping[str, float]) -> list[str]:
    """Why the candidate does not replace the base. With no objection, it does."""
    if base.keys() != candidate.keys():
        return [f"the seeds differ: {', '.join(base)} against {', '.join(candidate)}"]
    found = [f"seed {seed} is no better" for seed in base if candidate[seed] >= base[seed]]
    gain = mean(base.values()) - mean(candidate.values())
    if gain <= margin(base):
        found.append(f"the mean gains {gain:.4f}, and the margin is {margin(base):.4f}")
    return found
