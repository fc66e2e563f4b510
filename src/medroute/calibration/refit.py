"""Refit a release's calibration on labelled records, into a new frozen release."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from medroute.calibration.families import Calibration, read_calibration
from medroute.calibration.fitting import calibrate
from medroute.errors import MedrouteError
from medroute.evaluation.joining import readable_records
from medroute.evaluation.labels import article_group, with_label_indices
from medroute.evaluation.metrics import log_loss
from medroute.records.record import Failure, Record
from medroute.release import manifest
from medroute.release.copying import copy_release, require_empty
from medroute.release.fingerprints import trained_on
from medroute.release.freezing import freeze
from medroute.release.provenance import record_calibration
from medroute.release.stored import write_json
from medroute.router.release import Release

FEWEST_RECORDS = 30
_FILE = "calibration.json"
_MIRRORED = ("mirror", "sort_arms", "swap_averaging")  # keys of a reader that exchanges its answers exactly


@dataclass(frozen=True)
class Refit:
    """One question's new calibration file."""

    stored: dict[str, Any]
    records: list[Record]  # those that it was fitted on
    earlier_loss: float  # of the calibration that it replaces, on those records


def refit_release(
    release: Release, records: Sequence[Record | Failure], out: Path
) -> tuple[dict[str, Refit], list[Failure]]:
    """Refit each question that `records` ask. Gives the fits, and the records that were left out.

    `out` appears only when it is complete, and `release` is not changed.
    """
    require_empty(out)
    own_files = manifest.release_files(release.folder)
    usable, left_out = _usable(release, records)
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=f".{out.name}.") as scratch:
        draft = Path(scratch) / "release"
        copy_release(release.folder, draft)
        if manifest.release_files(release.folder) != own_files:
            raise MedrouteError(f"{out} is inside the release, which must not change. Name another folder.")
        model = Release(release.folder, release.settings)
        model.load_trees(usable)
        refits = {qid: _refit(model, *labelled, left_out) for qid, labelled in usable.items()}
        del model  # freezing loads the models again, to store their known answers
        for qid, refit in refits.items():
            manifest.thaw(draft, qid)
            write_json(draft / qid / _FILE, refit.stored)
            record_calibration(draft / qid, refit.records)
        freeze(draft, release.settings)
        if out.exists():
            out.rmdir()
        draft.rename(out)
    return refits, left_out


def _usable(
    release: Release, given: Sequence[Record | Failure]
) -> tuple[dict[str, tuple[list[Record], list[int]]], list[Failure]]:
    """Each question's labelled records and their labels. Checked before any model runs."""
    records, left_out = readable_records(given)
    left_out += [
        r.fail(f'the release has no question "{r.qid}"') for r in records if r.qid not in release.questions
    ]
    usable = {}
    for qid, question in release.questions.items():
        if not (asked := [record for record in records if record.qid == qid]):
            continue
        fresh, known = _not_trained_on(release.folder / qid, asked)
        labelled, labels, unlabelled = with_label_indices(fresh, question)
        left_out += known + unlabelled
        _require_enough(qid, len(labelled), [failure for failure in left_out if failure.qid == qid])
        usable[qid] = labelled, labels
    if not usable:
        raise MedrouteError(
            f"No record can be used. {left_out[0].error if left_out else 'The file holds none.'}"
        )
    return usable, left_out


def _not_trained_on(folder: Path, records: list[Record]) -> tuple[list[Record], list[Failure]]:
    """A model is too often right on what it learned from, so those records would promise too few errors."""
    reason = "the release was trained on this record or its article, so it cannot calibrate the release"
    pairs = list(zip(records, trained_on(folder, records), strict=True))
    return [r for r, met in pairs if not met], [r.fail(reason) for r, met in pairs if met]


def _require_enough(qid: str, count: int, left_out: list[Failure]) -> None:
    if count < FEWEST_RECORDS:
        why = f" Left out: {len(left_out):,}, such as {left_out[0].error}" if left_out else ""
        raise MedrouteError(
            f"{qid} has {count} usable labelled records; calibrating needs {FEWEST_RECORDS} at least, "
            f"and a few hundred to promise an error rate. Add more, or leave this question out.{why}"
        )


def _refit(release: Release, records: list[Record], labels: list[int], left_out: list[Failure]) -> Refit:
    """Records that the model cannot answer are added to `left_out`."""
    qid, scores = records[0].qid, release.logits(records)
    failed = [records[row].fail(reason) for row, reason in scores.errors.items()]
    rows = [row for row in range(len(records)) if row not in scores.errors]
    left_out += failed
    _require_enough(qid, len(rows), failed)
    kept, logits, y = [records[row] for row in rows], scores.logits[rows], np.array(labels)[rows]
    earlier = read_calibration(release.folder / qid / _FILE)
    mirror = release.questions[qid].mirror if any(earlier.get(key) for key in _MIRRORED) else None
    fitted = calibrate(logits, y, [article_group(record) for record in kept], mirror)
    return Refit(earlier | fitted, kept, log_loss(Calibration.from_dict(earlier).apply(logits), y))
