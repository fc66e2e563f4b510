"""Short one-way hashes of the records that a model learned from, to notice when it is evaluated on them.

A file holds sorted 48-bit values and no text: 100,000 records take 600 kB, and an unrelated record
then matches by chance once in three billion times.
"""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from medroute.records.question import State
from medroute.records.record import Record
from medroute.release.stored import audit_path
from medroute.router.routes import routes
from medroute.specialist import Settings
from medroute.trees.table import Categories, Column

Use = Literal["trained", "calibrated"]
_BYTES = 6


@dataclass(frozen=True)
class Seen:
    """How many of some records a release has met before."""

    trained: int
    calibrated: int
    same_article: int  # new records about an article that it was trained or calibrated on

    def __bool__(self) -> bool:
        return bool(self.trained or self.calibrated or self.same_article)

    def __str__(self) -> str:
        counts = {
            "were in the release's training data": self.trained,
            "were used to calibrate the release": self.calibrated,
            "are about an article that the release learned from": self.same_article,
        }
        return "; ".join(f"{count:,} of the records {what}" for what, count in counts.items() if count)


def canonical(value: Any) -> str:
    """A value apart from letter case, spacing, key order, empty fields and 4 against "4" or 4.0."""
    if isinstance(value, Mapping):
        pairs = ((canonical(key).replace("_", ""), canonical(item)) for key, item in value.items())
        return "\x1f".join(sorted(f"{key}={item}" for key, item in pairs if item))
    if isinstance(value, list | tuple):
        return "\x1e".join(map(canonical, value))
    return "" if value is None else "".join(str(value).casefold().split()).removesuffix(".0")


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:_BYTES]


def fingerprint(state: State) -> bytes:
    """Depends on the state alone, so a new id or label does not hide a record."""
    return _hash(canonical(state))


def _as_read(question_folder: Path, records: Sequence[Record]) -> list[bytes]:
    """Fingerprint each state as its question's parser reads it, so a sheet's row matches its JSON record."""
    route = routes(question_folder.parent).get(question_folder.name)
    if route is None or not records:
        return [fingerprint(record.state) for record in records]
    parsed = route.parse([record.state for record in records], Settings(guards=False))
    if route.runtime == "trees":
        marks = map(_hash, map("\x1f".join, zip(*map(_cells, parsed.values.values()), strict=True)))
    else:
        marks = map(fingerprint, (one if isinstance(one, Mapping) else asdict(one) for one in parsed.values))
    return [fingerprint(r.state) if row in parsed.errors else next(marks) for row, r in enumerate(records)]


def _cells(column: Column) -> Iterable[str]:
    return column.map(canonical, object) if isinstance(column, Categories) else map(str, column.tolist())


def _article(record: Record) -> bytes | None:
    pmcid = (record.group or {}).get("pmcid")
    return _hash("article " + canonical(pmcid).removeprefix("pmc")) if pmcid else None


def fingerprints(question_folder: Path, records: Sequence[Record]) -> set[bytes]:
    """Those of the records, and of the articles that they name."""
    return {*_as_read(question_folder, records), *filter(None, map(_article, records))}


def trained_on(question_folder: Path, records: Sequence[Record]) -> list[bool]:
    """For each record, whether the model learned from it or from its article."""
    trained = read_fingerprints(question_folder, "trained")
    marks = zip(_as_read(question_folder, records), map(_article, records), strict=True)
    return [not trained.isdisjoint(pair) for pair in marks]


def read_fingerprints(question_folder: Path, use: Use) -> set[bytes]:
    path = audit_path(question_folder, f"{use}.fingerprints")
    content = path.read_bytes() if path.is_file() else b""
    return {content[start : start + _BYTES] for start in range(0, len(content), _BYTES)}


def write_fingerprints(question_folder: Path, use: Use, marks: set[bytes]) -> None:
    path = audit_path(question_folder, f"{use}.fingerprints")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(sorted(marks)))


def seen(question_folder: Path, records: Sequence[Record]) -> Seen | None:
    """Which of `records` the question's model has met; None when the release does not say."""
    trained = read_fingerprints(question_folder, "trained")
    calibrated = read_fingerprints(question_folder, "calibrated")
    if not (either := trained | calibrated):
        return None
    marks = _as_read(question_folder, records)
    return Seen(
        trained=sum(mark in trained for mark in marks),
        calibrated=sum(mark in calibrated for mark in marks),
        same_article=sum(
            m not in either and _article(r) in either for m, r in zip(marks, records, strict=True)
        ),
    )
