"""Grow one member, with either library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from medroute.errors import MedrouteError
from medroute.trees.frame import Frame
from medroute.trees.members import catboost_data, xgboost_data
from medroute.trees.rates import Matrix, Rate, with_rates
from medroute.trees.recipe import Parameters, Recipe
from medroute.trees.table import Indices, Mask

SUFFIXES = {"xgboost": ".ubj", "catboost": ".cbm"}  # binary JSON: smaller than text, and quicker to load
RATE_FOLDS = 10
MISSING_AS = -1e9  # below any real value, so that one split sets the gaps apart


@dataclass(frozen=True)
class Booster:
    """The training rows, ready for either library."""

    matrix: Matrix
    labels: Indices
    groups: Indices  # numbered from 0
    scored: Mask  # the other rows are only learnt from
    options: int
    frame: Frame
    recipe: Recipe
    threads: int | None

    def curve(self, library: str, parameters: Parameters, fitted: Mask, held_out: Mask) -> list[float]:
        """The held-out rows' log loss after each round, until it stops falling."""
        return self._grow(library, parameters, self.recipe.max_rounds, fitted, held_out)[1]

    def save(self, library: str, parameters: Parameters, rounds: int, path: Path) -> None:
        """Fit every row, and write the model in the library's own format."""
        self._grow(library, parameters, rounds, np.ones_like(self.scored), None)[0].save_model(str(path))

    def rates(self, rows: Mask) -> list[Rate]:
        """The recipe's rates, from some rows. Extra rows may run a higher risk, so they are centred apart."""
        matrix, scored, residuals = (
            self.matrix[rows],
            self.scored[rows],
            np.eye(self.options)[self.labels[rows]],
        )
        shares = residuals.mean(axis=0)
        for kind in np.unique(scored):
            residuals[scored == kind] -= residuals[scored == kind].mean(axis=0)
        keys = self.recipe.rate_keys(self.frame.frame_columns)
        return [Rate.fit(key, matrix, residuals, shares) for key in keys]

    def _with_rates(self, fitted: Mask) -> Matrix:
        """Every row with rates from the fitted rows of other groups: its own label would leak into them."""
        matrix = with_rates(self.matrix, self.rates(fitted))
        folds = (np.random.default_rng(self.recipe.seed).permutation(len(fitted)) % RATE_FOLDS)[self.groups]
        for fold in np.unique(folds[fitted]):
            rows = fitted & (folds == fold)
            matrix[rows] = with_rates(self.matrix[rows], self.rates(fitted & ~rows))
        return matrix

    def _grow(self, library: str, *arguments: Any) -> tuple[Any, list[float]]:
        from catboost import CatBoostError

        try:
            return (self._xgboost if library == "xgboost" else self._catboost)(*arguments)
        except (ValueError, CatBoostError) as error:  # XGBoost's error is a ValueError
            reason = str(error).partition("\n")[0]
            raise MedrouteError(
                f"{library} cannot train with this recipe and these records: {reason}"
            ) from error

    def _xgboost(
        self, parameters: Parameters, rounds: int, fitted: Mask, held_out: Mask | None
    ) -> tuple[Any, list[float]]:
        import xgboost

        matrix, parameters = self._with_rates(fitted), dict(parameters)
        if not (categorical := bool(parameters.pop("enable_categorical", True))):
            matrix[np.isnan(matrix)] = MISSING_AS

        def data(rows: Mask) -> Any:
            return xgboost_data(matrix[rows], self.frame, categorical, self.labels[rows])

        fixed = {"objective": "multi:softprob", "num_class": self.options, "eval_metric": "mlogloss"}
        log: dict[str, Any] = {}
        model = xgboost.train(
            parameters | fixed | {"seed": self.recipe.seed, "nthread": self.threads or 0},
            data(fitted),
            rounds,
            evals=[] if held_out is None else [(data(held_out), "held_out")],
            early_stopping_rounds=None if held_out is None else self.recipe.patience,
            evals_result=log,
            verbose_eval=False,
        )
        model.set_attr(missing_as=None if categorical else str(MISSING_AS))
        return model, log.get("held_out", {}).get("mlogloss", [])

    def _catboost(
        self, parameters: Parameters, rounds: int, fitted: Mask, held_out: Mask | None
    ) -> tuple[Any, list[float]]:
        import catboost

        def data(rows: Mask) -> Any:
            return catboost_data(self.matrix[rows], self.frame, self.labels[rows])

        fixed = {"loss_function": "MultiClass", "classes_count": self.options, "iterations": rounds}
        quiet = {"logging_level": "Silent", "allow_writing_files": False, "thread_count": self.threads or -1}
        model = catboost.CatBoost(parameters | fixed | quiet | {"random_seed": self.recipe.seed})
        if held_out is None:
            model.fit(data(fitted))
        else:
            model.fit(data(fitted), eval_set=data(held_out), early_stopping_rounds=self.recipe.patience)
        curve = model.get_evals_result().get("validation", {}).get("MultiClass", [])
        for key in ("model_guid", "train_finish_time", "training"):  # so that a seed gives the same bytes
            del model.get_metadata()[key]
        return model, curve
