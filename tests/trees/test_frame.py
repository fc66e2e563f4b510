import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError
from medroute.trees.frame import Frame
from medroute.trees.rates import PRIOR_EVENTS, Rate
from medroute.trees.table import Categories, distinct

TRAINING = {
    "dose": np.arange(41.0),
    "weight": np.array([np.nan, *range(40)]),
    "ward": Categories.of(["b"] * 20 + ["a"] * 15 + ["rare"] * 5 + ["Jane Doe"]),
}


@given(st.lists(st.none() | st.text(max_size=2)))
def test_distinct_loses_nothing(cells):
    codes, values = distinct(cells)
    assert [values[code] for code in codes] == cells
    assert len(values) == len(set(cells))


def test_a_category_of_one_record_is_not_stored():
    frame = Frame.fit(TRAINING, min_count=10)
    assert (frame.frame_categories, frame.frame_rare) == ({"ward": ["a", "b"]}, {"ward": ["rare"]})


def test_gaps_are_filled_only_where_training_had_none_and_unknown_categories_are_noted():
    gaps = np.full(4, np.nan)
    table = {"ward": Categories.of(["a", None, "rare", "new"]), "weight": gaps, "dose": gaps}
    matrix, notes = Frame.fit(TRAINING, min_count=10).encode(table)
    np.testing.assert_array_equal(matrix.T, [[20] * 4, gaps, [0, 1, np.nan, np.nan]])
    assert list(notes) == [3]
    assert 'ward "new"' in notes[3][0]


def test_a_column_that_the_question_lacks_is_refused():
    with pytest.raises(MedrouteError, match='"dose"'):
        Frame.fit(TRAINING, 1).encode({"ward": TRAINING["ward"]})


@given(st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 250.01, np.nan])] * 2, st.booleans()), min_size=1))
def test_a_rate_is_its_cells_shrunken_mean(rows):
    data = np.array(rows * 3, np.float32)
    matrix, residuals = data[:, :2], np.eye(2)[data[:, 2].astype(int)] - 0.5
    found = Rate.fit([[0, 1]], matrix, residuals, np.array([0.5, 0.5])).read(matrix)
    for row, effect in zip(matrix, found, strict=True):
        same = np.isclose(matrix, row, equal_nan=True).all(axis=1)
        expected = residuals[same].sum(axis=0) / (same.sum() + 2 * PRIOR_EVENTS) * (same.sum() >= 5)
        np.testing.assert_allclose(effect, expected, atol=1e-5)


def test_columns_that_share_a_rate_count_a_value_wherever_it_stands():
    matrix = np.array([[7, 1]] * 10, np.float32)
    rate = Rate.fit([[0], [1]], matrix, np.tile([0.5, -0.5], (10, 1)), np.array([0.5, 0.5]))
    effects = rate.read(np.array([[7, 9], [9, 7], [7, 7], [9, 9]], np.float32))[:, 0]
    np.testing.assert_allclose(effects, [0.05, 0.05, 0.1, 0])
