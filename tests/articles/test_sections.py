import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.articles.sections import is_evidence_inference, sections

TITLE = "Aspirin for tension headache: a randomised trial"
SUMMARY = (
    "We randomised 240 adults to aspirin or placebo, and followed them for two days after one dose. " * 4
)
OPENING = "Tension headache is common, and most people who have it treat themselves with simple analgesics."
METHODS = "Adults who had two or more headaches a month were randomised by computer to aspirin or placebo."
RESULTS = "Headache was significantly shorter with aspirin than with placebo (2.1 vs 3.4 hours, p = 0.002)."
SAFETY = "Nausea did not differ between the groups, and nobody left the trial because of an adverse event."
CLOSING = "One dose of aspirin shortens tension headache, which agrees with what earlier trials have found."
CITED = (
    "1. Smith J. Aspirin lengthens headache. Lancet 2001;1:1.\n\n2. Jones K. Placebo Effects\nBMJ 1999;2:2."
)
PARTS = [
    ("Abstract", "", SUMMARY, "abstract"),
    ("Introduction", "1", OPENING, "other"),
    ("Patients and Methods", "2", METHODS, "methods"),
    ("Results", "3", RESULTS, "results"),
    ("Adverse events", "3.1", SAFETY, "results"),
    ("Discussion", "4", CLOSING, "discussion"),
    ("References", "", CITED, "references"),
]
STYLES = {
    "plain": lambda name, number: name,
    "capitals": lambda name, number: name.upper(),
    "colon": lambda name, number: f"{name}:",
    "numbered": lambda name, number: f"{number} {name}".strip(),
    "numbered with stops": lambda name, number: f"{number}. {name}" if number else name,
    "hashes": lambda name, number: f"{'###' if '.' in number else '##'} {name}",
    "numbered hashes": lambda name, number: f"{'###' if '.' in number else '##'} {number} {name}",
    "no-break spaces": lambda name, number: f"{'###' if '.' in number else '##'} {name}".replace(" ", "\xa0"),
    "bold": lambda name, number: f"**{name}**",
    "underlined": lambda name, number: name if "." in number else f"{name}\n-------",
}


def found(article):
    return [(s.name, s.kind, " ".join(article[s.start : s.end].split())) for s in sections(article)]


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(("gap", "width"), [("\n\n", 999), ("\n", 999), ("\n\n", 60), ("\r\n", 60)])
def test_every_way_of_writing_headings_gives_the_same_sections(style, gap, width):
    article = TITLE
    for name, number, text, _ in PARTS:
        wrapped = text if text is CITED else textwrap.fill(text, width)
        article += f"\n\n{STYLES[style](name, number)}{gap}{wrapped}"
    expected = [("title", TITLE)] + [(kind, " ".join(text.split())) for _, _, text, kind in PARTS]
    assert [(kind, text) for _, kind, text in found(article)] == expected
    assert found(article)[5][0] == "RESULTS.ADVERSE EVENTS"


@pytest.mark.parametrize("abstract", ["Abstract\n\n", ""])
@pytest.mark.parametrize("label", ["{}: ", "{}\n", "**{}:** "])
def test_an_abstracts_parts_are_not_the_bodys(abstract, label):
    parts = [("Background", OPENING), ("Methods", METHODS), ("Results", RESULTS), ("Conclusions", CLOSING)]
    summary = "\n\n".join(label.format(name) + text for name, text in parts)
    body = "\n\n".join(f"{name}\n\n{text}" for name, text in parts)
    names = [name for name, _, _ in found(f"{TITLE}\n\n{abstract}{summary}\n\n{body}")]
    upper = [name.upper() for name, _ in parts]
    assert names == ["TITLE", *(f"ABSTRACT.{name}" for name in upper), *upper]


@pytest.mark.parametrize(
    "text",
    [
        "Odds ratio\n1.0\nReferences\n2.3\nResults\n4",
        "The method is that which is described under\nMethods.\nIt worked as planned.",
        f"{RESULTS}\n\n# P < 0.05 against placebo\n\n{SAFETY}",
        f"Pain was lower with aspirin\n\n{SAFETY}",
        "Outcome    Aspirin    Placebo\n------\nPain    2    3",
        f"Table 2 Outcomes by group\n\n{SAFETY}",
        f"{RESULTS}\n\nConclusion: {CLOSING}",
    ],
)
def test_text_that_resembles_a_heading_stays_text(text):
    assert found(f"Results\n\n{text}") == [("RESULTS", "results", " ".join(text.split()))]


def test_tables_after_the_reference_list_are_evidence_again():
    article = f"Results\n\n{RESULTS}\n\nReferences\n\n{CITED}\n\nTable 1. Pain\nAspirin 2.1\nPlacebo 3.4"
    assert [kind for _, kind, _ in found(article)] == ["results", "references", "other"]
    assert found(article)[-1][2].startswith("Table 1. Pain")


def test_text_without_headings_is_one_section():
    assert found(f"{METHODS}\n\n{RESULTS}") == [("BODY", "other", f"{METHODS} {RESULTS}")]


def test_the_data_sets_own_headings():
    article = f"TITLE: {TITLE}\n\n  ABSTRACT.RESULTS:\n{RESULTS}\n\nBODY.RESULTS.SAFETY:\n{SAFETY}"
    assert found(article) == [
        ("TITLE", "title", TITLE),
        ("ABSTRACT.RESULTS", "abstract", RESULTS),
        ("RESULTS.SAFETY", "results", SAFETY),
    ]
    assert found(f"TITLE: \n{TITLE}\n\n\n\n{RESULTS}")[1] == ("ABSTRACT", "abstract", RESULTS)


def test_every_article_of_the_data_set_is_known_as_such(evidence):
    articles = {record["state"]["article"] for records in evidence.values() for record in records}
    assert all(map(is_evidence_inference, articles))
    assert not is_evidence_inference(f"TITLE: {TITLE}\n\nABSTRACT:\n{SUMMARY}\n\nRESULTS:\n{RESULTS}")


LINES = st.sampled_from(
    [
        *(
            "",
            " ",
            "#",
            "# ",
            "===",
            "---",
            "**",
            "1.",
            "2",
            "\ufeff",
            "TITLE:",
            "BODY.X:",
            "Table 1",
            "Aims",
        ),
        *("Abstract", "## Abstract", "# Title", "Results", "Results: x", "2. Methods", "References", RESULTS),
    ]
)


@given(st.lists(LINES | st.text(max_size=12), max_size=14), st.sampled_from(["\n", "\n\n", "\r\n", "\r"]))
def test_sections_are_ordered_stripped_spans_that_lose_no_finding(lines, gap):
    article = gap.join(lines)
    end = 0
    for section in sections(article):
        text = article[section.start : section.end]
        assert text and text == text.strip() and section.start >= end
        end = section.end
    assert sum(text.count(RESULTS) for _, _, text in found(article)) == article.count(RESULTS)
