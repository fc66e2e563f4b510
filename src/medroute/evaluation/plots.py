"""The report's plots, each as an SVG file's bytes. The same figures give the same bytes."""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Figures = Mapping[str, Any]
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")  # Okabe and Ito's
FEWEST_JOINED = 20  # a bin with fewer records is mostly noise: it gets a point, but no line
MOST_CELL_LABELS = 12  # options; beyond this the counts would not fit their cells
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "medroute",
    "text.parse_math": False,  # a dollar sign in an option's name is only that
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_GUIDE: Any = {"color": "#888888", "linestyle": "--", "linewidth": 0.8}


def plots(figures: Figures) -> Iterator[tuple[str, bytes]]:
    """Each plot's caption and picture."""
    if "metrics" not in figures:
        return
    top = {"top answer": figures["reliability"]}
    key = f"area shows a bin's records, and the line joins bins of {FEWEST_JOINED} or more"
    yield f"Reliability of the top answer: {key}", _svg(partial(_reliability, top))
    if len(figures["options"]) <= len(COLOURS):
        options = {name: option["reliability"] for name, option in figures["by_option"].items()}
        yield "Reliability of each option", _svg(partial(_reliability, options))
    yield "Risk against coverage, most confident answers first", _svg(partial(_risk_coverage, figures))
    yield "Confusion matrix, shaded by each label's share", _svg(partial(_confusion, figures))
    for name, comparison in figures.get("against", {}).items():
        if comparison["n"]:
            yield f"Hand-off to {name}", _svg(partial(_hand_off, comparison["hand_off"]))


def _svg(draw: Callable[[Axes], None]) -> bytes:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure, picture = Figure(figsize=(4.4, 3.8), layout="constrained"), io.BytesIO()
        draw(figure.subplots())
        figure.savefig(picture, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return picture.getvalue()


def _column(points: Sequence[Figures], key: str) -> list[float]:
    return [point[key] for point in points]


def _short(name: str) -> str:
    printable = "".join(filter(str.isprintable, name))  # XML cannot hold control characters
    return textwrap.fill(printable, 14, max_lines=3, placeholder="…")


def _reliability(curves: Mapping[str, Sequence[Figures]], axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], **_GUIDE)
    lines = []
    for bins, colour in zip(curves.values(), COLOURS, strict=False):
        x, y, sizes = (np.array(_column(bins, key)) for key in ("probability", "observed", "n"))
        lines += axes.plot(x[sizes >= FEWEST_JOINED], y[sizes >= FEWEST_JOINED], color=colour, linewidth=1)
        axes.scatter(x, y, 4 + 300 * sizes / sizes.sum(), colour, alpha=0.8, linewidths=0, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="predicted probability", ylabel="observed share")
    if len(curves) > 1:
        axes.legend(lines, [_short(name) for name in curves], loc="upper left", fontsize=8)


def _risk_coverage(figures: Figures, axes: Axes) -> None:
    coverage, risk = (np.array(_column(figures["risk_coverage"], key)) for key in ("coverage", "risk"))
    axes.plot(coverage, risk, color=COLOURS[0], label="by confidence")
    axes.plot(coverage, np.maximum(1 - (1 - risk[-1]) / coverage, 0), label="a perfect ranking", **_GUIDE)
    if figures.get("review", {}).get("unmarked"):
        share, error = (figures["review"][key]["value"] for key in ("unmarked_share", "unmarked_error"))
        axes.plot(share, error, "o", color=COLOURS[1], label="not marked for review", clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, None), xlabel="share of answers kept", ylabel="error rate among them")
    axes.legend()


def _confusion(figures: Figures, axes: Axes) -> None:
    counts, names = np.array(figures["confusion"]), [_short(name) for name in figures["options"]]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(names) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= MOST_CELL_LABELS:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
        axes.set_xticks(range(len(names)), names, fontsize=8, rotation=90 if len(names) > 3 else 0)
        axes.set_yticks(range(len(names)), names, fontsize=8)
    axes.invert_yaxis()
    axes.set(xlabel="answer", ylabel="label")


def _hand_off(points: Sequence[Figures], axes: Axes) -> None:
    percent = _column(points, "percent")
    axes.plot(percent, _column(points, "least_confident"), color=COLOURS[0], label="least confident")
    axes.plot(percent, _column(points, "oracle"), color=COLOURS[2], linewidth=1, label="by an oracle")
    axes.plot(percent, _column(points, "random"), label="at random", **_GUIDE)
    axes.set(xlim=(0, 100), xlabel="percent handed off", ylabel="accuracy")
    axes.legend()
