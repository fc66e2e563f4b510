"""Find a reader's base model on disk, downloading it only when it is not there yet."""

import logging
import sys
from pathlib import Path
from typing import Any

import msgspec

from medroute.errors import MedrouteError
from medroute.reader.config import ReaderConfig

SINGLE_FILE = "model.safetensors"
TOKENIZER = "tokenizer.json"
SHARD_INDEX = "model.safetensors.index.json"


def locate_base(config: ReaderConfig, override: str | None = None, *, tokenizer: bool = False) -> Path:
    """The folder with the base's config, its weights and, if asked, its tokenizer.

    `override` is a Hub `name[@revision]`, a base's folder, or a folder of bases under their own names.
    """
    name, revision = _name_and_revision(config, override)
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name, revision, tokenizer)
    if not _is_complete(folder):
        raise MedrouteError(
            f"The base {name} lacks config.json or its .safetensors weights. medroute loads no other "
            "format, since a pickle can run code; give --base a folder that holds both."
        )
    if tokenizer and not (folder / TOKENIZER).is_file():
        raise MedrouteError(
            f"The base {name} has no {TOKENIZER}. Save its model and tokenizer to a folder with "
            "transformers' save_pretrained, which writes one, and give that folder as --base."
        )
    return folder


def weight_files(folder: Path) -> list[Path]:
    """The base's one weights file, or its shards."""
    if not (folder / SHARD_INDEX).is_file():
        return [folder / SINGLE_FILE]
    shards = _read_json(folder / SHARD_INDEX).get("weight_map", {}).values()
    return [folder / name for name in sorted(set(shards))]


def read_base_config(folder: Path) -> dict[str, Any]:
    return _read_json(folder / "config.json")


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict)
    except (OSError, msgspec.DecodeError) as error:
        raise MedrouteError(f"{path} cannot be read: {error}. Download the base again.") from None


def _name_and_revision(config: ReaderConfig, override: str | None) -> tuple[str, str | None]:
    if override is None or override == config.base:
        return config.base, config.base_revision
    if Path(override).expanduser().is_dir():
        own = Path(override).expanduser() / Path(config.base).name
        return str(own) if (own / "config.json").is_file() else override, None
    name, _, revision = override.partition("@")
    return name, revision or None


def _is_complete(folder: Path) -> bool:
    return all(path.is_file() for path in (folder / "config.json", *weight_files(folder)))


def _from_hub(name: str, revision: str | None, tokenizer: bool) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    try:
        cached = hub.try_to_load_from_cache(
            name, TOKENIZER if tokenizer else "config.json", revision=revision
        )
        if isinstance(cached, str) and _is_complete(Path(cached).parent):
            return Path(cached).parent
        files = ["config.json", "tokenizer*.json", SHARD_INDEX, "model*.safetensors"]
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        if not sys.stderr.isatty():
            disable_progress_bars()
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=files))
    except Exception as error:  # the Hub client passes on the errors of whichever HTTP library it uses
        reason = str(error).strip().partition("\n")[0]
        raise MedrouteError(
            f"The base {name} is not a folder here and could not be downloaded ({reason}). Check the name "
            "and the network, or copy the model's folder to this machine and give it as --base."
        ) from None
