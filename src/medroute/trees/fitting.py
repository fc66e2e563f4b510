"""Train a pool: search and fit each member, weight them on validation, and calibrate the result."""

import shutil
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import msgspec
import numpy as np
from scipy.optimize import minimize_scalar

from medroute.calibration.families import TEMPERATURES, softmax
from medroute.calibration.fitting import assign_folds, calibrate
from medroute.evaluation.metrics import cluster_codes, log_loss
from medroute.release.stored import write_json
from medroute.specialist import Floats
from medroute.training import TrainingJob
from medroute.trees.boosting import SUFFIXES, Booster
from medroute.trees.frame import Frame
from medroute.trees.members import load_member
from medroute.trees.pool import PoolConfig, log_probabilities
from medroute.trees.recipe import Recipe, write_recipe
from medroute.trees.search import Search
from medroute.trees.table import Table


@dataclass(frozen=True)
class Examples:
    """Labelled rows. Those that share a group (a patient, say; None for none) stay in one fold."""

    table: Table
    labels: Sequence[int]
    groups: Sequence[Hashable | None] | None = None
    scored: Sequence[bool] | None = None  # False marks an extra training row, never used to judge a trial


def train_pool(
    job: TrainingJob, system: str, options: int, train: Examples, validation: Examples, recipe: Recipe
) -> dict[str, Any]:
    """Write a pool, its calibration and its recipe into `job.out`. Returns facts for the model card.

    The members see the training rows alone. Validation chooses the weights, T and the calibration.
    """
    frame = Frame.fit(train.table, recipe.min_count)
    search = _search(job, frame, options, train, recipe)
    trials = {library: search.trials(library) for library in recipe.spaces()}
    files = {library: search.refit(library, tried[0]) for library, tried in trials.items()}

    matrix, _ = frame.encode(validation.table)
    members = [load_member(path, frame, job.settings.threads) for path in files.values()]
    logs = np.stack([log_probabilities(member.probabilities(matrix)) for member in members])
    weights, temperature = fit_weights(logs, validation.labels)
    logits = np.tensordot(weights, logs, 1) / temperature
    loss = log_loss(softmax(logits), validation.labels)
    job.progress(f"pool: validation log loss {loss:.4f} with weights {weights} and T {temperature:.3f}")

    pool = PoolConfig(system, [], {}, temperature)
    for (library, path), weight in zip(files.items(), weights, strict=True):
        pool.members.append(name := f"{library}_tuned")
        pool.weights[name] = weight
        if weight:
            pool.files[name] = name + SUFFIXES[library]
            shutil.copyfile(path, job.out / pool.files[name])
    write_json(job.out / "pool.json", pool)
    (job.out / "recode_tables.json").write_bytes(msgspec.json.encode(frame) + b"\n")  # too long to indent
    write_json(job.out / "calibration.json", calibrate(logits, validation.labels, validation.groups))
    write_recipe(recipe, job.out / "recipe.toml")
    return {"pool weights": pool.weights} | {
        f"{library} trials, best first": msgspec.to_builtins(tried) for library, tried in trials.items()
    }


def fit_weights(logs: Floats, labels: Sequence[int]) -> tuple[list[float], float]:
    """The weights in tenths, and their maximum-likelihood T, with the lowest log loss.

    `logs` is each member's log-probabilities: (members, rows, options).
    """

    def loss_at(weights: list[float]) -> Callable[[float], float]:
        pooled = np.tensordot(weights, logs, 1)
        return lambda temperature: log_loss(softmax(pooled / temperature), labels)

    tenths = (parts for parts in product(range(11), repeat=len(logs)) if sum(parts) == 10)
    grid = [[part / 10 for part in parts] for parts in tenths]
    fits = [(weights, minimize_scalar(loss_at(weights), bounds=TEMPERATURES)) for weights in grid]
    weights, best = min(fits, key=lambda fit: fit[1].fun)
    return weights, float(best.x)


def _search(job: TrainingJob, frame: Frame, options: int, train: Examples, recipe: Recipe) -> Search:
    labels = np.asarray(train.labels, np.intp)
    groups = cluster_codes(train.groups or [None] * len(labels))
    folds = assign_folds(labels, groups, np.random.default_rng(recipe.seed))
    scored = np.ones(len(labels), bool) if train.scored is None else np.asarray(train.scored, bool)
    booster = Booster(
        frame.encode(train.table)[0], labels, groups, scored, options, frame, recipe, job.settings.threads
    )
    frame.frame_rates = booster.rates(np.ones_like(scored))
    return Search(booster, folds, job.work / "trees", job.progress)
