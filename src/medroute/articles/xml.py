"""Parsing XML that came from anywhere."""

from pathlib import Path
from typing import TYPE_CHECKING

from medroute.errors import RecordError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element


def parse_xml(path: Path) -> "Element":
    """The file's root. No DTD or external entity is loaded, and libxml2's depth and size limits stay on."""
    from lxml import etree

    parser = etree.XMLParser(
        resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True, remove_pis=True
    )
    try:
        return etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise RecordError(f"{path.name} cannot be read as XML ({error.msg}); download it again") from None
