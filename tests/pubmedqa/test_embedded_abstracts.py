"""What the embedded PubMedQA specialist promises, on its real weights."""

import pytest

import medroute

METHODS = {"section": "METHODS", "text": "We randomised 240 adults with headache to aspirin or placebo."}
SHORTER = "Headaches were significantly shorter with aspirin than with placebo (2.1 vs 3.4 hours, p = 0.002)."
SAME = "Headache duration did not differ between aspirin and placebo (3.3 vs 3.4 hours, p = 0.81)."
QUESTION = "Does aspirin shorten headaches?"


@pytest.fixture(scope="module")
def ask():
    release = medroute.load()

    def answer(results, question=QUESTION, before=(METHODS,)):
        contexts = [*before, {"section": "RESULTS", "text": results}]
        state = {"question": question, "contexts": contexts}
        return release.predict([{"id": 1, "qid": "pubmedqa_answer", "state": state}])[0]

    return answer


@pytest.mark.parametrize(("results", "option"), [(SHORTER, "yes"), (SAME, "no")])
def test_the_results_decide_the_answer(ask, results, option):
    answer = ask(results)
    assert (answer["answer"], answer["notes"]) == (option, [])
    assert answer["confidence"] > 0.6


def test_a_long_abstract_keeps_its_results_and_says_so(ask):
    background = {"section": "BACKGROUND", "text": "Headache is common in adults. " * 150}
    answer = ask(SAME, before=(background, METHODS))
    assert answer["answer"] == "no"
    assert "cut to fit" in answer["notes"][0]


def test_an_abstract_on_another_subject_gets_no_confident_answer(ask):
    answer = ask(SHORTER, "Is laparoscopic hernia repair feasible?")
    assert answer["confidence"] < 0.6
    assert "hardly mentions" in answer["notes"][0]


def test_a_question_too_long_to_read_is_an_error(ask):
    assert "shorten it" in ask(SHORTER, "Does aspirin help? " * 150)["error"]
