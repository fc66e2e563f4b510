"""From a recipe's finished runs to a question's folder: average them, choose on validation, calibrate."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from medroute.calibration.families import Calibration
from medroute.calibration.fitting import calibrate, out_of_fold_loss
from medroute.errors import MedrouteError
from medroute.evaluation.labels import article_group
from medroute.evaluation.metrics import same_answers
from medroute.reader.averaging import average_weights
from medroute.reader.config import ReaderConfig
from medroute.reader.panel import mean_of_probabilities
from medroute.reader.recipe import Recipe
from medroute.reader.rule import margin
from medroute.reader.runtime import choose_device, has_bfloat16
from medroute.records.record import Record
from medroute.router.scoring import score_states
from medroute.specialist import Floats, Route
from medroute.training import TrainingJob


@dataclass
class Assembly:
    """Each choice is tried by running the question's own specialist on the folder, as a user would."""

    job: TrainingJob
    recipe: Recipe
    route: Route
    validation: Sequence[Record]
    keys: dict[str, Any] = field(default_factory=dict)  # for calibration.json
    labels: list[int] = field(default_factory=list)  # of the records that could be answered
    groups: list[Any] = field(default_factory=list)

    def finish(self, runs: Sequence[Path], try_swap_averaging: bool = False) -> dict[str, Any]:
        """Write the readers and calibration.json, and give the facts for the model card."""
        system, out = self.recipe.system, self.job.out
        names = [system] if len(runs) == 1 else [f"{system}_{seed}" for seed in self.recipe.seeds]
        for run, name in zip(runs, names, strict=True):
            shutil.copytree(run, out / name)
        each = [self._logits([name]) for name in names]
        scores = {str(seed): self._score(one) for seed, one in zip(self.recipe.seeds, each, strict=True)}
        facts: dict[str, Any] = {"run_scores": scores}
        chosen, logits = names, mean_of_probabilities(each)
        if len(runs) > 1:
            average_weights(runs, out / system, getattr(torch, self.recipe.store))
            averaged = self._logits([system])
            facts |= {"probability_average": self._score(logits), "weight_average": self._score(averaged)}
            if facts["weight_average"] <= facts["probability_average"] + margin(scores):
                chosen, logits = [system], averaged
            for name in {system, *names}.difference(chosen):
                shutil.rmtree(out / name)
        if try_swap_averaging:
            both = self._logits(chosen, {"swap_averaging": True})
            facts["swap_averaging"] = self._score(both)
            if facts["swap_averaging"] < self._score(logits) - margin(scores):
                self.keys["swap_averaging"], logits = True, both
        fitted = calibrate(logits, self.labels, self.groups, self._mirror())
        facts |= self._check_bfloat16(chosen, logits, Calibration.from_dict(fitted))
        self._write(chosen, fitted)
        self.job.progress(f"{system}: {facts}")
        return facts

    def finish_folds(
        self, runs: Sequence[Sequence[Path]], folds: Sequence[Sequence[Record]]
    ) -> dict[str, Any]:
        """As `finish`, for a run a seed on all but each fold.

        The reader is the weight average of them all. It is calibrated on each run's answers for the fold
        that the run left out.
        """
        system, out = self.recipe.system, self.job.out
        each: list[list[Floats]] = [[] for _ in self.recipe.seeds]
        labels, groups = [], []
        for self.validation, seeds in zip(folds, runs, strict=True):
            for logits, run in zip(each, seeds, strict=True):
                shutil.copytree(run, out / system, dirs_exist_ok=True)
                logits.append(self._logits([system], precision="bfloat16" if self._halves() else ""))
            labels += self.labels
            groups += self.groups
        self.labels, self.groups, by_seed = labels, groups, [np.concatenate(logits) for logits in each]
        scores = {str(seed): self._score(one) for seed, one in zip(self.recipe.seeds, by_seed, strict=True)}
        held_out = mean_of_probabilities(by_seed)
        fitted = calibrate(held_out, labels, groups)
        calibration = Calibration.from_dict(fitted)
        accuracy = round(float((calibration.apply(held_out).argmax(1) == labels).mean()), 4)
        facts = {"folds": len(folds), "run_scores": scores, "cross_fitted_accuracy": accuracy}
        average_weights(
            [run for seeds in runs for run in seeds], out / system, getattr(torch, self.recipe.store)
        )
        facts |= self._check_bfloat16([system], self._logits([system]), calibration)
        self._write([system], fitted)
        self.job.progress(f"{system}: {facts}")
        return facts

    def _halves(self) -> bool:
        """Laya's head keeps the published precision."""
        return self.recipe.reader.head != "laya" and has_bfloat16(choose_device(self.job.settings.device))

    def _check_bfloat16(self, names: list[str], logits: Floats, calibration: Calibration) -> dict[str, Any]:
        """A reader may use bfloat16 on a CPU if, by Fiorillo's rule, it answers as in float32."""
        if not self._halves():
            return {}
        full, half = calibration.apply(logits), calibration.apply(self._logits(names, precision="bfloat16"))
        if same_answers(full, half):
            for folder in (self.job.out / name for name in names):
                msgspec.structs.replace(ReaderConfig.load(folder), bfloat16_checked=True).save(folder)
        return {"bfloat16_mean_difference": round(float(np.abs(full - half).mean()), 5)}

    def _logits(self, names: list[str], keys: Mapping[str, Any] = {}, precision: str = "") -> Floats:
        self._write(names, keys)
        precision = precision or ("auto" if self.recipe.reader.head == "laya" else "float32")
        settings = dataclasses.replace(self.job.settings, base=None, precision=precision)
        states, specialist = [one.state for one in self.validation], self.route.load(self.job.out, settings)
        scores = score_states(states, self.route, settings, specialist.score)
        rows = [row for row in range(len(states)) if row not in scores.errors]
        if not rows:
            raise MedrouteError("No validation record can be answered; try them with `medroute check`.")
        if len(rows) < len(self.validation) and not self.labels:
            self.job.warn(f"{len(self.validation) - len(rows)} validation records were refused, and left out")
        answered = [self.validation[row] for row in rows]
        self.labels, self.groups = [one.label for one in answered], [article_group(one) for one in answered]
        return scores.logits[rows]

    def _score(self, logits: Floats) -> float:
        return round(out_of_fold_loss(logits, self.labels, self.groups, self._mirror()), 5)

    def _mirror(self) -> tuple[int, ...] | None:
        mirrors = self.keys.get("sort_arms") or self.keys.get("swap_averaging")
        return self.route.question.mirror if mirrors else None

    def _write(self, names: list[str], keys: Mapping[str, Any]) -> None:
        content = {"system": self.recipe.system, "single_pass_systems": names, **self.keys, **keys}
        (self.job.out / "calibration.json").write_bytes(msgspec.json.encode(content) + b"\n")
