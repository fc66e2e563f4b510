"""Figures without intervals: calibration lines, and the points that the plots draw."""

from typing import Any

import numpy as np

from medroute.evaluation.metrics import BINS, Scored, confidence_bins
from medroute.specialist import Floats

CLIP = 1e-6


def calibration_line(probability: Floats, happened: Floats) -> dict[str, float | None]:
    """One option against the rest: slope 1 and intercepts 0 when calibrated. None where no fit exists."""
    from scipy.optimize import brentq
    from scipy.special import expit, logit

    line: dict[str, float | None] = {"intercept": None, "slope": None, "intercept_with_slope": None}
    x = logit(np.clip(probability, CLIP, 1 - CLIP))
    yes, no = x[happened > 0], x[happened == 0]
    if len(yes) and len(no):
        line["intercept"] = float(brentq(lambda shift: expit(x + shift).sum() - len(yes), -60, 60))
        if yes.min() < no.max() and no.min() < yes.max():  # otherwise the slope is infinite
            line["slope"], line["intercept_with_slope"] = _logistic_regression(x, happened)
    return line


def _logistic_regression(x: Floats, happened: Floats) -> tuple[float, float]:
    """The unpenalised slope and intercept."""
    from scipy.optimize import minimize
    from scipy.special import expit

    def loss_and_gradient(line: Floats) -> tuple[float, Floats]:
        z = line[0] * x + line[1]
        residuals = expit(z) - happened
        return (np.logaddexp(0, z) - happened * z).mean(), np.array(
            [(residuals * x).mean(), residuals.mean()]
        )

    slope, intercept = minimize(loss_and_gradient, np.zeros(2), jac=True, tol=1e-10).x
    return float(slope), float(intercept)


def reliability(probability: Floats, happened: Floats) -> list[dict[str, float]]:
    """For each bin that has rows: how many, their mean probability, and how often the event happened."""
    bins = confidence_bins(probability)
    return [
        {
            "n": int(rows.sum()),
            "probability": float(probability[rows].mean()),
            "observed": float(happened[rows].mean()),
        }
        for rows in (bins == number for number in range(BINS))
        if rows.any()
    ]


def risk_coverage(scored: Scored) -> list[dict[str, float]]:
    """The error rate of the most confident answers, at each percent of coverage."""
    total = len(scored.labels)
    errors = scored.errors_by_coverage(np.ones(total))
    covered = np.unique(-(-np.arange(1, 101) * total // 100))
    return [{"coverage": float(k / total), "risk": float(errors[k - 1] / k)} for k in covered]


def hand_off_curve(ours: Scored, theirs: Scored) -> list[dict[str, float]]:
    """Accuracy when a share goes to the second system: the least confident, a random one, or an oracle's."""
    total, gain = len(ours.labels), theirs.right - ours.right
    by_confidence, by_oracle = gain[np.argsort(ours.confidence, kind="stable")], np.sort(gain)[::-1]
    points = []
    for percent in range(0, 101, 5):
        sent = percent * total // 100
        gains = {
            "least_confident": by_confidence[:sent].sum(),
            "random": gain.mean() * sent,
            "oracle": by_oracle[:sent].sum(),
        }
        points.append(
            {"percent": percent}
            | {name: float((ours.right.sum() + more) / total) for name, more in gains.items()}
        )
    return points


def hand_off_at(ours: Scored, theirs: Scored, threshold: float) -> dict[str, Any]:
    """What handing off every answer below a confidence would give."""
    sent = ours.confidence < threshold
    accuracy = np.where(sent, theirs.right, ours.right).mean()
    return {"threshold": threshold, "share": float(sent.mean()), "accuracy": float(accuracy)}
