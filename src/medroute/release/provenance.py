"""What a question's model was made from. Trainers write it; NOTICE and the model card are made from it."""

import hashlib
import platform
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from msgspec import Struct

from medroute.records.record import Record
from medroute.release.credits import Credit, base_credit, data_credits
from medroute.release.fingerprints import canonical, fingerprints, read_fingerprints, write_fingerprints
from medroute.release.stored import audit_path, read_json, write_json

_FILE = "provenance.json"
_LIBRARIES = (
    *("medroute", "numpy", "pandas", "scipy", "scikit-learn"),
    *("torch", "transformers", "peft", "laya", "xgboost", "xgboost-cpu", "catboost"),
)


class RecordSet(Struct, frozen=True):
    """Names a set of records without holding any."""

    records: int
    sha256: str  # of each record's state and label, in order, whatever file format they came in


class Provenance(Struct):
    trained_on: RecordSet | None = None
    calibrated_on: RecordSet | None = None
    files: dict[str, str] = {}  # the SHA-256 of each file given to `medroute train`
    seeds: list[int] = []
    base: Credit | None = None
    libraries: dict[str, str] = {}
    details: dict[str, Any] = {}  # whatever else the trainer wants in the card
    warnings: list[str] = []
    sources: list[Credit] = []
    articles: list[Credit] = []
    notice: str = ""  # another author's own notice, to be carried into ours word for word


def describe(records: Sequence[Record]) -> RecordSet:
    total = hashlib.sha256()
    for record in records:
        total.update(f"{canonical([record.state, record.label])}\n".encode(errors="replace"))
    return RecordSet(len(records), total.hexdigest())


def read_provenance(question_folder: Path) -> Provenance:
    """Empty for a release that does not say, such as Fiorillo's."""
    return read_json(audit_path(question_folder, _FILE), Provenance) or Provenance()


def write_provenance(question_folder: Path, provenance: Provenance) -> None:
    write_json(audit_path(question_folder, _FILE), provenance)


def record_training(
    question_folder: Path,
    *,
    trained: Sequence[Record],
    calibrated: Sequence[Record],
    seeds: Iterable[int],
    base: str | None = None,
    articles: Iterable[Credit] = (),
    sources: Iterable[Credit] = (),
    details: Mapping[str, Any] | None = None,
) -> None:
    """Say what a model learned from: the records really used, after any filter, with their states as given.

    `base` is `name@revision`. The three public data sets are credited from the records' ids; `sources`
    is for any other. `details` are short facts for the card, and must hold nothing of a record.
    """
    write_fingerprints(question_folder, "trained", fingerprints(question_folder, trained))
    write_fingerprints(question_folder, "calibrated", fingerprints(question_folder, calibrated))
    provenance = Provenance(
        trained_on=describe(trained) if trained else None,
        calibrated_on=describe(calibrated) if calibrated else None,
        seeds=list(seeds),
        base=base_credit(base) if base else None,
        libraries=library_versions(),
        details=dict(details or {}),
        sources=sorted({*data_credits([*trained, *calibrated]), *sources}),
        articles=sorted(set(articles)),
    )
    write_provenance(question_folder, provenance)


def record_calibration(question_folder: Path, records: Sequence[Record]) -> None:
    """Say that a model was calibrated again. The earlier records helped choose it: they stay seen."""
    marks = read_fingerprints(question_folder, "calibrated") | fingerprints(question_folder, records)
    write_fingerprints(question_folder, "calibrated", marks)
    provenance = read_provenance(question_folder)
    provenance.calibrated_on = describe(records)
    provenance.files.pop("validation", None)
    provenance.sources = sorted({*provenance.sources, *data_credits(records)})
    write_provenance(question_folder, provenance)


def inherit(question_folder: Path, start_folder: Path) -> None:
    """A model that started from another has learned from that one's data too, and owes its credits."""
    ours, theirs = read_provenance(question_folder), read_provenance(start_folder)
    ours.sources = sorted({*ours.sources, *theirs.sources})
    ours.articles = sorted({*ours.articles, *theirs.articles})
    write_provenance(question_folder, ours)
    marks = read_fingerprints(question_folder, "trained") | read_fingerprints(start_folder, "trained")
    write_fingerprints(question_folder, "trained", marks)


def library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
