"""The tempered log-pool: softmax((sum of w ln p) / T) over the members that `pool.json` weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from medroute.errors import MedrouteError
from medroute.release.manifest import inside
from medroute.release.stored import read_json
from medroute.specialist import Floats, Scores, Settings
from medroute.trees.frame import Frame
from medroute.trees.members import import_xgboost_alone, load_member
from medroute.trees.rates import Matrix
from medroute.trees.table import Table, cell

FLOOR = 1e-12
MAIN_FIELDS = 5
PUBLISHED_SUFFIXES = {"xgboost": ".json", "catboost": ".cbm"}


class PoolConfig(msgspec.Struct):
    """`pool.json`. Fiorillo's has the first four keys, and names its files after its members."""

    system: str
    members: list[str]
    weights: dict[str, float]
    T: Annotated[float, msgspec.Meta(gt=0)]
    files: dict[str, str] = {}

    def file(self, member: str) -> str:
        suffix = PUBLISHED_SUFFIXES.get(member.partition("_")[0])
        if member not in self.files and suffix is None:
            raise MedrouteError(f'pool.json weights "{member}", but medroute runs only XGBoost and CatBoost')
        return self.files.get(member, f"{member}{suffix}")


class TreePool:
    """The specialist for a folder that `fitting.train_pool` wrote, or for Fiorillo's readmission folder.

    `credit` names the column that answers for a derived one in the contributions; None leaves it out.
    """

    def __init__(
        self,
        folder: Path,
        options: Sequence[str],
        settings: Settings,
        credit: Mapping[str, str | None] | None = None,
    ) -> None:
        config = read_json(folder / "pool.json", PoolConfig)
        frame = read_json(folder / "recode_tables.json", Frame)
        if config is None or frame is None:
            raise MedrouteError(f"{folder} needs pool.json and recode_tables.json; get the release again")
        self.system, self.options, self.explain = config.system, options, settings.explain
        self.frame = frame
        self.credited = [(credit or {}).get(name, name) for name in self.frame.frame_columns]
        if settings.own_process:
            import_xgboost_alone()
        self.members = [
            (weight / config.T, load_member(inside(folder, config.file(name)), self.frame, settings.threads))
            for name, weight in config.weights.items()
            if weight
        ]
        if not self.members:
            raise MedrouteError(f"{folder / 'pool.json'} gives no member a weight; get the release again")

    def score(self, values: Table) -> Scores:
        matrix, notes = self.frame.encode(values)
        scores = Scores(np.zeros((len(matrix), len(self.options))), [0] * len(matrix), notes=notes)
        if len(matrix):
            for weight, member in self.members:
                scores.logits += weight * log_probabilities(member.probabilities(matrix))
            if self.explain:
                scores.contributions = self._contributions(values, matrix)
        return scores

    def _contributions(self, table: Table, matrix: Matrix) -> dict[int, list[dict[str, Any]]]:
        """Each row's main fields. The pool's logits are linear in its members', so their SHAP values add."""
        fields = [name for name in dict.fromkeys(self.credited) if name is not None]
        shares = np.array([[name == field for field in fields] for name in self.credited], float)
        effects = np.sum([weight * member.shap(matrix) @ shares for weight, member in self.members], axis=0)
        effects -= effects.mean(axis=1, keepdims=True)  # a shift common to all options moves no probability
        main = np.argsort(-np.ptp(effects, axis=1), kind="stable")[:, :MAIN_FIELDS]
        return {
            row: [
                {
                    "field": fields[i],
                    "value": cell(table[fields[i]], row),
                    "effects": dict(zip(self.options, effects[row, :, i].round(4).tolist(), strict=True)),
                }
                for i in indices
            ]
            for row, indices in enumerate(main.tolist())
        }


def log_probabilities(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, FLOOR))
