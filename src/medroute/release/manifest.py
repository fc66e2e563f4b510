"""SHA256SUMS.txt: which files a release has, whether they are the frozen ones, and the release's digest.

A question is frozen when the manifest lists its folder. One that is not (it is being trained or
calibrated) still answers, but the release's digest then starts with "unfrozen-", in every answer.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from medroute.errors import MedrouteError

MANIFEST = "SHA256SUMS.txt"
CARD = "MODEL_CARD.md"
PAPERS = ("LICENSE", CARD, "NOTICE")
AUDIT = "audit"  # in each question's folder: what describes the model and plays no part in its answers
UNFROZEN = "unfrozen-"
BUILT_IN_FOLDERS = ("evidence_effect", "pubmedqa_answer", "readmit_window")
_NOT_RELEASED = {MANIFEST, ".gitattributes", ".git", ".cache", ".DS_Store"}  # left by git, the Hub, Finder
_LINE = re.compile(r"([0-9a-fA-F]{64}) [ *](?:\./)?(.+)")

Sums = dict[str, str]  # relative name -> SHA-256


@dataclass(frozen=True)
class Differences:
    """How a folder differs from its manifest. False when it does not."""

    changed: list[str]
    missing: list[str]
    extra: list[str]

    def __bool__(self) -> bool:
        return bool(self.changed or self.missing or self.extra)

    def lines(self) -> list[str]:
        return [f"{kind}: {name}" for kind, names in vars(self).items() for name in names]


def inside(folder: Path, name: str) -> Path:
    """The path that a manifest or config means by `name`; refused if it leads outside `folder`."""
    as_windows = PureWindowsPath(name)  # reads both kinds of slash, and drives
    if not name or "\0" in name or as_windows.anchor or ".." in as_windows.parts or _escapes(folder, name):
        raise MedrouteError(
            f"{folder}: the name {name!r} leads outside the release. A release may name only its own files."
        )
    return folder / name


def _escapes(folder: Path, name: str) -> bool:
    """Whether a link leads out. In a Hub cache snapshot every file is a link into the cache's blobs."""
    root, target = Path(os.path.realpath(folder)), Path(os.path.realpath(folder / name))
    blobs = [up.parent / "blobs" for up in root.parents if up.name == "snapshots"]
    return not any(target.is_relative_to(home) for home in (root, *blobs))


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def question_folders(folder: Path) -> list[Path]:
    """The release's questions: the built-in ones that it has, and each subfolder with a question.json."""
    return sorted(
        path
        for path in folder.iterdir()
        if path.is_dir() and (path.name in BUILT_IN_FOLDERS or (path / "question.json").is_file())
    )


def release_files(folder: Path) -> list[str]:
    """Every file that belongs in the manifest. In medroute's own checkout, code and docs do not."""
    if (folder / "src" / "medroute").is_dir():
        tops = [*question_folders(folder), *(folder / name for name in PAPERS)]
    else:
        tops = list(folder.iterdir())
    return sorted(name for top in tops for name in _files(folder, top))


def _files(folder: Path, path: Path) -> list[str]:
    if path.name in _NOT_RELEASED and (path.parent == folder or path.name == ".DS_Store"):
        return []
    if path.is_dir() and not path.is_symlink():
        return [name for child in path.iterdir() for name in _files(folder, child)]
    return [path.relative_to(folder).as_posix()] if os.path.lexists(path) else []


def read_manifest(folder: Path) -> Sums:
    """The manifest's entries; none when the release has no manifest."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    sums: Sums = {}
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if match := _LINE.fullmatch(line):
            sums[match[2]] = match[1].lower()
        elif line.strip():
            raise MedrouteError(f"{path} line {number} is not a SHA-256 and a name. Get the release again.")
    return sums


def _text(sums: Sums) -> bytes:
    return "".join(f"{sums[name]}  {name}\n" for name in sorted(sums)).encode()


def write_manifest(folder: Path) -> None:
    """List the release's files as they are now, as `sha256sum` would."""
    sums = {name: sha256(inside(folder, name)) for name in release_files(folder)}
    (folder / MANIFEST).write_bytes(_text(sums))


