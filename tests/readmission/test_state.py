import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.readmit_window.diagnoses import read_diagnosis
from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.state import parse
from medroute.trees.table import cell

EXAMPLE = dict(QUESTION.example)
HEART = "428 (Diseases of the circulatory system)"
ENDOCRINE = "(Endocrine, nutritional and metabolic diseases, and immunity disorders)"
SPELLINGS = [
    ("age band", "[70-80)", ["70-80", "70 – 79", "[70, 80)", "70s", 74, 79.9, "70,5", "74 years", "74y"]),
    ("age band", "[10-20)", ["Oct-20", "20-Oct", "2020-10-01 00:00:00"]),
    ("age band", "[90-100)", ["90+", 103]),
    ("sex", "Female", ["F", " female ", "FEMALE\u00a0"]),
    ("admission type", "NULL", [6, "6", 6.0, "6.0", "null"]),
    ("admission source", "Emergency Room", [7, " Emergency Room", "ER", "emergency_room"]),
    ("discharge disposition", "Discharged/transferred to SNF", ["03", "snf"]),
    ("time_in_hospital", 4, ["4", 4.0, "4.0", "4,00", " 4 days", "'4"]),
    ("time_in_hospital", None, ["?", "", None, float("nan"), "NA", "#N/A"]),
    ("diag_1", HEART, [428, 428.0, "428.0", "428.22", "4280", "42822", "428 (CHF)", "428.0 - CHF", HEART]),
    ("diag_1", "38 (Infectious and parasitic diseases)", ["038", '="038"', "038.9", "0389", 38.9]),
    ("diag_2", f"250.6 {ENDOCRINE}", ["250.60", "250,6", "25060", 250.60000610351562]),
    ("diag_2", f"250 {ENDOCRINE}", ["250.00", "25000"]),
    ("diag_3", read_diagnosis("V09"), ["v9", "V09.0", "V090"]),
    ("diag_3", read_diagnosis("E888"), ["e888", "E888.9", "E8889"]),
    ("A1Cresult", "None", ["none", "", None, float("nan"), "not measured"]),
    ("A1Cresult", ">7", ["> 7", ">7%", ">7.0", 7.5, "8"]),
    ("A1Cresult", "Norm", ["normal", "6.1 %", 7]),
    ("max_glu_serum", ">300", ["> 300 mg/dL", 412]),
    ("change", "Ch", ["ch", "Yes", True, "TRUE", 1]),
    ("diabetesMed", "No", ["no", False, 0]),
    ("medical_specialty", "ObstetricsandGynecology", ["Obstetrics & Gynecology"]),
    ("medical_specialty", "Geriatrics", ["Geriatrics"]),
]
MISTAKES = [
    ("diag_1", "I50.9", "ICD-10.*428"),
    ("diag_1", "E11.9", "ICD-10.*250"),
    ("diag_1", "E119", "ICD-10.*250"),
    ("diag_1", "E87.1", "ICD-10"),
    ("diag_1", "S72.001A", "ICD-10"),
    ("diag_1", "heart failure", "one ICD-9 code"),
    ("diag_1", "428,250", "one ICD-9 code"),
    ("diag_1", "428 V45", "one ICD-9 code"),
    ("diag_1", "0", "001 to 999"),
    ("time_in_hospital", "four", "whole number of days"),
    ("time_in_hospital", 2.5, "whole number"),
    ("time_in_hospital", True, "whole number"),
    ("time_in_hospital", -1, "0 to 365"),
    ("number_inpatient", 999, "0 to 183"),
    ("num_lab_procedures", "1,000", "whole number"),
    ("age band", "65-74", "decade"),
    ("age band", 1948, "age in years"),
    ("sex", 1, "Female"),
    ("sex", ["F", "M"], "Female"),
    ("sex", {"value": "F"}, "one value"),
    ("admission type", "Emergancy", 'did you mean "Emergency"'),
    ("discharge disposition", "1/2", "IDS_mapping"),
    ("discharge disposition", 99, "IDS_mapping"),
    ("medical_specialty", "Cardiolgy", 'did you mean "Cardiology"'),
    ("medical_specialty", "x" * 400, "at most 300"),
    ("max_glu_serum", 11.1, "mg/dL"),
    ("medications", {"insuline": "Up"}, 'did you mean "insulin"'),
    ("medications", {"insulin": "Yes"}, "Steady"),
    ("medications", {"insulin": "Up", "Insulin": "Down"}, "twice"),
    ("medications", {"?": "Up"}, "name the medication"),
    ("medications", ["insulin"], "an object"),
    ("insulin", "Down", "disagree"),
    ("discharge disposition", 11, "outside the cohort"),
    ("discharge disposition", "Hospice / home", "outside the cohort"),
    ("discharge disposition", "died", "outside the cohort"),
]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("0125.,EV -[)", max_size=7),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["insulin", ""]), inner),
    max_leaves=3,
)


