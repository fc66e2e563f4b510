"""Freeze a release: known answers, the release bar, NOTICE, the model card, and last the manifest.

Nothing here reads a clock or a random source, so freezing twice gives the same bytes.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from medroute.errors import MedrouteError
from medroute.evaluation.bar import CRITERIA
from medroute.release import baseline, manifest, measuring, results
from medroute.release.card import GENERATED, card
from medroute.release.copying import require_writable
from medroute.release.data import ByQuestion, Data
from medroute.release.locate import embedded
from medroute.release.notice import notice
from medroute.release.provenance import describe, read_provenance
from medroute.release.replay import write_known
from medroute.router.release import Release
from medroute.specialist import Settings


@dataclass(frozen=True)
class NamedSystem:
    """A reference system for the bar, and the file of its answers to the test records."""

    name: str
    answers: Path


def freeze(
    folder: Path,
    settings: Settings | None = None,
    *,
    known: ByQuestion | None = None,
    references: Mapping[str, NamedSystem] | None = None,
    accept_changes: bool = False,
) -> Release:
    """Freeze the folder as it is, and fix each question's bar. Results of an unchanged model are kept.

    Known answers are stored for each question in `known` (with no records: for the earlier ones, or for
    its example), and for each that medroute trained or calibrated. No other model is loaded.
    """
    require_writable(folder)
    for qid in check_freezable(folder, accept_changes):
        manifest.thaw(folder, qid)
    release = Release(folder, settings)
    if not release.questions:
        raise MedrouteError(f"{folder} has no question to freeze. Train one into it first.")
    if unknown := set(references or ()) - set(release.questions):
        raise MedrouteError(
            f"{folder} has no question {min(unknown)}; it has {', '.join(release.questions)}."
        )
    models = {qid: manifest.present_digest(folder, qid) for qid in release.questions}
    bars = {qid: _bar(folder / qid, model, (references or {}).get(qid)) for qid, model in models.items()}
    known = {qid: [] for qid in models if read_provenance(folder / qid).calibrated_on} | (known or {})
    for qid in sorted(known, key=lambda qid: release.routes[qid].runtime != "trees"):
        write_known(release, qid, models[qid], [record.state for record in known[qid]])
    for qid, model in models.items():
        if not _is_current(folder / qid, model):
            results.drop_results(folder / qid)
        results.write_bar(folder / qid, bars[qid])
    _write_papers(release)
    vars(release).pop("digest", None)  # it may have been read while the release was unfrozen
    return release


def add_results(release: Release, data: Data, references: Mapping[str, NamedSystem]) -> None:
    """Measure a frozen release on test records, and freeze it again with the results in its card."""
    measured = []
    for qid in data.test:
        bar = results.read_bar(release.folder / qid)
        assert bar is not None, "freeze fixes the bar first"
        reference = _reference(release, qid, data, bar, references.get(qid))
        measured.append((qid, measuring.measure(release, qid, data, bar.reference, reference), reference))
    for qid, found, reference in measured:
        results.write_results(release.folder / qid, found, reference)
    _write_papers(release)


def check_freezable(folder: Path, accept_changes: bool = False) -> list[str]:
    """The changed questions. Freezing must not bless a damaged file, nor overwrite someone's own card."""
    existing = folder / manifest.CARD
    if existing.exists() and GENERATED.encode() not in existing.read_bytes():
        raise MedrouteError(f"{existing} was not written by medroute. Rename it; freezing writes that file.")
    changes = manifest.changed_questions(folder)
    if changes and not accept_changes:
        listed = "; ".join(line for differences in changes.values() for line in differences.lines())
        raise MedrouteError(
            f"{folder} has changed since it was frozen ({listed}). "
            "If you meant that, run `medroute freeze --accept-changes` on it."
        )
    return list(changes)


def _is_current(question_folder: Path, model: str) -> bool:
    fixed = results.read_bar(question_folder)
    return fixed is not None and fixed.model == model


def _bar(question_folder: Path, model: str, named: NamedSystem | None) -> results.Bar:
    """The bar fixed for this model. Its reference can change only until the model has been tested."""
    fixed = results.read_bar(question_folder) if _is_current(question_folder, model) else None
    if named is None:
        return fixed or results.Bar(model, list(CRITERIA), baseline.NAME)
    if named.name in (baseline.NAME, measuring.OURS, "prior"):
        raise MedrouteError(f'The card uses the name "{named.name}" itself. Give the reference another.')
    wanted = results.Bar(model, list(CRITERIA), named.name, manifest.sha256(named.answers))
    if fixed and results.read_results(question_folder):
        if (fixed.reference, fixed.reference_sha256) != (wanted.reference, wanted.reference_sha256):
            raise MedrouteError(
                f"The bar of {question_folder.name} was fixed with {fixed.reference} as its reference, and "
                "the test records have been read since, so it cannot change. "
                "Compare other systems with `medroute evaluate`."
            )
        return fixed
    return wanted


def _reference(
    release: Release, qid: str, data: Data, bar: results.Bar, named: NamedSystem | None
) -> measuring.Reference:
    if named:
        return measuring.file_reference(named.answers, release.questions[qid], data.test[qid])
    if bar.reference_sha256 is None and qid in data.training:
        return measuring.baseline_reference(release, qid, data)
    earlier = results.read_results(release.folder / qid)
    if bar.reference_sha256 and earlier and earlier.test == describe(data.test[qid]):
        return results.read_reference(release.folder / qid)
    needs = "its answers with --reference" if bar.reference_sha256 else "its training records with --train"
    raise MedrouteError(f"The reference system of {qid} is the {bar.reference}; give {needs}.")


def _write_papers(release: Release) -> None:
    folder = release.folder
    earlier = (folder / "NOTICE").read_text("utf-8", errors="replace") if (folder / "NOTICE").exists() else ""
    provenances = {qid: read_provenance(folder / qid) for qid in release.questions}
    papers = {"NOTICE": notice(provenances, earlier), manifest.CARD: card(release)}
    for name, text in papers.items():
        manifest.inside(folder, name).write_bytes(text.encode())
    if not (folder / "LICENSE").exists():
        shutil.copyfile(embedded() / "LICENSE", manifest.inside(folder, "LICENSE"))
    manifest.write_manifest(folder)
