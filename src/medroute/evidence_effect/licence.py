"""Which articles a released model may learn from: CC BY, CC0 or public domain, by their own statement.

The statement must grant one of those, and nothing in it may restrict commercial use, derivatives or
relicensing. In doubt, an article is not open.
"""

import re
from typing import TYPE_CHECKING, TypedDict

if TYPE_CHECKING:
    from lxml.etree import _Element as Element


class Licence(TypedDict):
    """A record's `licence`."""

    open: bool
    name: str
    citation: str


_RESTRICTION = re.compile(
    r"\bby\W{0,2}(nc|nd|sa)\b|\bnc\b"
    r"|commerc|commeri|\bprofit|personal use|educational|academic research"  # "noncommerical" is in print
    r"|deriv\w* (are |is )?not|\bno\W?deriv|not (be )?(altered|changed|modified)"
    r"|verbatim|unmodified|unaltered|unchanged"
    r"|share\W?alike|identical terms|same licen[sc]e"
    r"|all rights reserved|supplemental terms|licenseagreement"  # terms that we cannot see
)
_HARMLESS = re.compile(
    r"even (for )?commercial\w*|(?<=upon this work, )for commercial use|including commercial\w*"
    r"|copyrighted by other commercial organizations"  # of third parties' photographs
)
_CC_BY = re.compile(r"creative ?commons\.org/licenses/by/|creative commons (by )?attribution|\bcc[- ]?by\b")
_CC0 = re.compile(r"\bcc0\b|publicdomain/zero")
_PUBLIC_DOMAIN = re.compile(r"(lies|is) in the public domain|public domain declaration|publicdomain/mark")
_VERSION = re.compile(r"licenses/by/(\d\.\d)|attribution (?:licen[sc]e )?(\d\.\d)")


def open_licence(statement: str) -> str | None:
    """The open licence that a statement (its words and links) grants, or None."""
    text = " ".join(statement.lower().split())
    if _RESTRICTION.search(_HARMLESS.sub("", text)):
        return None
    if _CC_BY.search(text):
        version = _VERSION.search(text)
        return f"CC BY {version[1] or version[2]}" if version else "CC BY"
    if re.search(r"\bdata\b", text):  # a waiver that may cover the data alone
        return None
    if _CC0.search(text):
        return "CC0"
    return "public domain" if _PUBLIC_DOMAIN.search(text) else None


def statement_of(article: "Element") -> str:
    """The words and links of a JATS article's own licence statement, not those of its tables or figures."""
    parts: list[str] = []
    for name in ("permissions", "license", "copyright-statement"):
        for element in article.iterfind(f"front/article-meta/{name}"):
            parts += map(str, element.itertext())
            parts += [str(value) for child in element.iter("*") for value in child.attrib.values()]
    return " ".join(" ".join(parts).split())


def licence_of(article: "Element") -> Licence:
    """A JATS article's licence and citation."""
    name = open_licence(statement_of(article))
    return {"open": name is not None, "name": name or "not open", "citation": _citation(article)}


def _citation(article: "Element") -> str:
    def text(path: str) -> str:
        element = article.find(f"front/{path}")
        return "" if element is None else " ".join("".join(map(str, element.itertext())).split())

    authors = article.findall("front/article-meta//contrib")
    first = text("article-meta//contrib//surname") or text("article-meta//contrib//collab")
    doi = text("article-meta/article-id[@pub-id-type='doi']")
    parts = [
        f"{first} et al" if first and len(authors) > 1 else first,
        text("article-meta/title-group/article-title").rstrip("."),
        f"{text('journal-meta//journal-title')} {text('article-meta/pub-date/year')}".strip(),
        doi and f"doi:{doi}",
    ]
    return ". ".join(filter(None, parts))
