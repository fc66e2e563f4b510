"""What a question's audit folder stores of its evaluation: the bar as fixed, and the measured results."""

from pathlib import Path

from msgspec import Struct

from medroute.release.provenance import RecordSet
from medroute.release.stored import audit_path, read_json, write_json

METRICS = {
    "log_loss": "log loss",
    "ece": "ECE",
    "brier": "Brier",
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
}
MOST_OVERLAP = 0.01  # of the test records, beyond what chance explains
_BAR, _RESULTS, _REFERENCE = "bar.json", "results.json", "reference.json"


class Bar(Struct):
    """Written before any test record is read."""

    model: str  # the digest of the question's files; another model gets another bar
    criteria: list[str]
    reference: str
    reference_sha256: str | None = None  # of its answers file; the baseline has none


class Figure(Struct):
    value: float
    low: float | None = None
    high: float | None = None


class Verdict(Struct):
    number: int
    passed: bool | None  # None: it could not be judged
    detail: str

    @property
    def word(self) -> str:
        return {True: "met", False: "FAILED", None: "not judged"}[self.passed]


class OverlapResult(Struct):
    """One question's training records against this question's test records."""

    training_qid: str
    training: RecordSet
    method: str
    flagged_training: int
    flagged_test: int
    allowed: int  # flagged test records


class Results(Struct):
    model: str
    test: RecordSet
    counts: dict[str, int]
    systems: dict[str, dict[str, Figure]]  # this release first, then the reference and the prior
    bar: list[Verdict]
    overlap: list[OverlapResult] = []
    seen: str = ""  # which test records the model had met before; empty for none
    quotes: Figure | None = None  # the share of records where a quote overlaps marked evidence
    sampled: bool = False  # the answers came from a file, of which a sample was replayed

    @property
    def figures(self) -> dict[str, Figure]:
        return next(iter(self.systems.values()))


class _Reference(Struct):
    rows: list[str]  # a test record's probabilities, or nothing where the reference gave no answer


def read_bar(question_folder: Path) -> Bar | None:
    return read_json(audit_path(question_folder, _BAR), Bar)


def write_bar(question_folder: Path, bar: Bar) -> None:
    write_json(audit_path(question_folder, _BAR), bar)


def read_results(question_folder: Path) -> Results | None:
    return read_json(audit_path(question_folder, _RESULTS), Results)


def read_reference(question_folder: Path) -> list[list[float]]:
    """The reference system's probabilities for the card's test records, by position: no ids and no text."""
    stored = read_json(audit_path(question_folder, _REFERENCE), _Reference)
    return [[float(p) for p in row.split()] for row in stored.rows] if stored else []


def write_results(question_folder: Path, results: Results, reference: list[list[float]]) -> None:
    write_json(audit_path(question_folder, _RESULTS), results)
    rows = [" ".join(map(str, row)) for row in reference]
    write_json(audit_path(question_folder, _REFERENCE), _Reference(rows))


def drop_results(question_folder: Path) -> None:
    for name in (_BAR, _RESULTS, _REFERENCE):
        audit_path(question_folder, name).unlink(missing_ok=True)
