"""An Evidence Inference article as people have theirs: plain text with headings, or a two-column PDF."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from medroute.articles.sections import sections

Block = tuple[str, str]  # its style (title, heading, subheading or text) and its text
_SYLLABLE = re.compile(r"(?<=[a-z]{2}[aeiou])(?=[bcdfglmnprstv][aeiou][a-z]{2})")


def blocks(article: str, references: Sequence[str] = ()) -> Iterator[Block]:
    """The article with ordinary headings in place of the data set's, and then a reference list."""
    above: list[str] = []
    for section in sections(article):
        if section.kind != "title":
            path = [name for name in re.split(r"\.(?=[A-Z\d])(?<!\d\.)", section.name) if name != "BODY"]
            path = [{"R": "RESULTS", "M": "METHODS", "D": "DISCUSSION"}.get(name, name) for name in path]
            path = path or (["INTRODUCTION"] if above[:1] == ["ABSTRACT"] else [])
            for depth, name in enumerate(path):
                if path[: depth + 1] != above[: depth + 1]:
                    yield "subheading" if depth else "heading", name.capitalize()
            above = path
        text = article[section.start : section.end]
        for paragraph in re.split(r"\n\s*\n|(?<=\.)(?:  +|\n)(?=[A-Z])", text):
            if paragraph.strip():
                yield "title" if section.kind == "title" else "text", " ".join(paragraph.split())
    if references:
        yield "heading", "References"
        yield from (("text", f"{number}. {text}") for number, text in enumerate(references, 1))


def plain_text(parts: Sequence[Block], width: int | None = None) -> str:
    """Paragraphs between blank lines, hard-wrapped at `width` if one is given."""
    texts = [text for _, text in parts]
    return "\n\n".join(textwrap.fill(t, width, break_on_hyphens=False) if width else t for t in texts) + "\n"


def write_pdf(parts: Sequence[Block], path: Path) -> None:
    """Two justified columns under a wide title, with hyphenation, ligatures, a header and page numbers."""
    from reportlab.lib.styles import ParagraphStyle
    from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph

    _register_fonts()
    styles = {
        "heading": ParagraphStyle("h", fontName="bold", fontSize=11, leading=13, spaceBefore=8),
        "subheading": ParagraphStyle("s", fontName="bold", fontSize=8.5, leading=10.5, spaceBefore=4),
        "text": ParagraphStyle(
            "t", fontName="serif", fontSize=8.5, leading=10.5, alignment=4, firstLineIndent=10
        ),
    }
    title = escape(" ".join(text for style, text in parts if style == "title"))

    def decorate(canvas: Any, document: Any) -> None:
        canvas.setFont("serif", 7)
        canvas.drawString(46, 810, f"Journal of Trials 2020, 12:{document.page + 100}")
        canvas.drawCentredString(297, 25, str(document.page))
        if document.page == 1:
            banner = Paragraph(title, ParagraphStyle("b", fontName="bold", fontSize=13, leading=15))
            banner.drawOn(canvas, 46, 795 - banner.wrap(505, 90)[1])

    def columns(height: int) -> list[Any]:
        return [Frame(40, 40, 255, height), Frame(300, 40, 255, height)]

    pages = [
        PageTemplate("first", columns(670), onPage=decorate, autoNextPageTemplate="later"),
        PageTemplate("later", columns(760), onPage=decorate),
    ]
    story = [
        Paragraph(escape(_SYLLABLE.sub("\xad", text).replace("fi", "ﬁ").replace("fl", "ﬂ")), styles[style])
        for style, text in parts
        if style != "title"
    ]
    BaseDocTemplate(str(path), pageTemplates=pages).build(story)


@cache
def _register_fonts() -> None:
    """matplotlib ships fonts that have the ligatures and the symbols of medical text."""
    import matplotlib
    from reportlab.pdfbase import pdfmetrics, ttfonts

    folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
    pdfmetrics.registerFont(ttfonts.TTFont("serif", folder / "DejaVuSerif.ttf"))
    pdfmetrics.registerFont(ttfonts.TTFont("bold", folder / "DejaVuSerif-Bold.ttf"))
