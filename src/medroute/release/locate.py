"""From what the user typed to a release's folder: the embedded release, a folder, or a Hub name."""

import difflib
import os
import re
from pathlib import Path

from medroute.errors import MedrouteError
from medroute.release.manifest import MANIFEST, question_folders

_HUB_NAME = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(?:@(?P<revision>\S+))?")


def embedded() -> Path:
    """The default release: inside the package in a wheel, and the root of a source checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "embedded" if (package / "embedded").is_dir() else package.parents[1]


def locate(name: str | os.PathLike[str] | None = None) -> Path:
    """The folder of a release. `name` is None, a folder, `owner/name` or `owner/name@revision`."""
    folder = embedded() if name is None else find_folder(name, MANIFEST)
    if not question_folders(folder) and not (folder / MANIFEST).is_file():
        raise MedrouteError(
            f"{folder} is not a release: it has no {MANIFEST} and no question's folder, "
            "such as evidence_effect. Name the folder that holds those."
        )
    return folder


def find_folder(name: str | os.PathLike[str], marker: str) -> Path:
    """A local folder, or the snapshot of a Hub repository that has the file `marker`."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path.resolve()
    if path.exists():
        raise MedrouteError(f"{name} is a file. Name a folder, or a Hub repository as owner/name.")
    hub = _HUB_NAME.fullmatch(name) if isinstance(name, str) else None
    near = _near_folder(path)
    if hub is None or (near and not hub["revision"]):
        raise MedrouteError(f"There is no folder {name}." + (f" Did you mean {near}?" if near else ""))
    return _download(hub["repo"], hub["revision"], marker)


def _near_folder(path: Path) -> Path | None:
    """An existing folder that `path` is a slip of the keyboard away from."""
    if path.is_dir():
        return path
    parent = _near_folder(path.parent) if path.parent != path else None
    if parent is None or not os.access(parent, os.R_OK):
        return None
    folders = [child.name for child in parent.iterdir() if os.path.isdir(child)]  # noqa: PTH112
    close = difflib.get_close_matches(path.name, folders, n=1, cutoff=0.75)
    return parent / close[0] if close else None


def _download(repo: str, revision: str | None, marker: str) -> Path:
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        # One small file first: a wrong name then fails at once, and not after gigabytes.
        hf_hub_download(repo, marker, revision=revision)
        return Path(snapshot_download(repo, revision=revision))
    except (OSError, ValueError) as error:
        raise MedrouteError(
            f"There is no folder {repo}, and the Hugging Face Hub gave no repository of that name"
            f"{f' at {revision}' if revision else ''} with a {marker} ({type(error).__name__}). "
            "Check the spelling and the connection, or download it yourself and name its folder."
        ) from error
