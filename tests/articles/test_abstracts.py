import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import RecordError
from medroute.pubmedqa_answer.dataset import build
from medroute.pubmedqa_answer.route import ROUTE
from medroute.pubmedqa_answer.state import parse_state
from medroute.specialist import Settings

METHODS = "We randomised 240 adults with COPD to aspirin or placebo."
RESULTS = "Pain was lower with aspirin (OR: 0.5; 95% CI: 0.3 to 0.8)."
CONCLUSION = "Aspirin is a useful treatment."
CLEAN = [{"section": "METHODS", "text": METHODS}, {"section": "RESULTS", "text": RESULTS}]


def parse(abstract):
    notes = []
    return parse_state({"Abstract": abstract, "question": "Does it work?"}, notes)["contexts"], " ".join(
        notes
    )


def test_published_states_stay_exactly_as_they_are(unpack):
    states = [record["state"] for records in build(unpack("data/pubmedqa")).values() for record in records]
    parsed = ROUTE.parse(states, Settings())
    assert len(states) == 1000 and (parsed.values, parsed.notes, parsed.errors) == (states, {}, {})


@pytest.mark.parametrize(
    "abstract",
    [
        f"METHODS: {METHODS} RESULTS: {RESULTS} CONCLUSIONS: {CONCLUSION} TRIAL REGISTRATION: NCT1.",
        f"Methods: {METHODS}Results: {RESULTS}Conclusions and relevance: {CONCLUSION}",
        f"Abstract\r\nMethods\r\n{METHODS}\r\n\r\nResults\r\n{RESULTS}\r\nInterpretation\r\n{CONCLUSION}",
        f"**Methods:** {METHODS}\n**Results:** {RESULTS}\n**Conclusion:** {CONCLUSION}",
        f"CONCLUSION: {CONCLUSION} METHODS: {METHODS} RESULTS: {RESULTS}",
        f"METHODS: {METHODS} RESULTS: {RESULTS} DISCUSSION: {CONCLUSION}",
        [f"METHODS: {METHODS}", f"RESULTS: {RESULTS}", f"AUTHORS' CONCLUSIONS: {CONCLUSION}"],
        [*CLEAN, {"text": CONCLUSION, "Section": "Conclusions"}],
    ],
)
def test_a_labelled_conclusion_is_left_out_and_the_notes_say_so(abstract):
    contexts, notes = parse(abstract)
    assert contexts == CLEAN and "conclusion was left out" in notes


@pytest.mark.parametrize(
    "ending",
    [CONCLUSION, "In conclusion, it worked.", "These results suggest a benefit. © 2020 The Authors."],
)
@pytest.mark.parametrize("wrap", [str, lambda text: [text], lambda text: [{"section": None, "text": text}]])
def test_an_unstructured_abstract_loses_its_closing_sentences(ending, wrap):
    contexts, notes = parse(wrap(f"{METHODS} {RESULTS} {ending}"))
    assert contexts == [{"section": "UNLABELLED", "text": f"{METHODS} {RESULTS}"}]
    assert f'left out, as in training (from "{ending[:15]}' in notes


@pytest.mark.parametrize("last", ["Nausea was rare.", "The rate is 4% with aspirin."])
def test_a_closing_result_is_no_conclusion(last):
    contexts, notes = parse(f"{METHODS} {RESULTS} {last}")
    assert contexts[0]["text"].endswith(last) and "no conclusion was found" in notes


def test_results_that_share_the_conclusions_label_are_read():
    parts = [CLEAN[0], {"section": "RESULTS AND CONCLUSIONS", "text": RESULTS}]
    assert parse(parts)[0] == parts


@pytest.mark.parametrize(
    ("abstract", "message"),
    [
        *((empty, "is empty") for empty in ("", None, [], float("nan"), "[No abstract available]")),
        (f"CONCLUSIONS: {CONCLUSION}", "only a conclusion"),
        (7, "expected text"),
        pytest.param("word " * 30_000, "over 100,000 characters", id="too long"),
        ([{"section": "RESULTS"}], "expected text"),
        ([{"section": 3, "text": RESULTS}], "expected a name"),
    ],
)
def test_an_unusable_abstract_is_an_error(abstract, message):
    with pytest.raises(RecordError, match=message):
        parse(abstract)


@given(st.lists(st.sampled_from([METHODS, "RESULTS:", "Aims:", "Results\n", "©", "."]) | st.text(max_size=9)))
def test_whatever_comes_before_it_results_stay_and_the_conclusion_goes(pieces):
    contexts, _ = parse(f"{' '.join(pieces)}. RESULTS: {RESULTS} CONCLUSIONS: {CONCLUSION}")
    assert contexts[-1]["text"] == RESULTS
