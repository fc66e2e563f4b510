"""What `medroute train` hands to a question's trainer, and how the result gets into a release.

A trainer writes into a folder of its own under the work folder. Only a finished model is moved into
the release, so a failed or interrupted run leaves the release as it was.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from medroute.errors import MedrouteError
from medroute.records.record import Record
from medroute.release import manifest, provenance
from medroute.release.copying import copy_release, require_empty, require_writable
from medroute.release.data import refuse
from medroute.release.locate import embedded
from medroute.specialist import Route, Settings


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class TrainingJob:
    """One question to train. Every record's `label` is an option's index."""

    train: list[Record]
    validation: list[Record]
    out: Path  # the question's folder, empty at first; `medroute.load(out.parent)` opens what is in it
    work: Path  # for checkpoints; the same command finds them again
    recipe: Path | None = None  # the user's, or else the one in the release or in the embedded release
    start: Path | None = None  # a reader's folder to start from
    settings: Settings = field(default_factory=Settings)
    train_file: Path | None = None  # a trainer may look for further files beside it
    validation_file: Path | None = None
    progress: Callable[[str], None] = _to_stderr
    warnings: list[str] = field(default_factory=list)

    def warn(self, message: str) -> None:
        """Tell the user now, and keep it for the model card. It must hold nothing of a record."""
        self.warnings.append(message)
        self.progress(f"warning: {message}")


def checked_states(job: TrainingJob, route: Route, records: Sequence[Record]) -> Any:
    """Training records' states as the specialist would get them. A bad one stops the training."""
    parsed = route.parse([record.state for record in records], job.settings)
    refuse(records[row].fail(reason) for row, reason in parsed.errors.items())
    return parsed.values


def check_destination(release: Path, work: Path, copy_of: Path | None = None) -> None:
    """Refuse, before any training, a folder in which the user's other files would join the release."""
    require_writable(release)
    is_release = release.is_dir() and (manifest.read_manifest(release) or manifest.question_folders(release))
    if copy_of or not (is_release or release == embedded()):
        require_empty(release)
    if work.is_relative_to(release) and release != embedded():
        raise MedrouteError(f"The work folder {work} would become part of the release. Put it elsewhere.")


def staging_folder(work: Path, qid: str) -> Path:
    """An empty folder for a trainer to write the question into."""
    shutil.rmtree(work / "staged", ignore_errors=True)
    folder = work / "staged" / qid
    folder.mkdir(parents=True)
    return folder


def install(job: TrainingJob, release: Path, copy_of: Path | None = None) -> None:
    """Move the trained question into `release`, unfrozen. What it replaces is kept in the work folder."""
    _complete_provenance(job)
    if job.recipe and not (job.out / "recipe.toml").exists():
        shutil.copyfile(job.recipe, job.out / "recipe.toml")
    if copy_of:
        copy_release(copy_of, release)
    target = release / job.out.name
    release.mkdir(parents=True, exist_ok=True)
    if target.exists():
        for recipe in target.glob("*.toml"):
            if not (job.out / recipe.name).exists():
                shutil.copyfile(recipe, job.out / recipe.name)
        kept = shutil.move(target, tempfile.mkdtemp(prefix="replaced-", dir=job.work))
        job.progress(f"The earlier {target.name} is kept in {kept}")
    manifest.thaw(release, target.name)
    shutil.move(job.out, target)


def _complete_provenance(job: TrainingJob) -> None:
    """Add what is the same for every trainer: the files' hashes, the warnings and the start's credits."""
    if job.start:
        provenance.inherit(job.out, job.start.resolve().parent)
    made = provenance.read_provenance(job.out)
    files = {"train": job.train_file, "validation": job.validation_file}
    made.files = {role: manifest.sha256(path) for role, path in files.items() if path and path.is_file()}
    made.warnings = job.warnings
    provenance.write_provenance(job.out, made)
