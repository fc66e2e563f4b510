"""Grow one member, with either library."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from medroute.errors import MedrouteError
from medroute.trees.frame import Frame, Matrix
from medroute.trees.members import catboost_data, xgboost_data
from medroute.trees.recipe import Parameters, Recipe
from medroute.trees.table import Indices, Mask

SUFFIXES = {"xgboost": ".ubj", "catboost": ".cbm"}  # binary JSON: smaller than text, and quicker to load


@dataclass(frozen=True)
class Booster:
    """The training rows, ready for either library."""

    matrix: Matrix
    labels: Indices
    options: int
    frame: Frame
    recipe: Recipe
    threads: int | None

    def curve(self, library: str, parameters: Parameters, fitted: Mask, held_out: Mask) -> list[float]:
        """The held-out rows' log loss after each round, until it stops falling."""
        return self._grow(library, parameters, self.recipe.max_rounds, fitted, held_out)[1]

    def save(self, library: str, parameters: Parameters, rounds: int, path: Path) -> None:
        """Fit every row, and write the model in the library's own format."""
        self._grow(library, parameters, rounds, slice(None), None)[0].save_model(str(path))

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
        self, parameters: Parameters, rounds: int, fitted: Mask | slice, held_out: Mask | None
    ) -> tuple[Any, list[float]]:
        import xgboost

        def data(rows: Mask | slice) -> Any:
            return xgboost_data(self.matrix[rows], self.frame, self.labels[rows])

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
        return model, log.get("held_out", {}).get("mlogloss", [])

    def _catboost(
        self, parameters: Parameters, rounds: int, fitted: Mask | slice, held_out: Mask | None
    ) -> tuple[Any, list[float]]:
        import catboost

        def data(rows: Mask | slice) -> Any:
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
