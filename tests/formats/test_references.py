import textwrap
from dataclasses import replace
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.errors import MedrouteError
from medroute.records.question import Field
from medroute.records.read import count_records, read_records
from medroute.records.record import Failure, Record

WORDS = st.lists(st.sampled_from(["pain", "p<0.05", "&", "TI", "-", "ER", "β", "naïve", "[1]"]), max_size=40)
ABSTRACTS = st.lists(
    WORDS.map(lambda words: " ".join(["We", *words]) if words else ""), min_size=1, max_size=4
)


def wrapped(text, indent):
    return f"\n{indent}".join(textwrap.wrap(text, 30))


def medline(pairs):
    return "\n".join(
        f"PMID- {n}\nTI  - Title\nAB  - {wrapped(text, ' ' * 6)}\nAU  - Li J\n" for n, text in pairs
    )


def ris(pairs):
    return "".join(
        f"TY  - JOUR\nTI  - Title\nC5  - {n}\nAB  - {wrapped(text, ' ')}\nER  - \n\n" for n, text in pairs
    )


def xml(pairs, prolog=""):
    article = (
        "<PubmedArticle><MedlineCitation><PMID>{}</PMID><Article><ArticleTitle>Title</ArticleTitle>"
        "<Abstract><AbstractText>{}</AbstractText></Abstract></Article></MedlineCitation></PubmedArticle>\n"
    )
    articles = "".join(article.format(n, escape(text)) for n, text in pairs)
    return f"{prolog}<PubmedArticleSet>{articles}</PubmedArticleSet>"


@pytest.mark.parametrize("write", [medline, ris, xml])
@given(ABSTRACTS, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]))
def test_each_reference_gives_one_record_or_a_named_failure(read, write, abstracts, newline, mark):
    text = mark + write(enumerate(abstracts, 10000)).replace("\n", newline)
    records = read(text, "export.txt", question="Does it?")
    assert [record.id for record in records] == [str(10000 + n) for n in range(len(abstracts))]
    for record, abstract in zip(records, abstracts, strict=True):
        if abstract:
            assert record.state == {"question": "Does it?", "contexts": abstract}
        else:
            assert '"Title" has no abstract' in record.error


@pytest.mark.parametrize("write", [medline, ris, xml])
@given(st.data())
def test_damage_to_the_end_never_costs_an_earlier_reference(read, write, data):
    content = write([(10000, "First."), (10001, "Second."), (10002, "Third.")]).encode()
    end = data.draw(st.integers(content.index(b"Second"), len(content)))
    records = read(content[:end] + data.draw(st.binary(max_size=8)), "export.txt", question="Q?")
    assert records[0].state["contexts"] == "First."


@pytest.mark.parametrize("write", [ris, xml])
def test_a_file_that_breaks_off_says_so(read, write):
    text = write([(10000, "First."), (10001, "Second and more.")])
    first, last = read(text[: text.index("and more")], "export.txt", question="Q?")
    assert isinstance(first, Record)
    assert "export it again" in last.error


def test_damaged_xml_costs_one_reference_and_joined_exports_are_read(read):
    text = xml([(1, "A."), (2, "HERE")], '<?xml version="1.0"?>\n').replace("HERE", "p < 1")
    records = read(
        text + text.replace("p < 1", "B.").removesuffix("</PubmedArticleSet>"), "e.xml", question="Q?"
    )
    assert [isinstance(record, Record) for record in records] == [True, False, True, True, False]
    assert 'line 3 (id "2"): this reference is not valid XML' in records[1].error
    assert "ends early" in records[4].error


def test_an_export_of_many_blocks_is_read_whole(read):
    records = read(xml((n, "word " * 200) for n in range(3000)), "e.xml", question="Q?")
    assert [(record.id, record.line) for record in records] == [(str(n), n + 1) for n in range(3000)]


def test_a_repeat_is_answered_and_marked(read):
    first, again = read(ris([(10000, "A.")]) + "\ufeff" + ris([(10000, "A.")]), "e.ris", question="Q?")
    assert (first.id, first.notes, again.id) == ("10000", (), "10000#2")
    assert "same reference as 10000" in again.notes[0]


def test_ris_ids_and_text_between_references(read):
    text = "Provider: Ovid\n\n1.\nTY  - JOUR\nDO  - https://doi.org/10.1000/AB\nN2  - One.\nER  -\nLink\n2.\n"
    records = read(text + "TY  - JOUR\nAN  - 2029880\nAB  - Two.\nER  -", "e.ris", question="Q?")
    assert [(r.id, r.state["contexts"]) for r in records] == [("10.1000/ab", "One."), ("reference-2", "Two.")]


