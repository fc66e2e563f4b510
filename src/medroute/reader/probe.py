"""Fits a probe head to a frozen base, as a start for its adapters.

A few hundred records cannot train a random head and adapters together. They can fit a regression, and
then tune the adapters beneath it (Kumar et al. 2022).
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression

from medroute.errors import MedrouteError
from medroute.reader.base import locate_base
from medroute.reader.bodies import load_body
from medroute.reader.config import ReaderConfig
from medroute.reader.engine import Engine
from medroute.reader.model import save_trained
from medroute.reader.runtime import choose_runtime
from medroute.reader.sequence import Tokens
from medroute.specialist import Floats
from medroute.training import TrainingJob

# scikit-learn's C. A head that already fits its records leaves the adapters nothing to learn.
LOOSENESS = 1.5e-4
CHUNK = 128


def fit_probe(job: TrainingJob, config: ReaderConfig, states: Floats, labels: Sequence[int]) -> Path:
    """A folder with the head alone, from (records, passes, hidden) states."""
    if len(set(labels)) != config.outputs:
        raise MedrouteError(
            f"A probe needs records of each of its {config.outputs} options in every fold; add more."
        )
    x, y = states.reshape(-1, states.shape[-1]), np.repeat(labels, states.shape[1])
    mean, spread = x.mean(0), x.std(0) + 1e-6
    fitted = LogisticRegression(C=LOOSENESS, max_iter=1000).fit((x - mean) / spread, y)
    weight = fitted.coef_ / spread
    tensors = {"probe.weight": weight, "probe.bias": fitted.intercept_ - weight @ mean}
    folder = job.work / f"probe-{_digest(states.tobytes(), list(labels))}"
    if not folder.exists():
        unfinished = folder.with_suffix(".partial")
        save_trained(unfinished, config, {name: torch.tensor(value) for name, value in tensors.items()})
        unfinished.rename(folder)
    return folder


def hidden_states(job: TrainingJob, config: ReaderConfig, passes: Sequence[Sequence[Tokens]]) -> Floats:
    """The untrained base's states at the markers, (records, passes, hidden), kept in the work folder."""
    sequences = [tokens for record in passes for tokens in record]
    runtime = choose_runtime(replace(config, bfloat16_checked=True), job.settings)
    body = load_body(locate_base(config), config, {}, runtime)
    identity = {"probe.weight": torch.eye(body.hidden_size), "probe.bias": torch.zeros(body.hidden_size)}
    engine = Engine(replace(config, outputs=body.hidden_size), body, identity, runtime)
    job.work.mkdir(parents=True, exist_ok=True)
    chunks = []
    for start in range(0, len(sequences), CHUNK):
        chunk = sequences[start : start + CHUNK]
        path = job.work / f"states-{_digest(config.base, config.base_revision, config.layers, chunk)}.npy"
        if not path.exists():
            np.save(job.work / "partial.npy", np.concatenate(engine.run(chunk)).astype(np.float32))
            (job.work / "partial.npy").replace(path)
            job.progress(f"probe: read {start + len(chunk)} of {len(sequences)} passes")
        chunks.append(np.load(path))
    return np.concatenate(chunks, dtype=np.float64).reshape(len(passes), -1, body.hidden_size)


def _digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:12]
