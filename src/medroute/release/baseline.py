"""The default reference system for the release bar: a logistic regression that anyone can fit again."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from medroute.errors import MedrouteError
from medroute.extras import need
from medroute.records.fields import plain
from medroute.records.record import Record
from medroute.specialist import Floats

NAME = "logistic regression baseline"
ABOUT = (
    "A multinomial logistic regression on tf-idf words and word pairs for text, or on one-hot categories and "
    "standardised numbers for tables. Its penalty is chosen by 3-fold cross-validation."
)
_LONGEST = 5000  # characters of a text: a prompt and its abstract, and not a whole article


def baseline(training: Sequence[Record], test: Sequence[Record], options: int, *, text: bool) -> Floats:
    """(test records, options) probabilities. The training records' labels are indices."""
    need("sklearn", "evaluate")
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    labels = [record.label for record in training]
    search = GridSearchCV(
        LogisticRegression(max_iter=300), {"C": [0.01, 0.1, 1, 10, 100]}, scoring="neg_log_loss", cv=3
    )
    try:
        fitted, tested = (_words if text else _cells)(training, test)
        with warnings.catch_warnings(action="ignore"):  # a weak penalty may not converge, and then loses
            search.fit(fitted, labels)
    except ValueError as error:
        raise MedrouteError(f"The {NAME} cannot be fitted to the training records: {error}") from error
    probabilities = np.zeros((len(test), options))
    probabilities[:, search.classes_] = search.predict_proba(tested)
    return probabilities


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from _leaves(item, f"{name}/{plain(key)}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, name)
    elif value is not None and value != "":
        yield name, value


def _words(training: Sequence[Record], test: Sequence[Record]) -> tuple[Any, Any]:
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.feature_selection import VarianceThreshold
    from sklearn.pipeline import make_pipeline

    def texts(records: Sequence[Record]) -> Iterator[str]:
        return (" ".join(str(value) for _, value in _leaves(record.state))[:_LONGEST] for record in records)

    counts = HashingVectorizer(ngram_range=(1, 2), n_features=1 << 18, alternate_sign=False, norm=None)
    steps = make_pipeline(counts, VarianceThreshold(), TfidfTransformer(sublinear_tf=True))
    return steps.fit_transform(texts(training)), steps.transform(texts(test))


def _cells(training: Sequence[Record], test: Sequence[Record]) -> tuple[Any, Any]:
    from sklearn.feature_extraction import DictVectorizer

    rows = [{name: _number_or_text(v) for name, v in _leaves(r.state)} for r in (*training, *test)]
    columns: dict[str, list[float]] = {}
    for row in rows[: len(training)]:
        for name, value in row.items():
            if isinstance(value, float):
                columns.setdefault(name, []).append(value)
    scales = {name: (fmean(values), float(np.std(values)) or 1.0) for name, values in columns.items()}
    for row in rows:
        for name in row.keys() & scales.keys():
            if isinstance(value := row[name], float):
                row[name] = (value - scales[name][0]) / scales[name][1]
    encoder = DictVectorizer()
    return encoder.fit_transform(rows[: len(training)]), encoder.transform(rows[len(training) :])


def _number_or_text(value: Any) -> float | str:
    try:
        return number if math.isfinite(number := float(value)) else ""
    except ValueError:
        return str(value).strip().casefold()