def test_bytes_that_are_not_utf8_fail_their_reference_alone(read):
    records = read(medline([(1, "naïve"), (2, "plain")]).encode("latin-1"), "e.nbib", question="Q?")
    assert "UTF-8" in records[0].error
    assert records[1].state["contexts"] == "plain"


def test_no_external_entity_is_loaded(read):
    (read.folder / "private.txt").write_text("PRIVATE")
    prolog = f'<!DOCTYPE PubmedArticleSet [<!ENTITY x SYSTEM "{(read.folder / "private.txt").as_uri()}">]>'
    records = read(
        xml([(1, "HERE"), (2, "Fine.")], prolog).replace("HERE", "a &x; b"), "e.xml", question="Q?"
    )
    assert "Entity 'x' not defined" in records[0].error
    assert records[1].state["contexts"] == "Fine."
    assert "PRIVATE" not in repr(records)


def test_nested_entities_are_refused(read):
    entities = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    text = xml([(0, "Fine."), (1, "HERE")], f"<!DOCTYPE PubmedArticleSet [{entities}]>").replace(
        "HERE", "&e9;"
    )
    assert isinstance(read(text, "e.xml", question="Q?")[1], Failure)


def test_deep_nesting_fails_its_reference_alone(read):
    text = xml([(1, "HERE"), (2, "Fine.")]).replace("HERE", "<i>" * 300 + "deep" + "</i>" * 300)
    deep, fine = read(text, "e.xml", question="Q?")
    assert "depth" in deep.error
    assert fine.state["contexts"] == "Fine."


def test_an_own_question_reads_titles_and_abstracts(read, questions):
    own = replace(questions["pubmedqa_answer"], qid="screen", fields=(Field("Title"), Field("Abstract")))
    (record,) = read(ris([(10000, "A.")]), "e.ris", questions={"screen": own}, qid="screen")
    assert record.state == {"Title": "Title", "Abstract": "A."}


@pytest.mark.parametrize(
    ("text", "name", "options", "message"),
    [
        (ris([(1, "A.")]), "e.ris", {}, "--question"),
        (ris([(1, "A.")]), "e.ris", {"qid": "evidence_effect"}, "not the fields of evidence_effect"),
        ("@article{key}", "e.ris", {"question": "Q?"}, "holds no reference"),
        ("<article><body/></article>", "e.xml", {"question": "Q?"}, "no PubmedArticle"),
        ("<a><b></a>", "e.xml", {"question": "Q?"}, "no PubmedArticle"),
    ],
)
def test_an_export_that_cannot_be_asked(read, text, name, options, message):
    with pytest.raises(MedrouteError, match=message):
        read(text, name, **options)


@pytest.mark.parametrize(
    ("name", "count", "without"),
    [
        ("efetch_pubmed-29768149.xml", 1, 0),
        ("efetch_pubmed4.xml", 1, 0),
        ("embase.ris", 10, 2),
        ("zotero.ris", 10, 2),
        ("pubmed_export_asreview.nbib", 50, 1),
    ],
)
def test_real_exports_are_read_whole(shared, questions, name, count, without):
    records = list(read_records(shared / "samples" / name, questions, question="Q?"))
    assert len({record.id for record in records}) == count == count_records(shared / "samples" / name)
    assert sum("no abstract" in r.error for r in records if isinstance(r, Failure)) == without
    assert (
        sum(len(str(r.state["contexts"])) > 50 for r in records if isinstance(r, Record)) == count - without
    )
    assert all(record.columns["title"] and record.columns["year"].isdecimal() for record in records)


def test_embase_and_zotero_agree_on_the_same_references(shared, questions):
    def abstracts(name):
        records = read_records(shared / "samples" / name, questions, question="Q?")
        return {r.columns["doi"]: r.state["contexts"] for r in records if isinstance(r, Record)}

    assert abstracts("embase.ris") == abstracts("zotero.ris")


def test_pubmed_xml_keeps_sections_and_marked_up_words(shared, questions):
    (record,) = read_records(shared / "samples/efetch_pubmed4.xml", questions, question="Q?")
    parts = record.state["contexts"]
    assert [part["section"] for part in parts] == ["OBJECTIVE", "DESIGN", "RESULTS", "CONCLUSIONS"]
    assert "(TERT) gene region" in parts[0]["text"]
    assert (record.id, record.columns["doi"]) == ("27797938", "10.1136/gutjnl-2016-312510")