def results(states):
    """Each state's error, or else its values and notes."""
    parsed = parse(states)
    good = iter(range(len(states)))

    def values(place):
        return {name: cell(column, place) for name, column in parsed.values.items()}

    return [
        parsed.errors.get(row) or values(next(good)) | {"notes": parsed.notes.get(row, [])}
        for row in range(len(states))
    ]


@pytest.mark.parametrize(("field", "meaning", "spellings"), SPELLINGS)
def test_ordinary_spellings_mean_the_same(field, meaning, spellings):
    found = results([EXAMPLE | {field: spelling} for spelling in spellings])
    assert [row if isinstance(row, str) else row[field] for row in found] == [meaning] * len(spellings)


@pytest.mark.parametrize(("field", "value", "message"), MISTAKES)
def test_a_mistake_is_named_and_fails_alone(field, value, message):
    clean = EXAMPLE | {"time_in_hospital": 1}
    before, error, after = results([clean, clean | {field: value}, clean])
    assert re.search(message, error)
    assert before == after == results([clean])[0]


def test_a_misspelt_field_gets_a_suggestion():
    state = {key.replace("number_inpatient", "number_inpatinet"): value for key, value in EXAMPLE.items()}
    assert 'did you mean "number_inpatient"' in results([state])[0]


def test_key_order_names_and_medication_columns_make_no_difference():
    names = {"age band": "AGE", "sex": "gender", "admission type": "admission_type_id"}
    flat = {names.get(key, key): value for key, value in reversed(EXAMPLE.items()) if key != "medications"}
    clean, other = results([EXAMPLE, flat | {"Insulin": "up", "med_metformin": "Steady", "acarbose": ""}])
    assert other == clean
    assert (clean["med_insulin"], clean["med_acarbose"], clean["notes"]) == ("Up", "No", [])


def test_race_and_the_other_columns_are_not_inputs():
    others = {"encounter_id": 1, "patient_nbr": 2, "race": "Asian", "weight": "?", "payer_code": "MC"}
    clean, other = results([EXAMPLE, EXAMPLE | others | {"readmitted": "<30"}])
    assert '"race"' in other["notes"][0]
    assert other | {"notes": []} == clean


@pytest.mark.parametrize("state", [{}, {"age": 70, "sex": "F"}, dict.fromkeys(EXAMPLE, "")])
def test_a_nearly_empty_encounter_is_an_error(state):
    assert "fields are known" in results([state])[0]


def test_gaps_and_unusual_counts_are_noted():
    [row] = results([EXAMPLE | {"sex": "?", "medical_specialty": "?", "time_in_hospital": 30}])
    assert "1 to 14" in row["notes"][0]
    assert row["notes"][1:] == ["answered without sex"]


@given(st.lists(st.dictionaries(st.sampled_from([*EXAMPLE, "insulin"]), JSON, max_size=2), max_size=4))
def test_any_json_gives_a_result_that_no_neighbour_changes(changes):
    states = [EXAMPLE | change for change in changes]
    assert results(states) == [results([state])[0] for state in states]


@given(
    st.from_regex(r"[1-9][0-9]{2}|250|V[1-8][0-9]|E[89][0-9]{2}", fullmatch=True), st.text("0123", max_size=2)
)
def test_a_code_is_the_same_with_or_without_its_dot_and_when_read_again(category, decimals):
    diagnosis = read_diagnosis(f"{category}.{decimals}")
    assert diagnosis.startswith(category)
    assert diagnosis == read_diagnosis(category + decimals) == read_diagnosis(diagnosis)
