"""Train the readmission pool: `medroute train readmit_window`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from medroute.calibration.fitting import out_of_fold_loss
from medroute.errors import MedrouteError
from medroute.readmit_window.features import LATER, derive
from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.specialist import ReadmissionPool
from medroute.readmit_window.state import parse
from medroute.readmit_window.values import READERS
from medroute.records.record import Record
from medroute.release.provenance import record_training
from medroute.training import TrainingJob
from medroute.trees.fitting import Examples, train_pool
from medroute.trees.recipe import default_recipe, read_recipe
from medroute.trees.table import Categories, Table, row_count

SYSTEM = "medroute_readmission_pool"
MARGIN = 0.002  # in out-of-fold log loss: what a new pool must gain to replace the one that `--start` names


def train(job: TrainingJob) -> None:
    """Fit a pool to `job.train`, whose records may name their `patient` and be marked `later` in `group`."""
    options = len(QUESTION.options)
    recipe = (
        read_recipe(job.recipe)
        if job.recipe
        else default_recipe(len(job.train), len(QUESTION.fields), options)
    )
    trained, examples = _examples(
        job, job.train, "training", partial(blank, share=recipe.blanked, seed=recipe.seed)
    )
    calibrated, validation = _examples(job, job.validation, "validation", dict)
    if shared := set(examples.groups or ()) & set(validation.groups or ()) - {None}:
        raise MedrouteError(f"{len(shared)} patients are in both training and validation; split by patient")
    details = train_pool(job, SYSTEM, options, examples, validation, recipe)
    if job.start:
        _must_beat(job.start, job, validation)
    details["later encounters among the training records"] = list(examples.scored or ()).count(False)
    record_training(job.out, trained=trained, calibrated=calibrated, seeds=[recipe.seed], details=details)


def blank(table: Table, share: float, seed: int) -> Table:
    """Take up to 70% of the fields from a share of the rows.

    The UCI file has few gaps. Trees that have met none send a gap an arbitrary way, and with confidence.
    """
    rng, rows = np.random.default_rng(seed), row_count(table)
    chances = rng.uniform(0, 0.7, rows) * (rng.random(rows) < share)
    blanked = dict(table)
    for name in READERS:
        column, gaps = table[name], rng.random(rows) < chances
        if isinstance(column, Categories):
            blanked[name] = Categories(
                np.where(gaps, len(column.values), column.codes), [*column.values, None]
            )
        else:
            blanked[name] = np.where(gaps, np.nan, column)
    return blanked


def _examples(
    job: TrainingJob, records: list[Record], role: str, prepare: Callable[[Table], Table]
) -> tuple[list[Record], Examples]:
    """The records that can be answered, since a pool should learn from no others, and their table."""
    parsed = parse([record.state for record in records])
    if parsed.errors:
        row, reason = min(parsed.errors.items())
        job.progress(records[row].fail(reason).error)
        job.warn(f"{len(parsed.errors):,} {role} records cannot be answered, and were left out")
    good = [record for row, record in enumerate(records) if row not in parsed.errors]
    groups = [record.group or {} for record in good]
    later = np.array([group.get("later") is True for group in groups], bool)
    if later.all():
        raise MedrouteError(f"there is no usable {role} record; `medroute check` lists a file's problems")
    table = derive(prepare(parsed.values)) | {LATER: later.astype(float)}
    patients = [group.get("patient") for group in groups]
    return good, Examples(table, [record.label for record in good], patients, (~later).tolist())


def _must_beat(old: Path, job: TrainingJob, validation: Examples) -> None:
    """The published rule for replacing a pool."""
    before, after = (
        out_of_fold_loss(
            ReadmissionPool(pool, job.settings).score(validation.table).logits, validation.labels
        )
        for pool in (old, job.out)
    )
    job.progress(f"out-of-fold log loss: {after:.4f} for the new pool, {before:.4f} for {old}")
    if after > before - MARGIN:
        raise MedrouteError(
            f"the new pool does not beat {old} by {MARGIN}, so nothing was replaced; "
            "run again without --start to keep it all the same"
        )
