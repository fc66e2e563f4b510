"""Parsing XML that came from anywhere."""

from html.entities import html5
from pathlib import Path
from typing import TYPE_CHECKING, Any

from medroute.errors import RecordError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

# For lxml's XMLParser and iterparse: no DTD or entity is loaded, and libxml2's own limits stay on.
SAFE_OPTIONS: dict[str, Any] = {
    "resolve_entities": False,
    "load_dtd": False,
    "no_network": True,
    "huge_tree": False,
    "remove_comments": True,
    "remove_pis": True,
}


def parse_xml(path: Path) -> "Element":
    """The file's root, with no namespaces on its elements and with named characters written out."""
    from lxml import etree

    try:
        root = etree.fromstring(path.read_bytes(), etree.XMLParser(**SAFE_OPTIONS))
    except etree.XMLSyntaxError as error:
        raise RecordError(f"{path.name} cannot be read as XML ({error.msg}); download it again") from None
    for element in root.iter("*"):
        if "}" in element.tag:
            element.tag = element.tag.rpartition("}")[2]
    for entity in root.iter(etree.Entity):
        name = str(entity.text)[1:]
        if name not in html5:
            raise RecordError(
                f"{path.name} uses the XML entity &{name[:40]} and entities are never loaded or expanded; "
                "use the file as PubMed Central serves it"
            )
        entity.tail = html5[name] + (entity.tail or "")
    etree.strip_elements(root, etree.Entity, with_tail=False)
    return root
