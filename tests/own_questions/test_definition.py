import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from studies import DESIGN

from medroute.errors import MedrouteError, RecordError
from medroute.own_questions.columns import with_fields
from medroute.own_questions.definition import Definition, read_users_definition
from medroute.own_questions.route import make_route
from medroute.own_questions.state import parse_row
from medroute.specialist import Settings

ASKED = Definition("noul", "Is it so?")


@pytest.fixture
def read(tmp_path):
    def question(content):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "question.json").write_text(text, "utf-8-sig")
        return read_users_definition(tmp_path / "question.json", "mine").question("mine")

    return question


@pytest.mark.parametrize(
    ("type", "criteria", "options", "descriptions"),
    [
        ("choice", {"b": "second", "a": None}, ("b", "a"), ("second", "")),
        ("choice", ["x", 2], ("x", "2"), ("", "")),
        ("score", ["mild", "severe"], ("0", "1"), ("mild", "severe")),
        ("score", {"mild": "no care", "severe": "care"}, ("mild", "severe"), ("no care", "care")),
        ("noul", None, ("false", "true"), ("", "")),
        ("noul", {"True": "it is"}, ("false", "true"), ("", "it is")),
    ],
)
def test_each_form_of_criteria(read, type, criteria, options, descriptions):
    question = read({"type": type, "instructions": "Which?", "criteria": criteria})
    assert (question.options, question.descriptions) == (options, descriptions)


def test_a_question_may_stand_under_its_qid(read):
    assert read({"other": {}, "mine": DESIGN}) == read(DESIGN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{'type': 'choice'}", "is not a question"),
        (DESIGN | {"type": "multiple"}, "choice, score or noul"),
        (DESIGN | {"instructions": " "}, "is empty"),
        (DESIGN | {"criteria": ["one"]}, "from 2 to 100"),
        (DESIGN | {"criteria": ["Yes", "yes"]}, "a name of its own"),
        (DESIGN | {"type": "noul"}, 'only "true" and "false"'),
        (DESIGN | {"feilds": ["text"]}, '"feilds" is not a key'),
    ],
)
def test_a_wrong_question_is_explained(read, content, message):
    with pytest.raises(MedrouteError, match=message):
        read(content)


def fields_of(asked=ASKED, **columns):
    states = [{name: cell(n) for name, cell in columns.items()} for n in range(60)]
    warnings = []
    definition = with_fields(asked, states, warnings.append)
    return definition.model, definition.kinds, " ".join(warnings)


def test_a_table_keeps_numbers_and_categories_and_leaves_out_identifiers():
    model, kinds, warnings = fields_of(
        dose=lambda n: "NA" if n % 9 == 0 else str(n % 7),
        code=lambda n: ["428", "250", "V45"][n % 3],
        ward_id=lambda n: n % 4,
        diagnosis=lambda n: f"{n % 5} (Diseases of the circulatory system)",
        labs=lambda n: {"sodium": 130 + n % 13},
        PatientID=lambda n: f"P{n % 6}",
        donor_id=lambda n: f"D-77{n % 8}",
        serial=lambda n: 100 + n,
        insurance=lambda n: 10_000_000 + n * 977,
        initials=lambda n: f"person {n}",
    )
    assert model == "trees"
    numbers, categories = ["dose", "ward_id", "labs.sodium"], ["code", "diagnosis"]
    assert kinds == dict.fromkeys(numbers, "number") | dict.fromkeys(categories, "category")
    assert all(f'"{name}"' in warnings for name in ("PatientID", "serial", "insurance", "initials", "code"))


def test_any_text_makes_a_reader_which_reads_the_longest_field_last():
    model, kinds, _ = fields_of(note=lambda n: f"seen on day {n} with a cough", drug=lambda n: f"drug {n}")
    assert (model, list(kinds.items())) == ("reader", [("drug", "category"), ("note", "text")])
    assert fields_of(phrase=lambda n: f"pain {n}")[:2] == ("reader", {"phrase": "text"})
    assert (
        fields_of(note=lambda n: f"患者は第{n}日に発熱と咳を訴えて救急外来を受診し、その後入院した")[0]
        == "reader"
    )


def test_the_users_own_fields_decide():
    asked = Definition("noul", "Is it so?", fields={"Serial": None, "dose": "category"})
    _, kinds, warnings = fields_of(asked, serial=lambda n: n, dose=lambda n: n % 3, other=lambda n: n % 2)
    assert (kinds, warnings) == ({"Serial": "number", "dose": "category"}, "")
    with pytest.raises(MedrouteError, match='no field "Serial"'):
        fields_of(asked, dose=lambda n: n % 3)


TABLE = Definition("noul", "Is it so?", fields={"dose": "number", "ward": "category"}, model="trees")


def row(**state):
    return parse_row(TABLE.question("q"), TABLE.kinds, state, [])


@given(st.floats(-1e30, 1e30), st.sampled_from(["{}", " {} "]))
def test_a_number_means_the_same_as_text(number, spelling):
    assert row(Dose=spelling.format(number), ward=" North  Wing") == row(dose=number, ward="north wing")


@pytest.mark.parametrize("dose", ["four", "1,5", "<5", "inf", 1e300, True])
def test_what_is_not_a_number_is_named_and_never_missing(dose):
    with pytest.raises(RecordError, match=r"dose is .*expected a number"):
        row(dose=dose, ward="a")


json_values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)


@given(st.lists(st.dictionaries(st.sampled_from(["dose", "ward", "x"]), json_values), max_size=4))
def test_any_state_is_parsed_or_fails_alone(states):
    good = {"dose": 1, "ward": "a"}
    parsed = make_route("q", TABLE).parse([*states, good], Settings())
    assert len(states) not in parsed.errors
    assert len(parsed.values["dose"]) + len(parsed.errors) == len(states) + 1
