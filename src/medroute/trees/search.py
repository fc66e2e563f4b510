"""Random search by cross-validation on the training rows. Every finished fit is kept, so a run resumes."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np

from medroute.trees.boosting import SUFFIXES, Booster
from medroute.trees.recipe import Parameters
from medroute.trees.table import Indices


class Trial(msgspec.Struct):
    parameters: Parameters
    rounds: int
    log_loss: float  # cross-validated, at that many rounds


@dataclass
class Search:
    booster: Booster
    folds: Indices  # each row's
    work: Path
    progress: Callable[[str], None]

    def trials(self, library: str) -> list[Trial]:
        """Each draw's result, best first."""
        trials = []
        for parameters in self.booster.recipe.draws(library):
            trials.append(trial := self._trial(library, parameters))
            self.progress(
                f"{library}: log loss {trial.log_loss:.4f} at {trial.rounds} rounds with {parameters}"
            )
        return sorted(trials, key=lambda trial: trial.log_loss)

    def refit(self, library: str, trial: Trial) -> Path:
        """The file of a model fitted to every row with a trial's settings."""
        return self._kept(
            [library, trial.parameters, trial.rounds],
            SUFFIXES[library],
            lambda path: self.booster.save(library, trial.parameters, trial.rounds, path),
        )

    def _trial(self, library: str, parameters: Parameters) -> Trial:
        folds = np.unique(self.folds[self.booster.scored])[: self.booster.recipe.folds_run]
        curves = [self._curve(library, parameters, fold) for fold in folds.tolist()]
        longest = max(map(len, curves))  # a fold that stopped earlier stays at its last loss
        mean = np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)
        return Trial(parameters, int(mean.argmin()) + 1, float(mean.min()))

    def _curve(self, library: str, parameters: Parameters, fold: int) -> list[float]:
        def make(path: Path) -> None:
            inside = self.folds == fold
            path.write_text(
                json.dumps(self.booster.curve(library, parameters, ~inside, inside & self.booster.scored))
            )

        recipe = self.booster.recipe
        path = self._kept([library, parameters, fold, recipe.max_rounds, recipe.patience], ".json", make)
        return list(json.loads(path.read_text()))

    @cached_property
    def _data_digest(self) -> str:
        booster = self.booster
        digest = hashlib.sha256(msgspec.json.encode([booster.frame, booster.options, booster.recipe.seed]))
        for array in (booster.matrix, booster.labels, booster.groups, booster.scored):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def _kept(self, settings: list[object], suffix: str, make: Callable[[Path], None]) -> Path:
        """A file named for the data and settings that decide it, made unless an earlier run finished it."""
        name = hashlib.sha256(json.dumps([self._data_digest, settings], sort_keys=True).encode()).hexdigest()
        path = self.work / f"{name[:24]}{suffix}"
        if not path.exists():
            self.work.mkdir(parents=True, exist_ok=True)
            make(partial := path.with_stem(f"{path.stem}-partial"))
            partial.replace(path)
        return path
