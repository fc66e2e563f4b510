"""How to train a pool, as `recipe.toml` says it."""

import json
import math
import random
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from medroute.errors import MedrouteError

Value = bool | int | float | str
Parameters = dict[str, Value]  # under the library's own names
Space = dict[str, Value | list[Value]]  # a list is searched
Positive = Annotated[int, Meta(ge=1)]


class Recipe(Struct, forbid_unknown_fields=True):
    """The defaults suit a few hundred to a few thousand examples."""

    seed: int = 20260927
    min_count: Positive = 5  # a rarer category is not listed
    trials: Positive = 4  # random draws from each member's space
    folds_run: Positive = 5  # of five; fewer makes the search cheaper and noisier
    max_rounds: Positive = 400
    patience: Positive = 25  # rounds with no gain on the held-out fold before a trial stops
    blanked: Annotated[float, Meta(ge=0, le=1)] = 0.0  # readmission: the share of training rows given gaps
    rates: list[list[str]] = []  # each a column, or a combination, whose outcome rates XGBoost also reads
    shared_rates: list[list[str]] = []  # each a set of columns of one kind, which share one table of rates
    xgboost: Space = msgspec.field(
        default_factory=lambda: {
            "learning_rate": 0.08,
            "max_depth": [2, 4, 6],
            "min_child_weight": [1, 5],
            "subsample": 0.8,
            "colsample_bynode": 0.6,
            "reg_lambda": [1, 10],
            "max_bin": 64,
            "max_cat_to_onehot": 64,
        }
    )
    catboost: Space = msgspec.field(
        default_factory=lambda: {
            "learning_rate": 0.1,
            "depth": [4, 5],
            "l2_leaf_reg": [3, 10],
            "border_count": 64,
            "one_hot_max_size": 64,
            "max_ctr_complexity": 1,
        }
    )

    def spaces(self) -> dict[str, Space]:
        """Each member's space. An empty table in the file leaves that member out."""
        spaces = {"xgboost": self.xgboost, "catboost": self.catboost}
        return {library: space for library, space in spaces.items() if space}

    def rate_keys(self, columns: list[str]) -> list[list[list[int]]]:
        """Each rate's keys, as indices into `columns`."""
        rates = [[names] for names in self.rates] + [
            [[name] for name in names] for names in self.shared_rates
        ]
        try:
            return [
                [[columns.index(name) for name in key] for key in keys] for keys in rates if keys and keys[0]
            ]
        except ValueError as error:
            raise MedrouteError(
                f"the recipe's rates: {error} of columns, which is {', '.join(columns)}"
            ) from error

    def draws(self, library: str) -> list[Parameters]:
        """Up to `trials` distinct settings, drawn at random from one member's space."""
        choices = {k: v if isinstance(v, list) else [v] for k, v in self.spaces()[library].items()}
        size = math.prod(map(len, choices.values()))
        draws = []
        for number in random.Random(self.seed).sample(range(size), min(size, self.trials)):
            draw = {}
            for name, values in choices.items():
                number, index = divmod(number, len(values))
                draw[name] = values[index]
            draws.append(draw)
        return draws


def read_recipe(path: Path) -> Recipe:
    try:
        recipe = msgspec.toml.decode(path.read_text("utf-8-sig"), type=Recipe)
    except (OSError, ValueError, msgspec.MsgspecError) as error:
        raise MedrouteError(f"{path} is not a tree recipe: {error}") from error
    if not recipe.spaces() or not all(map(recipe.draws, recipe.spaces())):
        raise MedrouteError(
            f"{path} leaves nothing to try; give [xgboost] or [catboost] values, and no empty list"
        )
    return recipe


def default_recipe(rows: int, columns: int, options: int) -> Recipe:
    """Search less as the table grows, since one fit then takes longer and one fold says more."""
    size = rows * columns * options
    if size <= 100_000:
        return Recipe()
    if size <= 1_000_000:
        return Recipe(trials=2, folds_run=2)
    return Recipe(trials=1, folds_run=1)


def write_recipe(recipe: Recipe, path: Path) -> None:
    """JSON's numbers, strings and lists are TOML's too."""
    lines = []
    for key, value in msgspec.structs.asdict(recipe).items():
        if isinstance(value, dict):
            lines.append(f"\n[{key}]")
        for name, setting in value.items() if isinstance(value, dict) else [(key, value)]:
            text = json.dumps(setting, ensure_ascii=False)
            if text.startswith("[["):
                text = (
                    "[\n"
                    + "".join(f"    {json.dumps(names, ensure_ascii=False)},\n" for names in setting)
                    + "]"
                )
            lines.append(f"{name} = {text}")
    path.write_text("\n".join(lines) + "\n", "utf-8")