def thaw(folder: Path, qid: str) -> None:
    """Take one question out of the manifest, because it is about to change. The others stay checked."""
    if sums := read_manifest(folder):
        kept = {name: value for name, value in sums.items() if not name.startswith(f"{qid}/")}
        (folder / MANIFEST).write_bytes(_text(kept))


def _under(sums: Sums, subfolder: str) -> Sums:
    return {name: value for name, value in sums.items() if name.startswith(f"{subfolder}/")}


def _answers_depend_on(name: str) -> bool:
    parts = PurePosixPath(name).parts
    return len(parts) > 1 and parts[1] != AUDIT


def digest(folder: Path) -> str:
    """Name the models: a hash of the manifest's lines for the files that answers depend on.

    The card, NOTICE and the audit folders are left out, so that the card can quote the digest, and
    answers that were measured for the card still name the release that it describes.
    """
    sums = read_manifest(folder)
    unlisted = [path for path in question_folders(folder) if not _under(sums, path.name)]
    for path in unlisted:
        sums |= {name: sha256(folder / name) for name in _files(folder, path) if (folder / name).is_file()}
    return (UNFROZEN if unlisted else "") + _digest(sums)


def present_digest(folder: Path, qid: str | None = None) -> str:
    """The digest that freezing would give the files as they are now: all of them, or one question's."""
    names = release_files(folder) if qid is None else _files(folder, folder / qid)
    return _digest({name: sha256(inside(folder, name)) for name in names if _answers_depend_on(name)})


def _digest(sums: Sums) -> str:
    models = {name: value for name, value in sums.items() if _answers_depend_on(name)}
    return hashlib.sha256(_text(models)).hexdigest()[:16]


def _compare(folder: Path, sums: Sums, present: list[str]) -> Differences:
    paths = {name: inside(folder, name) for name in sorted(sums)}
    return Differences(
        changed=[name for name, path in paths.items() if path.is_file() and sha256(path) != sums[name]],
        missing=[name for name, path in paths.items() if not path.is_file()],
        extra=sorted(set(present) - set(sums)),
    )


def verify(folder: Path) -> Differences:
    """Compare every file of a release with its manifest."""
    if not (folder / MANIFEST).is_file():
        return Differences([], [MANIFEST], [])
    return _compare(folder, read_manifest(folder), release_files(folder))


def _question_differences(folder: Path, subfolder: str, sums: Sums) -> Differences:
    """An added JSON file counts, because loaders look for optional ones, such as calibration.json."""
    present = [n for n in _files(folder, folder / subfolder) if n.endswith(".json") and _answers_depend_on(n)]
    return _compare(folder, sums, present if sums else [])


def changed_questions(folder: Path) -> dict[str, Differences]:
    """The frozen questions whose files, those of their audit folders included, have changed."""
    sums = read_manifest(folder)
    names = {path.name for path in question_folders(folder)}
    names |= {name.partition("/")[0] for name in sums if f"/{AUDIT}/" in name}  # a folder that has gone
    found = {name: _question_differences(folder, name, _under(sums, name)) for name in sorted(names)}
    return {name: differences for name, differences in found.items() if differences}


def check(folder: Path, subfolder: str) -> None:
    """Refuse to load a frozen question whose files have changed."""
    sums = {n: v for n, v in _under(read_manifest(folder), subfolder).items() if _answers_depend_on(n)}
    if differences := _question_differences(folder, subfolder, sums):
        raise MedrouteError(
            f"{folder} is not the release that was frozen ({'; '.join(differences.lines())}). "
            "Get it again or, if the change is yours, run `medroute freeze --accept-changes` on it."
        )
