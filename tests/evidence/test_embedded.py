"""What the embedded evidence specialist promises, on its real weights."""

import pytest

import medroute

UP, DOWN, SAME = "significantly increased", "significantly decreased", "no significant difference"
ARTICLE = """Methods

Adults with migraine were randomly assigned to aspirin (group A) or placebo (group B).

Results

We enrolled 212 adults. Headache duration was 2.1 ± 0.4 hours in group A and 3.4 ± 0.6 hours in group B \
(p = 0.002). Nausea did not differ between the groups (p = 0.61). Gastric bleeding was significantly more \
frequent with aspirin than with placebo.

References

1. Smith J. Headache duration was significantly longer with aspirin than with placebo. 2001.
"""


@pytest.fixture(scope="module")
def ask():
    release = medroute.load()

    def answers(*changes):
        state = {"intervention": "aspirin", "comparator": "placebo", "outcome": "nausea", "article": ARTICLE}
        records = [
            {"id": at, "qid": "evidence_effect", "state": state | one} for at, one in enumerate(changes)
        ]
        return release.predict(records)

    return answers


@pytest.mark.parametrize(
    ("outcome", "option"), [("Headache duration", DOWN), ("Nausea", SAME), ("Gastric bleeding", UP)]
)
def test_it_answers_quotes_and_mirrors(ask, outcome, option):
    answer, swapped = ask(
        {"outcome": outcome}, {"outcome": outcome, "intervention": "placebo", "comparator": "aspirin"}
    )
    assert answer["answer"] == option
    assert answer["evidence"][0]["text"].startswith(outcome)
    assert answer["evidence"][0]["section"] == "RESULTS"
    for quote in answer["evidence"]:
        assert ARTICLE[quote["start"] : quote["end"]] == quote["text"]
        assert "longer" not in quote["text"]
    ours, theirs = answer["probabilities"], swapped["probabilities"]
    assert [ours[UP], ours[DOWN], ours[SAME]] == pytest.approx(
        [theirs[DOWN], theirs[UP], theirs[SAME]], abs=1e-4
    )


def test_nothing_to_read_is_an_error_that_costs_no_other_record(ask):
    elsewhere = {"intervention": "yoga", "comparator": "waiting list", "outcome": "blood pressure"}
    empty, digits, stray, good = ask({"article": " \n"}, {"article": "1 2 3"}, elsewhere, {})
    assert "article is empty" in empty["error"]
    assert "no sentence" in digits["error"]
    assert "hardly mentions" in stray["error"]
    assert good["answer"] == SAME


def test_an_outcome_that_the_article_lacks_gets_no_confident_answer(ask):
    [answer] = ask({"outcome": "bone mineral density"})
    assert answer["confidence"] < 0.6
    assert "the article hardly mentions the outcome" in answer["notes"]


def test_identical_arms_have_no_direction(ask):
    [answer] = ask({"comparator": "aspirin", "outcome": "gastric bleeding"})
    assert answer["probabilities"][UP] == pytest.approx(answer["probabilities"][DOWN])


def test_a_prompt_too_long_for_the_reader_never_stops_the_run(ask):
    long, good = ask(dict.fromkeys(("outcome", "intervention"), "nausea " + "測" * 500), {})
    assert "shorten" in long["error"]
    assert good["answer"] == SAME
