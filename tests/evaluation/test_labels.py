from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError, RecordError
from medroute.evaluation.labels import article_group, label_index, with_label_indices
from medroute.evidence_effect.route import QUESTION
from medroute.records.record import Record

SCALE = replace(QUESTION, options=("1", "2", "3", "4", "5"))


@pytest.mark.parametrize(
    "label", [1, 1.0, np.int64(1), "1", " 1.0 ", "1,0", "significantly decreased", "Significantly_Decreased "]
)
def test_indices_and_names_as_people_write_them(label):
    assert label_index(label, QUESTION) == 1


@pytest.mark.parametrize("label", [None, "", float("nan"), 3, -1, 1.5, True, "decreased", [1], "9" * 5000])
def test_anything_else_names_the_options(label):
    with pytest.raises(RecordError, match="no significant difference"):
        label_index(label, QUESTION)


@pytest.mark.parametrize(("label", "index"), [(True, 1), ("FALSE", 0), ("yes", 1), ("No", 0), (1, 1)])
def test_true_or_false(label, index):
    assert label_index(label, replace(QUESTION, type="noul", options=("false", "true"))) == index


def test_a_level_may_go_by_its_description():
    levels = replace(QUESTION, options=("0", "1", "2"), descriptions=("mild", "moderate", "severe"))
    assert [label_index(label, levels) for label in ("Severe", "2", 2)] == [2, 2, 2]


def test_numbered_options_take_names_alone():
    assert label_index("3", SCALE) == label_index("3.0", SCALE) == 2
    with pytest.raises(RecordError, match="ambiguous"):
        label_index(3, SCALE)
    with pytest.raises(RecordError):
        label_index("0", SCALE)


@given(st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.lists(st.integers()))
def test_any_label_is_an_index_or_a_record_error(label):
    try:
        assert label_index(label, QUESTION) in range(3)
    except RecordError as error:
        assert "expected" in str(error)


def labelled(*labels):
    return [Record(row, QUESTION.qid, {}, label) for row, label in enumerate(labels)]


@pytest.mark.parametrize("labels", [(1, 2, 3), (-1, 0, 1)])
def test_labels_on_another_numbering_are_refused_whole(labels):
    with pytest.raises(MedrouteError, match=f"count from {labels[0]}"):
        with_label_indices(labelled(*labels), QUESTION)


def test_one_stray_label_costs_no_other_record():
    _, labels, failures = with_label_indices(labelled(0, 1, 2, 3), QUESTION)
    assert (labels, [failure.id for failure in failures]) == ([0, 1, 2], [3])


def test_the_article_is_named_or_else_known_by_its_text():
    def group(state, named=None):
        return article_group(Record(1, QUESTION.qid, state, group=named))

    assert group({"article": "a"}, {"pmcid": 12.0}) == group({"article": "b"}, {"PMCID": "12"}) == "12"
    assert group({}, {"pmcid": "", "article": "trial.pdf"}) == "trial.pdf"
    assert group({"article": "a", "outcome": "x"}) == group({"Article": "a"}) != group({"article": "b"})
    assert group({"age band": "[0-10)"}, {"sex": "Male"}) is None
