"""Trains a reader on few records. With `folds`, every record both teaches and calibrates."""

import random
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from medroute.calibration.fitting import assign_folds
from medroute.errors import MedrouteError
from medroute.evaluation.labels import article_group
from medroute.evaluation.metrics import cluster_codes
from medroute.reader.assembly import Assembly
from medroute.reader.probe import fit_probe, hidden_states
from medroute.reader.recipe import Recipe
from medroute.reader.sequence import Tokens
from medroute.reader.training import Example, one_hot, train_runs
from medroute.records.record import Record
from medroute.specialist import Route
from medroute.training import TrainingJob


def learn(
    job: TrainingJob,
    recipe: Recipe,
    route: Route,
    records: Sequence[Record],
    passes: Sequence[Sequence[Tokens]],
    start: Path | None,
) -> dict[str, Any]:
    """Write the question's readers and calibration, and give the facts for the model card."""
    labels, options = np.array([record.label for record in records]), len(route.question.options)
    folds = _folds(recipe, records) if recipe.folds else None
    fresh_probe = recipe.reader.head == "probe" and start is None
    states = hidden_states(job, recipe.reader, passes) if fresh_probe else None

    def runs(rows: Sequence[int]) -> list[Path]:
        first = (
            start if states is None else fit_probe(job, recipe.reader, states[rows], labels[rows].tolist())
        )
        sources = [partial(_example, passes[row], one_hot(labels[row], options)) for row in rows]
        return train_runs(job, recipe, sources, first)

    assembly, rows = Assembly(job, recipe, route, job.validation), range(len(records))
    if folds is None:
        return assembly.finish(runs(list(rows)))
    trained = [runs([row for row in rows if row not in fold]) for fold in folds]
    return assembly.finish_folds(trained, [[records[row] for row in sorted(fold)] for fold in folds])


def _example(passes: Sequence[Tokens], target: list[float], rng: random.Random) -> Example:
    """Each epoch learns from one of a record's passes."""
    return Example(rng.choice(passes), target)


def _folds(recipe: Recipe, records: Sequence[Record]) -> list[set[int]]:
    """Each fold's rows. An article's records stay together."""
    clusters = cluster_codes([article_group(record) for record in records])
    if not 2 <= recipe.folds <= len(set(clusters)):
        raise MedrouteError(
            f"The recipe's folds is {recipe.folds}; give 0, or from 2 to the number of articles."
        )
    labels, rng = np.array([record.label for record in records]), np.random.default_rng(recipe.seeds[0])
    assigned = assign_folds(labels, clusters, rng, recipe.folds)
    return [set(np.flatnonzero(assigned == fold).tolist()) for fold in range(recipe.folds)]
