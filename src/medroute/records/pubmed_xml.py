"""PubMed's XML, as efetch and the baseline files give it, one reference at a time."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from medroute.articles.xml import SAFE_OPTIONS
from medroute.errors import MedrouteError
from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.references import Reference
from medroute.records.rows import TOO_LONG

_OPENING = re.compile(rb"<Pubmed(?:Book)?Article[\s>]")
_CLOSING = re.compile(rb"</Pubmed(?:Book)?Article\s*>")
_DECLARATION = re.compile(rb"<\?xml\s[^<>]*\?>")
_NAMESPACE = re.compile(rb"\sxmlns:\w+=\"[^\"<]*\"")


def read_pubmed_xml(file: BinaryIO, source: str) -> Iterator[Reference]:
    """Each article or book chapter, parsed alone.

    So damage costs one reference, exports joined end to end are read, and no DTD ever reaches the parser.
    """
    from lxml import etree

    parser = etree.XMLParser(**SAFE_OPTIONS)
    pieces = _pieces(file, source)
    prolog = next(pieces)
    start = b"%s<set%s>" % (b"".join(_DECLARATION.findall(prolog)[:1]), b"".join(_NAMESPACE.findall(prolog)))
    line, piece = 1 + prolog.count(b"\n"), b""
    for piece in pieces:
        end = _CLOSING.search(piece)
        try:
            yield _reference(
                etree.fromstring(start + piece[: end and end.end()] + b"</set>", parser)[0], line
            )
        except etree.XMLSyntaxError as error:
            pmid = re.search(rb"<PMID[^>]*>(\d+)<", piece)
            reason = f"is not valid XML ({re.split(r',? line ', error.msg)[0]})" if end else "breaks off"
            yield Reference(
                line, pmid[1].decode() if pmid else "", problem=f"this reference {reason}; export it again"
            )
        line += piece.count(b"\n")
    if not piece:
        raise MedrouteError(
            f"{source} holds no PubmedArticle. Export references as PubMed XML, MEDLINE or RIS. To ask about "
            "a full article, name its file in a sheet with intervention, comparator, outcome and article."
        )
    if _CLOSING.search(piece) and b"<PubmedArticleSet" in prolog and b"</PubmedArticleSet" not in piece:
        yield Reference(line, problem="the file ends early, so references may be missing; export it again")


def _pieces(file: BinaryIO, source: str) -> Iterator[bytes]:
    """What comes before the first reference, then each reference with what follows it."""
    held = b""
    first = True
    while block := file.read(1 << 20):
        if first and b"\0" in block[:8]:
            raise MedrouteError(f"{source} is not UTF-8 text (it may be UTF-16); save it as UTF-8.")
        held, start = held + block, 0
        for opening in _OPENING.finditer(held, 0 if first else 1):
            yield held[start : opening.start()]
            start, first = opening.start(), False
        held = held[start:]
        if len(held) > MAX_RECORD_BYTES:
            raise MedrouteError(f"{source} has a reference {TOO_LONG}, or is not PubMed XML.")
    yield held


def _reference(element: Any, line: int) -> Reference:
    def first(*paths: str) -> str:
        return next(filter(None, (_text(element.find(path)) for path in paths)), "")

    parts = element.findall("*/Article/Abstract/AbstractText") or element.findall("*/Abstract/AbstractText")
    parts = parts or element.findall("*/OtherAbstract[@Language='eng']/AbstractText")
    surname, given = (first(f".//AuthorList/Author[1]/{name}") for name in ("LastName", "ForeName"))
    return Reference(
        line,
        pmid=first("*/PMID"),
        doi=first("*/ArticleIdList/ArticleId[@IdType='doi']", "*/Article/ELocationID[@EIdType='doi']"),
        title=first(".//ArticleTitle", ".//BookTitle", ".//VernacularTitle"),
        first_author=", ".join(filter(None, [surname, given])) or first(".//CollectiveName"),
        year=first(".//PubDate/Year", ".//PubDate/MedlineDate")[:4],
        journal=first("*/Article/Journal/Title"),
        abstract=[(_heading(part), text) for part in parts if (text := _text(part))],
    )


def _heading(part: Any) -> str:
    """The journal's own label, unless only the NLM's category shows that this is the conclusion."""
    label, category = part.get("Label", ""), part.get("NlmCategory", "")
    return "CONCLUSIONS" if category == "CONCLUSIONS" and "RESULT" not in label.upper() else str(label)


def _text(element: Any) -> str:
    text = "" if element is None else "".join(element.itertext())
    return " ".join(filter(None, map(str.strip, text.splitlines())))
