"""The JSON files in an audit folder: the same bytes for the same content, open in later versions."""

from pathlib import Path
from typing import TypeVar

import msgspec

from medroute.errors import MedrouteError
from medroute.release.manifest import AUDIT, inside

FORMAT = 1
T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int = 1


def audit_path(question_folder: Path, name: str) -> Path:
    return inside(question_folder, f"{AUDIT}/{name}")


def write_json(path: Path, content: object) -> None:
    """Write a struct or dict, with the format's version as its first key."""
    path.parent.mkdir(parents=True, exist_ok=True)
    keys = {"format": FORMAT, **msgspec.to_builtins(content, enc_hook=lambda value: value.tolist())}
    path.write_bytes(msgspec.json.format(msgspec.json.encode(keys), indent=1) + b"\n")


def read_json(path: Path, kind: type[T]) -> T | None:
    """The file as a `kind`, or None where there is none. Unknown keys are ignored."""
    if not path.is_file():
        return None
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        if version > FORMAT:
            raise MedrouteError(
                f"{path} is in format {version}, and this medroute reads up to {FORMAT}. Upgrade medroute."
            )
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise MedrouteError(f"{path} is damaged ({error}). Get the release again.") from error
