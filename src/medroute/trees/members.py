"""A pool's two kinds of member. Each reads the frame's matrix, and gives probabilities and SHAP values."""

import importlib
import sys
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from medroute.errors import MedrouteError
from medroute.specialist import Floats
from medroute.trees.frame import Frame
from medroute.trees.rates import Matrix, with_rates


class Member(Protocol):
    def probabilities(self, matrix: Matrix) -> Floats:
        """(rows, options)."""

    def shap(self, matrix: Matrix) -> Floats:
        """(rows, options, columns): each column's share of each option's logit."""


class XGBoost:
    """A model with the attribute `missing_as` reads that number for a gap, and categories as their indices.

    XGBoost walks its trees nearly three times as fast when it meets neither gaps nor categorical splits.
    """

    def __init__(self, path: Path, frame: Frame, threads: int | None) -> None:
        import xgboost

        self.frame = frame
        self.model = xgboost.Booster({"nthread": threads or 0}, model_file=bytearray(path.read_bytes()))
        self.model.set_param({"nthread": threads or 0})
        self.missing_as = self.model.attr("missing_as")

    def probabilities(self, matrix: Matrix) -> Floats:
        return np.asarray(self.model.inplace_predict(self._extended(matrix)), np.float64)

    def shap(self, matrix: Matrix) -> Floats:
        data = xgboost_data(self._extended(matrix), self.frame, self.missing_as is None)
        values = self.model.predict(data, pred_contribs=True, validate_features=False)[..., :-1]
        owners = [[column] for column in range(matrix.shape[1])]
        for rate in self.frame.frame_rates:  # its columns are credited, in equal parts, to those that key it
            owners += [[column for key in rate.keys for column in key]] * values.shape[1]
        shares = np.array([np.bincount(owner, minlength=matrix.shape[1]) / len(owner) for owner in owners])
        return np.asarray(values @ shares, np.float64)

    def _extended(self, matrix: Matrix) -> Matrix:
        extended = np.ascontiguousarray(with_rates(matrix, self.frame.frame_rates))
        if self.missing_as is not None:
            extended[np.isnan(extended)] = float(self.missing_as)
        return extended


class CatBoost:
    def __init__(self, path: Path, frame: Frame, threads: int | None) -> None:
        import catboost

        self.frame, self.threads = frame, threads or -1
        self.model = catboost.CatBoost().load_model(str(path))

    def probabilities(self, matrix: Matrix) -> Floats:
        data = catboost_data(matrix, self.frame)
        return np.asarray(self.model.predict(data, "Probability", thread_count=self.threads), np.float64)

    def shap(self, matrix: Matrix) -> Floats:
        data = catboost_data(matrix, self.frame)
        values = self.model.get_feature_importance(data, "ShapValues", thread_count=self.threads)
        return np.asarray(values, np.float64)[..., :-1]


def load_member(path: Path, frame: Frame, threads: int | None) -> Member:
    """Open a model file with the library that its suffix names."""
    kind = CatBoost if path.suffix == ".cbm" else XGBoost
    try:
        return kind(path, frame, threads)
    except Exception as error:  # each library has its own error types, for its import as for its files
        reason = str(error).partition("\n")[0]
        raise MedrouteError(f"{kind.__name__} cannot load {path}: {reason}") from error


def xgboost_data(matrix: Matrix, frame: Frame, categorical: bool, labels: Any = None) -> Any:
    import xgboost

    types = ["c" if categorical and name in frame.frame_categories else "q" for name in frame.frame_columns]
    types += ["q"] * (matrix.shape[1] - len(types))  # the rates
    return xgboost.DMatrix(matrix, labels, feature_types=types, enable_categorical=True)


def catboost_data(matrix: Matrix, frame: Frame, labels: Any = None) -> Any:
    """CatBoost reads categories as strings. Given pandas categoricals, it hashes each string once."""
    import catboost
    import pandas as pd

    columns: dict[str, Any] = dict(zip(frame.frame_columns, np.ascontiguousarray(matrix.T), strict=True))
    for name, values in frame.frame_categories.items():
        strings = values if "missing" in values else [*values, "missing"]
        codes = np.nan_to_num(columns[name], nan=strings.index("missing")).astype(np.int32)
        columns[name] = pd.Categorical.from_codes(codes, pd.Index(strings, dtype=object), validate=False)
    table = pd.DataFrame(columns, copy=False)
    return catboost.Pool(table, labels, cat_features=list(frame.frame_categories), thread_count=1)


def import_xgboost_alone() -> None:
    """Import XGBoost without scikit-learn, which takes longer to import than all else that the trees need.

    XGBoost's scikit-learn wrappers then refuse to run, so this is only for a process of medroute's own.
    """
    if "sklearn" in sys.modules:
        return
    sys.modules["sklearn"] = None  # type: ignore[assignment]  # None makes its import fail
    try:
        importlib.import_module("xgboost")
    finally:
        del sys.modules["sklearn"]
