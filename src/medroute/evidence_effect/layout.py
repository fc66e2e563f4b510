"""An article as Fiorillo's reader expects it: a front that is always read, and passages to choose from."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from medroute.articles.sections import LONGEST_ABSTRACT, Section, is_evidence_inference, sections, trim

LONGEST = 2000  # characters in a passage cut from an ordinary article
_RESULTS = re.compile(
    "RESULT|FINDING|OUTCOME|EFFICAC|SAFETY|ADVERSE|TABLE|RESPONSE|END ?POINT", re.IGNORECASE
)
_BODY = re.compile(r"^BODY\.", re.MULTILINE)
_HEADING = re.compile(r"^BODY[^\n]*:[ \t]*\r?$", re.MULTILINE)
_GAP = re.compile(r"\r?\n\r?\n")
_BREAKS = [re.compile(end) for end in (r"\n[ \t\r]*\n", r"[.!?]\s+(?=[A-Z])", r"\n", r"\s")]  # best first


class Passage(NamedTuple):
    """`text` is what the reader is given for `article[start:end]`."""

    text: str
    start: int
    end: int
    results: bool = False
    heading: int = 0  # characters put before a rewritten part of the front


class Layout(NamedTuple):
    front: list[Passage]
    passages: list[Passage]
    whole: bool  # the article may be read as it stands if it fits: it is ordinary and has no reference list


def lay_out(article: str) -> Layout:
    """Evidence Inference's text is split as published. Any other is first rewritten in that form."""
    if is_evidence_inference(article):
        return _published(article)
    parts = sections(article)
    front: list[Passage] = []
    passages: list[Passage] = []
    for part in parts:
        if part.kind in ("title", "abstract") and not passages and part.end - part.start <= LONGEST_ABSTRACT:
            heading = "TITLE: " if part.kind == "title" else f"{part.name}:\n"
            text = heading + _unwrapped(article, part.start, part.end)
            front.append(Passage(text, part.start, part.end, heading=len(heading)))
        elif part.kind != "references":
            passages += _passages(article, part)
    return Layout(front, passages, all(part.kind != "references" for part in parts))


def _published(article: str) -> Layout:
    body = _BODY.search(article)
    start = body.start() if body else len(article)
    front = article[:start].rstrip()
    headings = list(_HEADING.finditer(article))
    starts = [heading.start() for heading in headings]
    passages = []
    for end, following in [*(gap.span() for gap in _GAP.finditer(article, start)), (len(article), 0)]:
        start, end = trim(article, start, end)
        if start < end:
            above = bisect_right(starts, start)
            results = above > 0 and _RESULTS.search(headings[above - 1][0]) is not None
            passages.append(Passage(article[start:end].replace("\r\n", "\n"), start, end, results))
        start = following
    return Layout([Passage(front.replace("\r\n", "\n"), 0, len(front))], passages, False)


def _passages(article: str, section: Section) -> Iterator[Passage]:
    """A section in pieces, each under the section's heading, since its neighbours may not be kept."""
    heading = "BODY:" if section.name == "BODY" else f"BODY.{section.name}:"
    results = _RESULTS.search(heading) is not None
    start = section.start
    while start < section.end:
        stop = section.end if section.end - start <= LONGEST else _break(article, start)
        start, end = trim(article, start, stop)
        if start < end:
            yield Passage(f"{heading}\n{_unwrapped(article, start, end)}", start, end, results)
        start = stop


def _break(article: str, start: int) -> int:
    for pattern in _BREAKS:
        if ends := [
            match.end() for match in pattern.finditer(article, start + LONGEST // 4, start + LONGEST)
        ]:
            return ends[-1]
    return start + LONGEST


def _unwrapped(article: str, start: int, end: int) -> str:
    return " ".join(article[start:end].split())
