from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.articles.words import abbreviations, stem
from medroute.evidence_effect.sentences import LONGEST, split
from medroute.reader.hints import with_hints

PIECES = [
    "Pain",
    "fell",
    "vs.",
    "2.5",
    ".",
    ". ",
    " ",
    "\n",
    "\n\n",
    "\r\n",
    "(p<0.05)",
    "é",
    "±",
    ";",
    "/",
    "0",
]
PIECES += ["BODY.RESULTS:\n", "\nResults\n", "95% CI", "-", "x" * 700, "Age 41 (7) 46 (7) " * 20, "P", "%"]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=40).map("".join)


@given(texts)
def test_sentences_are_short_ordered_spans_of_the_users_text(article):
    found = split(article)
    assert all(article[one.start : one.end] == one.text and len(one.text) <= LONGEST for one in found)
    assert all(first.end <= second.start for first, second in pairwise(found))


def test_a_sentence_survives_abbreviations_decimals_and_wrapped_lines():
    first = "Pain was 2.1 vs. 3.4 (Fig. 2), as in\nSmith et al. 2001."
    assert [one.text for one in split(f"{first} Sleep did not differ.")] == [first, "Sleep did not differ."]


def test_a_reference_list_is_not_evidence():
    found = split("Results\n\nPain fell with aspirin.\n\nReferences\n\n1. Smith J. Aspirin lowers pain.")
    assert [one.text for one in found] == ["Pain fell with aspirin."]


def test_a_tables_rows_know_their_header():
    rows = "".join(f"Outcome number {n} 12.{n} (3.1) 14.{n} (2.9) 0.0{n}\n" for n in range(20))
    found = split(f"Results\n\nTable 2 Aspirin Placebo P\n{rows}")
    assert len(found) > 3
    assert {one.header for one in found[1:]} == {0}


def test_spellings_share_a_stem_and_abbreviations_expand():
    assert [stem(w) for w in ("Haemoglobin", "tumours", "twelve")] == [
        stem(w) for w in ("hemoglobin", "tumor", "12")
    ]
    assert abbreviations("We measured heart rate (HR) twice (see below).") == {"hr": {"heart", "rate"}}


@pytest.mark.parametrize(
    ("text", "hinted"),
    [
        ("It was 2.1 ± 0.4 here and 3.4 ± 0.6 there (Table 2).", "It was LOW 2.1 here and HIGH 3.4 there."),
        ("9/10 vs 20/100", "HIGH 9/10 vs LOW 20/100"),
        ("\u22123.5 versus \u22121.5", "LOW -3.5 versus HIGH -1.5"),
        (
            "p = 0.049, P=.3, p<0.05, p > 0·05",
            "P significant, P not significant, P significant, P not significant",
        ),
        ("p = 3.2 x 10-5", "P significant"),
        ("HR 0.62; 95% CI: 0.49\u20130.77", "HR 0.62; CI significant below"),
        ("RR 1.12, 95% CI 0.76 to 1.66", "RR 1.12, CI not significant"),
        ("the p53 gene in group 1 and group 2", "the p53 gene in group 1 and group 2"),
    ],
)
def test_hints(text, hinted):
    assert with_hints(text) == hinted


@given(texts)
def test_hints_come_in_pairs_on_any_text(text):
    hinted = with_hints(text)
    assert hinted.count("HIGH ") == hinted.count("LOW ")
