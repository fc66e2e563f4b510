"""PubMed's XML, as efetch and the baseline files give it, one reference at a time."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from medroute.errors import MedrouteError
from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.references import Reference
from medroute.records.rows import TOO_LONG

ENTITY = "its abstract uses an XML entity, and entities are never expanded; export it again from PubMed"


def read_pubmed_xml(file: BinaryIO, source: str) -> Iterator[Reference]:
    """Each article or book chapter. Where the XML breaks off, one failed reference says so."""
    from lxml import etree

    from medroute.articles.xml import SAFE_OPTIONS

    parser = etree.XMLPullParser(["end"], tag=["PubmedArticle", "PubmedBookArticle"], **SAFE_OPTIONS)
    count = pending = 0
    while True:
        data, fault = file.read(1 << 16), None
        pending += len(data)
        try:
            parser.feed(data) if data else parser.close()
        except etree.XMLSyntaxError as error:
            fault = error
        for _, element in parser.read_events():
            count, pending = count + 1, 0
            yield _reference(element)
            element.clear()
            if (previous := element.getprevious()) is not None and element.getparent() is not None:
                element.getparent().remove(previous)
        if pending > MAX_RECORD_BYTES:
            raise MedrouteError(f"{source}: reference {count + 1} is {TOO_LONG}, or this is not PubMed XML.")
        if fault or not data:
            break
    if fault:
        reason = f"cannot be read as XML from here on ({fault.msg}); export it again"
        if not count:
            raise MedrouteError(f"{source} {reason}.")
        yield Reference(fault.lineno or 0, problem=f"the file {reason}")
    elif not count:
        raise MedrouteError(
            f"{source} holds no PubmedArticle. Export references as PubMed XML, MEDLINE or RIS. To ask about "
            "a full article, name its file in a sheet with intervention, comparator, outcome and article."
        )


def _reference(element: Any) -> Reference:
    def first(*paths: str) -> str:
        return next(filter(None, (_text(element.find(path)) for path in paths)), "")

    parts = element.findall("*/Article/Abstract/AbstractText") or element.findall("*/Abstract/AbstractText")
    parts = parts or element.findall("*/OtherAbstract[1]/AbstractText")
    surname, given = (first(f".//AuthorList/Author[1]/{name}") for name in ("LastName", "ForeName"))
    return Reference(
        element.sourceline or 0,
        pmid=first("*/PMID"),
        doi=first("*/ArticleIdList/ArticleId[@IdType='doi']", "*/Article/ELocationID[@EIdType='doi']"),
        title=first(".//ArticleTitle", ".//BookTitle", ".//VernacularTitle"),
        first_author=", ".join(filter(None, [surname, given])) or first(".//CollectiveName"),
        year=first(".//PubDate/Year", ".//PubDate/MedlineDate")[:4],
        journal=first("*/Article/Journal/Title"),
        abstract=[(_heading(part), text) for part in parts if (text := _text(part))],
        problem=ENTITY if any(_has_entity(part) for part in parts) else "",
    )


def _heading(part: Any) -> str:
    """The journal's own label, unless only the NLM's category shows that this is the conclusion."""
    label, category = part.get("Label", ""), part.get("NlmCategory", "")
    return "CONCLUSIONS" if category == "CONCLUSIONS" and "RESULT" not in label.upper() else str(label)


def _has_entity(part: Any) -> bool:
    return any(not isinstance(node.tag, str) for node in part.iter())


def _text(element: Any) -> str:
    text = "" if element is None else "".join(element.itertext())
    return " ".join(filter(None, map(str.strip, text.splitlines())))
