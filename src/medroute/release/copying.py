"""Copy a release, so that the copy can be changed: calibrated again, or given another question."""

import shutil
from pathlib import Path

from medroute.errors import MedrouteError
from medroute.release.manifest import MANIFEST, inside, release_files


def require_empty(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise MedrouteError(f"{target} exists already. Name a new folder, so that nothing is overwritten.")


def require_writable(folder: Path) -> None:
    """A snapshot's files are links to blobs that other revisions share."""
    if folder.parent.name == "snapshots" and (folder.parents[1] / "blobs").is_dir():
        raise MedrouteError(f"{folder} is in the Hub's cache, which must not change. Work on a copy of it.")


def copy_release(source: Path, target: Path) -> None:
    """Copy the release's own files into a new folder, as plain files even where they are the Hub's links.

    The manifest comes along, so a file that had changed in the source is still refused in the copy.
    """
    require_empty(target)
    names = release_files(source) + [MANIFEST] * (source / MANIFEST).is_file()
    for name, path in {name: inside(source, name) for name in names}.items():
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target / name)
