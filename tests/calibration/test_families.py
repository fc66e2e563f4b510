import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import log_softmax, softmax

from medroute.calibration.families import Calibration
from medroute.errors import MedrouteError

W = [[1.1, 0.2, -0.1], [0.0, 0.8, 0.1], [0.3, -0.2, 0.9]]
EXAMPLES = {
    "temperature": ([0.3], lambda logs: logs / np.exp(0.3)),
    "temperature_intercepts": ([0.7, -0.4, -1.1], lambda logs: logs / np.exp(0.7) + [0, -0.4, -1.1]),
    "vector": ([0.5, 1.2, 0.9, 0.3, -0.2], lambda logs: logs * [0.5, 1.2, 0.9] + [0, 0.3, -0.2]),
    "dirichlet_odir": ({"W": W, "b": [0.1, 0.2, 0.3]}, lambda logs: logs @ np.transpose(W) + [0.1, 0.2, 0.3]),
}
LOGITS = arrays(np.float64, st.tuples(st.integers(1, 20), st.just(3)), elements=st.floats(-800, 800))


@pytest.mark.parametrize("family", EXAMPLES)
@given(logits=LOGITS)
def test_each_family_follows_its_published_formula(family, logits):
    params, formula = EXAMPLES[family]
    expected = softmax(formula(log_softmax(logits, axis=1)), axis=1)
    np.testing.assert_allclose(Calibration(family, params).apply(logits), expected, atol=1e-9)


@pytest.mark.parametrize("family", EXAMPLES)
@given(logits=LOGITS)
def test_a_row_does_not_depend_on_its_neighbours(family, logits):
    calibration = Calibration(family, EXAMPLES[family][0])
    assert (calibration.apply(logits)[-1:] == calibration.apply(logits[-1:])).all()


@pytest.mark.parametrize(("stored", "used"), [(100, 10), (0.001, 0.1)])
def test_the_temperature_is_clipped(stored, used):
    logits = np.array([[0.3, 0.0]])
    found = Calibration("temperature", [np.log(stored)]).apply(logits)
    np.testing.assert_allclose(found, softmax(logits / used, axis=1))


def test_no_file_is_a_plain_softmax_and_unknown_keys_are_ignored(tmp_path):
    path, logits = tmp_path / "calibration.json", np.array([[2.0, 0.0, -1.0]])
    np.testing.assert_allclose(Calibration.load(path).apply(logits), softmax(logits, axis=1))
    path.write_text(json.dumps({"family": "temperature", "params": [np.log(2)], "later": {"key": 1}}))
    np.testing.assert_allclose(Calibration.load(path).apply(logits), softmax(logits / 2, axis=1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"family": "temper', "not a calibration file"),
        ("[1]", "not a calibration file"),
        ('{"format": 2}', "Upgrade"),
        ('{"family": "isotonic"}', "isotonic"),
        ('{"family": "vector", "params": [1, 1]}', "do not fit"),
        ('{"family": "temperature"}', "do not fit"),
        ('{"family": "temperature", "params": [0, 1]}', "do not fit"),
        ('{"family": "dirichlet_odir", "params": [1]}', "do not fit"),
        ('{"family": "temperature", "params": [0], "mirror": [5, 0]}', "mirror"),
        ('{"family": "temperature", "params": [0], "mirror": true}', "mirror"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, text, message):
    path = tmp_path / "calibration.json"
    path.write_text(text)
    with pytest.raises(MedrouteError, match=message):
        Calibration.load(path).apply(np.zeros((1, 3)))
