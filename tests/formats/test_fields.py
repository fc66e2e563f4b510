import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import RecordError
from medroute.records.fields import take_fields, text_field
from medroute.records.question import Field, Question

FIELDS = (Field("age band", aliases=("age",)), Field("outcome"), Field("diag_3", required=False))
QUESTION = Question("q", "choice", "?", ("a", "b"), ("a", "b"), FIELDS)


@given(
    st.permutations(FIELDS),
    st.sampled_from([str.upper, str.title, " {} ".format, str]),
    st.sampled_from("_- "),
)
def test_order_case_and_spacing_do_not_matter(fields, respell, gap):
    notes = []
    taken = take_fields({respell(f.name.replace(" ", gap)): f.name for f in fields}, QUESTION, notes)
    assert list(taken.items()) == [(f.name, f.name) for f in FIELDS]
    assert not notes


def test_a_name_wins_over_an_alias_and_other_keys_are_noted():
    notes = []
    state = {"age": 71, "age band": "[70-80)", "outcome": "pain", "outcomes": 2, "diag_4": "428"}
    assert take_fields(state, QUESTION, notes) == {"age band": "[70-80)", "outcome": "pain"}
    assert notes == ['ignored, as not fields of q: "age", "outcomes", "diag_4"']


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["age", "outocme"], '"outocme" is not a field; did you mean "outcome"'),
        (["age", "outcome", "daig_3"], 'did you mean "diag_3"'),
        (["age"], 'missing "outcome"'),
        (["age", "outcome", "Outcome"], "more than once"),
    ],
)
def test_a_faulty_key_is_named(keys, message):
    with pytest.raises(RecordError, match=message):
        take_fields(dict.fromkeys(keys, "x"), QUESTION, [])


def test_text_is_model_input_and_stays_as_it_is():
    assert text_field({"arm": " 2 sachets "}, "arm") == " 2 sachets "
    assert text_field({"arm": 5}, "arm") == "5"


@pytest.mark.parametrize("value", [None, " ", float("nan"), ["a"], {"a": 1}, True])
def test_what_is_not_text_is_refused(value):
    with pytest.raises(RecordError, match="arm is"):
        text_field({"arm": value}, "arm")
