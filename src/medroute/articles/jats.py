"""A JATS article, as PubMed Central serves it, as Markdown: title, abstract, body and tables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

FLOATS = {"table-wrap", "fig", "boxed-text", "table-wrap-group", "fig-group", "table", "array"}
CONTAINERS = FLOATS | {"alternatives", "table-wrap-foot", "list", "supplementary-material"}
SKIPPED = {
    "ref-list",
    "object-id",
    "alt-text",
    "long-desc",
    "permissions",
    "tex-math",
    "annotation",
    "sec-meta",
}
SPACED = {"p", "break", "label", "title", "caption", "term", "def", "fn", "td", "th", "disp-formula"}
TEASERS = {"graphical", "toc", "teaser", "short", "web-summary", "precis"}
DEEPEST = 6  # Markdown's last heading level


def identifiers(article: "Element") -> list[str]:
    """The article's PMCID, PMID and DOI, those that it has, in that order."""
    ids = {i.get("pub-id-type"): _text(i) for i in article.iterfind("front/article-meta/article-id")}
    pmcid = (ids.get("pmcid") or ids.get("pmc") or "").removeprefix("PMC")
    return [name for name in (pmcid and f"PMC{pmcid}", ids.get("pmid"), ids.get("doi")) if name]


def to_markdown(article: "Element") -> str:
    """Empty if there is neither abstract nor body. References and peer reviews are left out."""
    floats = [f for group in article if group.tag in ("floats-group", "floats-wrap") for f in group]
    writer = _Writer(floats)
    blocks = []
    abstracts = article.findall("front/article-meta/abstract")
    for abstract in [a for a in abstracts if a.get("abstract-type") not in TEASERS] or abstracts:
        if parts := list(writer.children(abstract, 3)):
            blocks += ["## Abstract", *parts]
    for body in article.iterfind("body"):
        if (parts := list(writer.children(body, 2))) and not parts[0].startswith("## "):
            blocks.append("## Introduction" if body.find("sec") is not None else "## Text")
        blocks += parts
    for appendix in article.iterfind("back/app-group/app"):
        blocks += writer.blocks(appendix, 2)
    if uncited := list(writer.floats(list(writer.waiting))):
        blocks += ["## Tables and figures", *uncited]
    title = _text(article.find("front/article-meta/title-group/article-title"))
    return "\n\n".join([f"# {title}", *blocks] if title else blocks) + "\n" if blocks else ""


class _Writer:
    """Writes blocks. A table or figure kept apart in the file follows the paragraph that first cites it."""

    def __init__(self, floats: list["Element"]) -> None:
        self.waiting = {element.get("id") or str(index): element for index, element in enumerate(floats)}

    def children(self, element: "Element", level: int) -> Iterator[str]:
        for child in element:
            if child.tag not in ("title", "label"):
                yield from self.blocks(child, level)

    def blocks(self, element: "Element", level: int) -> Iterator[str]:
        if element.tag in SKIPPED:
            return
        if element.tag in ("sec", "app"):
            title = _text(element.find("title")).rstrip(".:")
            if title and (title.lower() != "abstract"):
                yield f"{'#' * min(level, DEEPEST)} {title}"
                level += 1
            yield from self.children(element, level)
        elif element.tag in ("table", "array"):
            rows = (" ".join(filter(None, map(_text, row))) for row in element.iter("tr"))
            yield from _block(*rows)
        elif element.tag in CONTAINERS:
            caption = [child for child in element if child.tag in ("label", "title", "caption")]
            yield from _block(" ".join(filter(None, map(_text, caption))))
            for child in element:
                if child not in caption:
                    yield from self.blocks(child, DEEPEST)
        else:
            yield from self.paragraph(element)

    def paragraph(self, element: "Element") -> Iterator[str]:
        """Its own words first, since a table inside it may sit in the middle of a sentence."""
        inside: list[Element] = []
        yield from _block(_text(element, inside))
        for inner in inside:
            yield from self.blocks(inner, DEEPEST)
        if next(element.iterancestors("body"), None) is not None:
            yield from self.floats(
                [rid for xref in element.iter("xref") for rid in xref.get("rid", "").split()]
            )

    def floats(self, ids: list[str]) -> Iterator[str]:
        for name in ids:
            if name in self.waiting:
                yield from self.blocks(self.waiting.pop(name), DEEPEST)


def _block(*lines: str) -> Iterator[str]:
    """One block, unless it is empty. A footnote's "#" must not read as a heading."""
    if text := "\n".join(f"\\{line}" if line.startswith("#") else line for line in lines if line):
        yield text


def _text(element: "Element | None", floats: "list[Element] | None" = None) -> str:
    """An element's text on one line. Given a list, tables and figures go there instead."""
    return "" if element is None else " ".join("".join(_pieces(element, floats)).split())


def _pieces(element: "Element", floats: "list[Element] | None") -> Iterator[str]:
    before = element.text or ""
    yield before
    for child in element:
        if floats is not None and child.tag in FLOATS:
            floats.append(child)
            yield " "
        elif child.tag not in SKIPPED:
            space = " " if child.tag in SPACED else ""
            power = (
                child.tag == "sup" and before[-1:].isdigit() and (child.text or "").lstrip("−–-").isdigit()
            )
            yield "^" if power else space  # or 10³ would read 103
            yield from _pieces(child, floats)
            yield space
        before = child.tail or ""
        yield before
