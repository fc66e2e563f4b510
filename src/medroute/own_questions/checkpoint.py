"""A Laya checkpoint, such as Duan, as the specialist of one question. The laya package runs it."""

import shutil
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from medroute.errors import MedrouteError
from medroute.own_questions.definition import Checkpoint, Definition, write_definition
from medroute.records.question import State
from medroute.release import provenance
from medroute.release.credits import UNKNOWN_LICENCE, Credit
from medroute.release.locate import find_folder
from medroute.release.manifest import inside, sha256
from medroute.specialist import Floats, Scores, Settings

CONFIG, WEIGHTS = "rl_agent_config.json", "model.safetensors"
_FILES = (CONFIG, WEIGHTS, "encoder/*.json", "tokenizer/*.json", "tokenizer/*.txt", "tokenizer/*.model")
_REWRITTEN = "tokenizer_config.json"  # by laya, the first time that it loads a checkpoint
_FOLDER = "checkpoint"
_BATCH = 8


class LayaSpecialist:
    """Gives laya's own logits, divided by the checkpoint's temperature for this question."""

    def __init__(self, folder: Path, definition: Definition, settings: Settings) -> None:
        self.qid, self.system = folder.name, f"{folder.name}_laya"
        self.options = len(definition.question(self.qid).options)
        self.asked = _as_laya_takes_it(definition)
        self.agent = _load(_find(folder, definition.checkpoint or Checkpoint()), settings)
        self.temperature, self.temperature_key = self._temperature(definition.type)

    def _temperature(self, type: str) -> tuple[float, str]:
        """The question's own, which laya does not read; else the one that laya would use."""
        from laya.common import QTYPES, clamp_temperature, temp_bucket

        bucket = temp_bucket(QTYPES[type], self.options)
        for key, table in (
            (f"{self.qid}|{bucket}", self.agent.cfg.get("temperature_by_qid") or {}),
            (bucket, self.agent.temperature_by_options),
        ):
            if key in table:
                return clamp_temperature(table[key]), key
        return self.agent.temperature[QTYPES[type]], type

    def score(self, values: Sequence[State]) -> Scores:
        # laya rounds its probabilities to four places, so the logits are taken as they leave its model.
        logits: list[Floats] = []
        hook = self.agent.model.register_forward_hook(
            lambda _model, _inputs, outputs: logits.append(outputs[0].float().cpu().numpy())
        )
        try:
            results = self.agent.predict_batch(list(values), {self.qid: self.asked}, batch_size=_BATCH)
        except (ValueError, TypeError) as error:
            raise MedrouteError(f"laya cannot ask {self.qid}: {error}") from error
        finally:
            hook.remove()
        scores = Scores(np.concatenate(logits).astype(np.float64) / self.temperature, [1] * len(values))
        for row, result in enumerate(results):
            if dropped := result["usage"]["state_tokens_dropped"]:
                scores.notes[row] = [f"the state was cut by {dropped} tokens to fit the checkpoint"]
        return scores


def _as_laya_takes_it(definition: Definition) -> dict[str, Any]:
    criteria = definition.criteria
    if definition.type == "score" and isinstance(criteria, dict):
        criteria = [about or name for name, about in criteria.items()]
    keys = {"criteria": criteria, "labels": definition.labels}
    return {"type": definition.type, "instructions": definition.instructions} | {
        k: v for k, v in keys.items() if v
    }


def _find(question_folder: Path, checkpoint: Checkpoint) -> Path:
    if not checkpoint.hub:
        return inside(question_folder, checkpoint.folder)
    folder = find_folder(checkpoint.hub, CONFIG)
    for name, frozen in checkpoint.sha256.items():
        if not inside(folder, name).is_file() or sha256(folder / name) != frozen:
            raise MedrouteError(
                f"{name} of {checkpoint.hub} is not the file that was frozen. Delete {folder} and try again."
            )
    return folder


def _load(folder: Path, settings: Settings) -> Any:
    import laya
    import torch

    if any(b'"auto_map"' in path.read_bytes() for path in folder.glob("*/*config.json")):
        raise MedrouteError(f"The checkpoint in {folder} needs code of its own, and medroute runs none.")
    if settings.threads:
        torch.set_num_threads(settings.threads)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "laya: this checkpoint ships invalid temperatures")
            return laya.load(str(folder), device=settings.device)
    except Exception as error:  # laya passes on whatever transformers, safetensors and json raise
        reason = str(error).strip().partition("\n")[0]
        raise MedrouteError(f"laya cannot load the checkpoint in {folder}: {reason}") from error


def add_checkpoint(
    out: Path, asked: Definition, name: str, settings: Settings, warn: Callable[[str], None]
) -> list[State]:
    """Make `out` the folder of a question that a checkpoint answers. Gives states for its known answers.

    A folder is copied into the release. A Hub name is pinned to its commit and to its files' hashes.
    """
    source = find_folder(name, CONFIG)
    if not (source / CONFIG).is_file():
        raise MedrouteError(f"{name} is not a Laya checkpoint: it has no {CONFIG}.")
    files = {
        path.relative_to(source).as_posix(): path
        for pattern in _FILES
        for path in sorted(source.glob(pattern))
    }
    if Path(name).expanduser().is_dir():
        checkpoint, title = Checkpoint(folder=_FOLDER), f"The Laya checkpoint {source.name}"
        for relative, path in files.items():
            (out / _FOLDER / relative).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, out / _FOLDER / relative)
    else:
        hashes = {relative: sha256(path) for relative, path in files.items() if path.name != _REWRITTEN}
        checkpoint = Checkpoint(hub=f"{name.partition('@')[0]}@{source.name}", sha256=hashes)
        title = f"The Laya checkpoint {checkpoint.hub}"
    example = asked.example or dict.fromkeys(asked.kinds or ["text"], asked.instructions)
    definition = msgspec.structs.replace(asked, model="laya", checkpoint=checkpoint, example=example)
    write_definition(out, definition)

    specialist = LayaSpecialist(out, definition, settings)  # before freezing, since laya rewrites a file
    specialist.score([example])
    tuned = sorted({key.partition("|")[0] for key in specialist.agent.cfg.get("temperature_by_qid") or ()})
    if tuned and "|" not in specialist.temperature_key:
        warn(f"The checkpoint has temperatures for {', '.join(tuned)}, and none for this question.")
    made = provenance.Provenance(
        base=Credit(title, _licence(source, warn)),
        libraries=provenance.library_versions(),
        details={
            "temperature": f"{specialist.temperature:g}, the checkpoint's for {specialist.temperature_key}"
        },
        notice="\n".join(path.read_text("utf-8", errors="replace") for path in _papers(source)),
    )
    provenance.write_provenance(out, made)
    return [example]


def _papers(folder: Path) -> list[Path]:
    return sorted(
        p for p in folder.iterdir() if p.is_file() and p.name.upper().startswith(("NOTICE", "LICEN"))
    )


def _licence(folder: Path, warn: Callable[[str], None]) -> str:
    """As the checkpoint's Hub card names it, or else as its own papers say."""
    from huggingface_hub import metadata_load

    try:
        card = (metadata_load(folder / "README.md") if (folder / "README.md").is_file() else None) or {}
    except Exception:  # whatever the YAML parser raises: such a card names no licence
        card = {}
    if named := card.get("license_name") or card.get("license"):
        return str(named)
    if _papers(folder):
        return "as in its own notice, below"
    warn("The checkpoint states no licence. Find out its terms before you share this release.")
    return UNKNOWN_LICENCE
