"""One question's figures as tables of text, which the terminal and the HTML report both show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Figures = Mapping[str, Any]
HEADLINE = {
    "log_loss": "log loss",
    "ece": "ECE",
    "brier": "Brier",
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
}
_RANKING = {"aurc": "AURC", "e_aurc": "E-AURC", "augrc": "AUGRC"}
_ORDERED = {"weighted_kappa": "weighted kappa", "mae": "MAE", "within_one_level": "within one level"}
_LINE = {"intercept": "intercept", "slope": "slope", "intercept_with_slope": "intercept with slope"}
_REVIEW = {
    "unmarked_share": "share unmarked",
    "unmarked_error": "error, unmarked",
    "marked_error": "error, marked",
}
_SETS = {"coverage": "coverage", "mean_size": "mean size", "single_share": "share with one option"}
_QUOTES = {"any_overlaps": "any quote overlaps", "first_overlaps": "first quote overlaps"}
_READING = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "agreement": "agreement",
    "mean_confidence": "mean confidence",
}
_SWAP = {"accuracy": "accuracy", "exchange_share": "exchange share", "stay_share": "stay share"}
_ELSEWHERE = {
    "refused_share": "refused",
    "mean_confidence": "mean confidence",
    "share_from_0.6": "at 0.6 or more",
    "share_from_0.8": "at 0.8 or more",
}
_LOST = {
    "failed": "failed",
    "missing": "without an answer",
    "unlabelled": "without a usable label",
    "unreadable": "unreadable",
}


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    note: str = ""


def counts_sentence(figures: Figures) -> str:
    """What became of every record."""
    counts = figures["counts"]
    lost = ", ".join(f"{counts[key]:,} {words}" for key, words in _LOST.items())
    text = f"{counts['scored']:,} of {counts['records']:,} records scored; {lost}."
    if counts["answers_without_record"]:
        text += f" Answers that match no record: {counts['answers_without_record']:,}."
    if counts["scored"] and (counts["failed"] or counts["missing"]):
        accuracy = figures["accuracy_with_unanswered_as_wrong"]
        text += f" With failed and missing answers as wrong, accuracy is {accuracy:.4f}."
    return text


def tables(figures: Figures) -> Iterator[Table]:
    if "metrics" not in figures:
        return
    metrics = figures["metrics"]
    yield _systems(figures)
    yield _table("Confidence as a ranking of errors", _RANKING, {"": metrics})
    if figures["type"] == "score":
        yield _table("Ordered levels", _ORDERED, {"": metrics})
    yield _table("Each option against the rest", {"n": "n", "auroc": "AUROC"} | _LINE, figures["by_option"])
    confusion = [dict(zip(figures["options"], row, strict=True)) for row in figures["confusion"]]
    names = {option: option for option in figures["options"]}
    yield _table(
        "Confusion matrix", names, dict(zip(names, confusion, strict=True)), "Labels down, answers across."
    )
    for key, title, columns in (
        ("review", "Review marks", {"unmarked": "unmarked", "marked": "marked"} | _REVIEW),
        ("sets", "Answer sets", {"n": "n"} | _SETS),
        ("quotes", "Quotes against marked evidence", {"n": "n"} | _QUOTES),
    ):
        if key in figures:
            yield _table(title, columns, {"": figures[key]})
    for key, split in figures.get("subgroups", {}).items():
        if split["values"] > 1:
            note = (
                "" if split["groups"] else f"Not shown: it has {split['values']:,} values. Put them in bands."
            )
            yield _table(f"Subgroups: {key}", {"n": "n"} | HEADLINE, split["groups"], note)
    for name, comparison in figures.get("against", {}).items():
        if comparison["n"]:
            yield _hand_off(name, comparison)
    if "reading_checks" in figures:
        yield from _reading(figures["reading_checks"])


def _systems(figures: Figures) -> Table:
    n, resampled = figures["counts"]["scored"], figures["resampled"]
    rows = {
        "answers": {"n": n, **figures["metrics"]},
        "prior": {"n": n, **figures["prior"]},
        "answers minus prior": {"n": n, **figures["minus_prior"]},
    }
    for name, comparison in figures.get("against", {}).items():
        rows[name] = comparison
        rows[f"answers minus {name}"] = {"n": comparison["n"], **comparison.get("difference", {})}
    shares = ", ".join(f"{share:.3f}" for share in figures["prior_shares"])
    note = (
        f"95% intervals resample {resampled['units']:,} {resampled['unit']}s; differences are paired. "
        f"The prior always answers {shares}."
    )
    return _table("Main figures", {"n": "n"} | HEADLINE, rows, note)


def _hand_off(name: str, comparison: Figures) -> Table:
    columns = {"least_confident": "least confident", "random": "at random", "oracle": "by an oracle"}
    rows = {f"{point['percent']}%": point for point in comparison["hand_off"] if point["percent"] % 10 == 0}
    note = ""
    if at := comparison.get("hand_off_at_threshold"):
        note = "At the release's threshold, {threshold:.4f}, {share:.1%} go: accuracy {accuracy:.4f}.".format(
            **at
        )
    return _table(f"Accuracy by share handed off to {name}", columns, rows, note)


def _reading(checks: Figures) -> Iterator[Table]:
    swap = checks["swap"]
    rows = {"no article": checks["none"], "title alone": checks["title"], "arms swapped": swap}
    yield _table("Reading checks", {"n": "n", "refused": "refused"} | _READING, rows)
    rows = {"all": swap, "time point": swap["time_point_comparator"], "other": swap["other_comparator"]}
    yield _table("Arms swapped, by comparator", {"n": "n"} | _SWAP, rows)
    if "other_article" in checks:
        yield _table("With another trial's article", {"n": "n"} | _ELSEWHERE, {"": checks["other_article"]})


def _table(title: str, columns: Mapping[str, str], rows: Mapping[str, Figures], note: str = "") -> Table:
    """`columns` maps a key of each row, or of its "metrics", to its heading."""
    cells = [[Cell(name), *_cells(row, list(columns))] for name, row in rows.items()]
    first = int(list(rows) == [""])  # a single row needs no name
    return Table(title, ["", *columns.values()][first:], [row[first:] for row in cells], note)


def _cells(row: Figures, keys: Sequence[str]) -> list[Cell]:
    return [_cell(row[key] if key in row else row.get("metrics", {}).get(key)) for key in keys]


def _cell(value: Any) -> Cell:
    if isinstance(value, Mapping):
        interval = "" if value["low"] is None else f"({_number(value['low'])} to {_number(value['high'])})"
        return Cell(_number(value["value"]), interval)
    return Cell(_number(value))


def _number(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value:,}" if isinstance(value, int) else f"{value:z.4f}"
