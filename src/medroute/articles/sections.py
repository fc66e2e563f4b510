"""Where an article's sections lie in the user's own string, and what kind each is."""

import re
from typing import Literal, NamedTuple

Kind = Literal["title", "abstract", "results", "methods", "discussion", "other", "references"]


class Section(NamedTuple):
    """`article[start:end]` is the section's text, without its heading and outer white space."""

    name: str  # the headings above it, outermost first: "ABSTRACT.RESULTS", "RESULTS.SAFETY"
    start: int
    end: int
    kind: Kind


_HEADING = re.compile(r"^(?:TITLE:|[ \t]*(?:ABSTRACT|BODY)(?::|\.[^\n]*:[^\n]*))", re.MULTILINE)
_KINDS: dict[Kind, re.Pattern[str]] = {
    "references": re.compile(r"^\W*(REFERENCES?|BIBLIOGRAPHY|LITERATURE CITED)\W*$"),
    "results": re.compile(r"RESULT|FINDING"),
    "methods": re.compile(r"METHOD|MATERIALS? AND|DESIGN|STATISTIC|EXPERIMENTAL|PROCEDURE"),
    "discussion": re.compile(r"DISCUSSION|CONCLUSION|COMMENT|LIMITATION"),
}


def sections(article: str) -> list[Section]:
    """The article's non-empty sections, in order."""
    headings = list(_HEADING.finditer(article))
    spans = [("", 0, headings[0].start() if headings else len(article))]
    ends = [heading.start() for heading in headings[1:]] + [len(article)]
    spans += [(h[0].strip().rstrip(":"), h.end(), end) for h, end in zip(headings, ends, strict=False)]
    found = []
    for heading, start, end in spans:
        text = article[start:end]
        if text.strip():
            start += len(text) - len(text.lstrip())
            name = heading.removeprefix("BODY.") or "BODY"
            found.append(Section(name, start, start + len(text.strip()), _kind(heading)))
    return found


def _kind(heading: str) -> Kind:
    if heading == "TITLE":
        return "title"
    if heading.startswith("ABSTRACT"):
        return "abstract"
    for part in heading.split("."):
        for kind, pattern in _KINDS.items():
            if pattern.search(part):
                return kind
    return "other"
