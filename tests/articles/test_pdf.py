import sys
import textwrap
import zlib

import pytest
from article_formats import convert, sample, survivors
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from medroute.articles.pdf_lines import MAX_PAGES
from medroute.articles.read import read_article
from medroute.articles.sections import sections
from medroute.errors import RecordError

LEFT = "The patients who were given aspirin had less pain on the first day than those who were not. " * 3
RIGHT = "Nobody in either group left the trial, and all of them came back for the last of the visits. " * 3


def draw(path, *pages, **options):
    """Each page is a list of (x, y, text), drawn in that order, or a function of the canvas."""
    canvas = Canvas(str(path), **options)
    for page in pages:
        canvas.setFont("Helvetica", 10)
        for item in page:
            item(canvas) if callable(item) else canvas.drawString(*item)
        canvas.showPage()
    canvas.save()
    return path


def column(x, lines, top=700):
    return [(x, top - 12 * row, line) for row, line in enumerate(lines)]


def words(path):
    return " ".join(read_article(path).split())


@pytest.mark.parametrize("order", ["by column", "right first", "across"])
def test_two_columns_are_read_in_order_however_they_are_drawn(tmp_path, order):
    title = (
        50,
        750,
        "A trial of aspirin against placebo for tension headache in adults who treat themselves",
    )
    left, right = column(50, textwrap.wrap(LEFT, 48)), column(310, textwrap.wrap(RIGHT, 48))
    drawn = {"by column": left + right, "right first": right + left}.get(order)
    drawn = drawn or sorted(left + right, key=lambda item: -item[1])
    assert words(draw(tmp_path / "a.pdf", [title, *drawn])) == f"{title[2]} {LEFT}{RIGHT}".strip()


def test_running_lines_and_watermarks_do_not_break_a_sentence(tmp_path):
    def watermark(canvas):
        canvas.rotate(90)
        canvas.drawString(300, -20, "Downloaded today")

    def page(number, text):
        return [
            (50, 800, f"Trials 2020, page {number} of 2"),
            (50, 700, text),
            (300, 30, str(number)),
            watermark,
        ]

    first, second = "In week 1 the pain was significantly", "lower with aspirin than with placebo."
    assert read_article(draw(tmp_path / "a.pdf", page(1, first), page(2, second))) == f"{first} {second}\n"


def test_findings_that_differ_only_in_their_numbers_are_not_a_running_line(tmp_path):
    lines = ["Pain was lower in week 1 (p = 0.04).", "Pain was lower in week 2 (p = 0.30)."]
    assert words(draw(tmp_path / "a.pdf", *(column(50, [line]) for line in lines))) == " ".join(lines)


def test_broken_words_are_joined_and_compounds_are_not(tmp_path):
    lines = [
        "In this placebo-controlled trial, pain was signifi-",
        "cantly lower than in the earlier, smaller placebo-",
        "controlled trial, as were the serum levels of IL-",
        "6 in all of the patients.",
    ]
    text = words(draw(tmp_path / "a.pdf", column(50, lines)))
    assert "was significantly lower" in text and "smaller placebo-controlled" in text and "IL-6" in text


def test_headings_tables_and_references_in_one_font(tmp_path):
    text = column(50, ["Results", *textwrap.wrap(LEFT, 90)])
    rows = [("Outcome", "Aspirin", "Placebo"), ("Pain", "2.1", "3.4"), ("Nausea", "4", "5")]
    table = [(50 + 200 * c, 620 - 12 * r, cell) for r, row in enumerate(rows) for c, cell in enumerate(row)]
    cited = column(50, ["References", "1. Smith J. Aspirin. Lancet 2001."], 560)
    article = read_article(draw(tmp_path / "a.pdf", text + table + cited))
    results, references = sections(article)
    assert article[results.start : results.end] == f"{LEFT.strip()}\n\n" + "\n".join(map(" ".join, rows))
    assert (results.kind, references.kind) == ("results", "references")


def test_a_manuscripts_line_numbers_are_dropped(tmp_path):
    lines = textwrap.wrap(LEFT + RIGHT, 40)
    numbers = column(20, map(str, range(1, len(lines) + 1)))
    drawn = [item for pair in zip(numbers, column(50, lines), strict=True) for item in pair]
    assert words(draw(tmp_path / "a.pdf", drawn)) == (LEFT + RIGHT).strip()


@pytest.mark.parametrize("stamp", [[], [(50, 20, "Supplied by the library")]])
def test_a_scan_is_refused(tmp_path, stamp):
    def picture(canvas):
        canvas.drawInlineImage(Image.new("L", (8, 8)), 0, 0, 595, 842)

    with pytest.raises(RecordError, match=r"no text layer.*OCR"):
        read_article(draw(tmp_path / "a.pdf", [picture, *stamp]))


def test_locked_damaged_and_overlong_files(tmp_path, save):
    with pytest.raises(RecordError, match="needs a password"):
        read_article(draw(tmp_path / "a.pdf", column(50, ["Text"]), encrypt="secret"))
    with pytest.raises(RecordError, match="damaged or is not a PDF"):
        read_article(save("b.pdf", "<html>Please sign in</html>"))
    with pytest.raises(RecordError, match=f"over {MAX_PAGES} pages"):
        read_article(draw(tmp_path / "c.pdf", *[[]] * (MAX_PAGES + 1)))


def test_a_small_file_that_unpacks_to_gigabytes_is_refused(save):
    packer = zlib.compressobj()
    first, more = (packer.compress(b" " * (16 << 20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    stream = first + more * 127
    pdf = (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode/Length %d>>stream\n%b\nendstream endobj\ntrailer<</Root 1 0 R>>"
    ) % (len(stream), stream)
    with pytest.raises(RecordError, match="unpacks past the limit" if sys.platform == "linux" else "a.pdf"):
        read_article(save("a.pdf", pdf))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 16), st.integers(0, 60)), min_size=1, max_size=30, unique=True))
def test_words_anywhere_on_a_page_are_each_read_once(tmp_path_factory, places):
    items = [(30 * x, 12 * y, f"w{number}x") for number, (x, y) in enumerate(places)]
    text = words(draw(tmp_path_factory.mktemp("pdf") / "a.pdf", items))
    assert [text.count(word) for _, _, word in items] == [1] * len(items)


def test_marked_evidence_survives_each_format(evidence, unpack, tmp_path):
    xml = unpack("data/evidence-inference") / "annotations" / "xml_files"
    texts, kept = {}, []
    for record in sample(evidence["validation"], 25):
        pmcid = record["group"]["pmcid"]
        if pmcid not in texts:
            texts[pmcid] = convert(record["state"]["article"], xml / f"PMC{pmcid}.nxml", tmp_path)
        kept += [found for text in texts[pmcid].values() for found in survivors(record, text)]
    assert len(kept) > 125 and all(kept)
    for formats in texts.values():
        assert "ﬁ" not in formats["two-column PDF"] and "Journal of Trials" not in formats["two-column PDF"]
        assert sections(formats["two-column PDF"])[-1].kind == "references"
