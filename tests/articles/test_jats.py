import os
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medroute.articles import read
from medroute.articles.read import read_article
from medroute.articles.sections import sections
from medroute.errors import RecordError

TABLE = """<table-wrap id="t1"><label>Table 1</label><caption><p>Pain.</p></caption><table>
<tr><th/><th>Aspirin</th><th>Placebo</th></tr><tr><td>Score</td><td>2</td><td>3</td></tr></table>
<table-wrap-foot><fn><label>#</label><p>Means.</p></fn></table-wrap-foot></table-wrap>"""
TABLE_TEXT = "Table 1 Pain.\n\nAspirin Placebo\nScore 2 3\n\n\\# Means."


def article(results="<p>Pain fell.</p>", number=1, rest=""):
    return f"""<article><front><article-meta><article-id pub-id-type="pmc">{number}</article-id>
    <article-id pub-id-type="doi">10.1/t{number}</article-id>
    <title-group><article-title>A <italic>trial</italic></article-title></title-group>
    <abstract><sec><title>Results:</title><p>It worked.</p></sec></abstract></article-meta></front>
    <body><sec><title>Results</title>{results}</sec></body>
    <back><ref-list><ref>Cited work</ref></ref-list></back>{rest}
    <sub-article><body><p>Peer review</p></body></sub-article></article>"""


def parts(path):
    text = read_article(path)
    return {section.name: text[section.start : section.end] for section in sections(text)}


def test_title_abstract_and_body_without_references_or_reviews(save):
    expected = {"TITLE": "A trial", "ABSTRACT.RESULTS": "It worked.", "RESULTS": "Pain fell."}
    assert parts(save("a.nxml", article())) == expected


@pytest.mark.parametrize(
    "xml",
    [
        article(f"<p>Pain fell (Table 1) with aspirin.</p>{TABLE}"),
        article(f"<p>Pain fell (Table 1){TABLE} with aspirin.</p>"),
        article(
            '<p>Pain fell (<xref rid="t1">Table 1</xref>) with aspirin.</p>',
            rest=f"<floats-group>{TABLE}</floats-group>",
        ),
    ],
)
def test_a_table_follows_its_paragraph_a_row_a_line(save, xml):
    assert parts(save("a.xml", xml))["RESULTS"] == f"Pain fell (Table 1) with aspirin.\n\n{TABLE_TEXT}"


def test_a_table_that_nothing_cites_is_kept(save):
    xml = article(rest=f"<floats-group>{TABLE}</floats-group>")
    assert parts(save("a.xml", xml))["TABLES AND FIGURES"] == TABLE_TEXT


def test_powers_namespaces_and_named_characters(save):
    xml = article("<p>HbA<sub>1c</sub> 1&ndash;2, 10<sup>3</sup></p>")
    xml = '<!DOCTYPE article SYSTEM "absent.dtd">' + xml.replace("<article>", '<article xmlns="urn:jats">')
    assert parts(save("a.xml", xml))["RESULTS"] == "HbA1c 1–2, 10^3"


def test_a_set_of_several_articles_needs_one_named(save):
    second = article("<p>Pain rose.</p>", 2)
    path = save("set.xml", f"<pmc-articleset>{article()}{second}</pmc-articleset>")
    with pytest.raises(RecordError, match=r"holds 2 articles.*set\.xml#PMC1"):
        read_article(path)
    with pytest.raises(RecordError, match='no single article "PMC3"'):
        read_article(f"{path}#PMC3")
    alone = read_article(save("one.xml", f"<pmc-articleset>{second}</pmc-articleset>"))
    assert read_article(f"{path}#pmc2") == read_article(f"{path}#10.1/t2") == alone
    assert "Pain fell" not in alone


def test_an_external_entity_is_not_loaded(save):
    private = save("private.txt", "private words")
    xml = f'<!DOCTYPE article [<!ENTITY x SYSTEM "{private.as_uri()}">]>' + article("<p>&x;</p>")
    with pytest.raises(RecordError, match="entities are never loaded") as raised:
        read_article(save("a.xml", xml))
    assert "private words" not in str(raised.value)


NESTED = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", f'<!DOCTYPE article [<!ENTITY e0 "x">{NESTED}]>' + article("<p>&e9;</p>"), "entit"),
        ("a.xml", article("<sec>" * 300 + "</sec>" * 300), "cannot be read as XML"),
        ("a.xml", article()[:200], "cannot be read as XML"),
        ("a.xml", "<PubmedArticleSet/>", "no JATS <article>"),
        ("a.xml", "<article><front/></article>", "has no text"),
        ("a.txt", " \n", "has no text"),
        ("a.txt", "café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "trial".encode("utf-16-le"), "not UTF-8"),
        ("a.txt", "x" * (read.MAX_CHARACTERS + 1), "over 5,000,000 characters"),
        ("a.docx", "x", "use .txt"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_cannot_be_used_is_named_with_the_cause(save, name, content, message):
    with pytest.raises(RecordError, match=f"{name}.*{message}"):
        read_article(save(name, content))


def test_the_deepest_nesting_that_is_allowed_is_read(save):
    assert "Deep." in read_article(save("a.xml", article("<sec>" * 240 + "<p>Deep.</p>" + "</sec>" * 240)))


def test_missing_and_oversized_files(save, tmp_path):
    with pytest.raises(RecordError, match="was not found"):
        read_article(tmp_path / "absent.pdf")
    os.truncate(save("large.pdf", ""), read.MAX_FILE_BYTES + 1)
    with pytest.raises(RecordError, match="over the limit of 100 MB"):
        read_article(tmp_path / "large.pdf")


def test_a_file_is_parsed_once_until_it_changes(save):
    path = save("a.md", "\ufeff# Trial\r\n\r\nPain  fell. ")
    assert read_article(path) == "# Trial\n\nPain  fell. "
    assert read_article(path) is read_article(str(path))
    assert read_article(save("a.md", "Pain rose.")) == "Pain rose."


def test_a_real_export_keeps_every_paragraph_and_cell(shared):
    from lxml import etree

    path = shared / "samples" / "jats_pntd.0008301.nxml"
    text = "".join("".join(parts(path).values()).split()).replace("^", "")
    pieces = etree.parse(path).xpath("/article/body//*[self::p or self::td]/text()")
    assert len(pieces) > 100
    assert [piece for piece in pieces if "".join(piece.split()) not in text] == []


WORDS = st.text(
    st.characters(categories=["L", "N", "P", "S"], exclude_characters="#\\"), min_size=1, max_size=8
)
TAGS = st.sampled_from(["p", "sec", "italic", "list", "list-item", "boxed-text", "fig", "caption", "unknown"])
CONTENT = st.recursive(
    WORDS.map(lambda word: (f"<p>{escape(word)}</p>", [word])),
    lambda inner: st.tuples(TAGS, st.lists(inner, max_size=3)).map(
        lambda t: (f"<{t[0]}>{''.join(x for x, _ in t[1])}</{t[0]}>", [w for _, ws in t[1] for w in ws])
    ),
)


@given(CONTENT)
def test_any_nesting_keeps_each_word_once(tmp_path_factory, content):
    xml, words = content
    path = tmp_path_factory.mktemp("jats") / "a.xml"
    path.write_bytes(article(xml).encode())
    assert sorted(read_article(path).partition("\n## Results\n")[2].split()) == sorted(words)
