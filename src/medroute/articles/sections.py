"""Where an article's sections lie in the user's own string, and what kind each is."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from medroute.articles.headings import Heading, Role, headings, is_abstract_part

Kind = Literal["title", "abstract", "results", "methods", "discussion", "other", "references"]


class Section(NamedTuple):
    """`article[start:end]` is the section's text, without its heading and outer white space."""

    name: str  # the headings above it, outermost first: "ABSTRACT.RESULTS", "RESULTS.SAFETY"
    start: int
    end: int
    kind: Kind


LONGEST_TITLE = 400  # characters, as are the next two
LONGEST_ABSTRACT = 6000
LONGEST_ABSTRACT_PART = 2500

_DATA_SET_BODY = re.compile(r"\nBODY(?::[ \t\r]*$|\.[^\n]*:)", re.MULTILINE)
_DATA_SET_FRONT = re.compile(r"\ufeff?TITLE: (?:\r?\n|(?s:.{1,600}?)\n  ABSTRACT)")
_DATA_SET_HEADING = re.compile(
    r"^(?:\ufeff?TITLE:|(?:[ \t]*|[\d.]{1,9})(?:ABSTRACT|BODY)(?::|\.[^\n]*:[^\n]*))", re.MULTILINE
)
_DATA_SET_PREFIX = re.compile(r"^[\d.]*BODY\.|^[\d.]+ABSTRACT\.")  # a numbered "abstract" is the body
_BLANK_LINE = re.compile(r"\n[ \t\r]*\n")
_TITLE_MARK = re.compile(r"[\ufeff\s]*(?:#+[ \t\xa0]+|title:\s*)?", re.IGNORECASE)
# The data set keeps only the first letter of a heading in small capitals.
_KINDS: dict[Kind, re.Pattern[str]] = {
    "references": re.compile(r"^\W*(REFERENCES?|BIBLIOGRAPHY|LITERATURE CITED)\W*$"),
    "results": re.compile(r"RESULT|FINDING|^R$"),
    "methods": re.compile(r"METHOD|MATERIALS? AND|DESIGN|STATISTIC|EXPERIMENTAL|PROCEDURE|^M$"),
    "discussion": re.compile(r"DISCUSSION|CONCLUSION|COMMENT|LIMITATION|^[DC]$"),
}
Span = tuple[str, int, int]  # a section's name, start and end, not yet stripped


def is_evidence_inference(article: str) -> bool:
    """Whether the text is in Evidence Inference's format, with its `TITLE:` and `BODY.RESULTS:` lines."""
    return bool(_DATA_SET_FRONT.match(article) or _DATA_SET_BODY.search("\n" + article))


def sections(article: str) -> list[Section]:
    """The article's non-empty sections, in order. Text under no heading is named BODY."""
    found = []
    for name, start, end in _data_set(article) if is_evidence_inference(article) else _ordinary(article):
        start, end = trim(article, start, end)
        if start < end:
            found.append(Section(name, start, end, _kind(name)))
    return found


def trim(text: str, start: int, end: int) -> tuple[int, int]:
    """A span without its outer white space."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def _kind(name: str) -> Kind:
    parts = name.split(".")
    if parts[0] in ("TITLE", "ABSTRACT"):
        return "title" if parts[0] == "TITLE" else "abstract"
    if parts[-1] == "REFERENCES":
        return "references"
    return next((kind for part in parts for kind, names in _KINDS.items() if names.search(part)), "other")


def _data_set(article: str) -> Iterator[Span]:
    name, start = "BODY", 0
    for heading in [*_DATA_SET_HEADING.finditer(article), None]:
        end = heading.start() if heading else len(article)
        if name == "TITLE" and (gap := _BLANK_LINE.search(article, *trim(article, start, end))):
            yield name, start, gap.start()
            name, start = "ABSTRACT", gap.end()  # an abstract with no heading of its own
        yield name, start, end
        if heading:
            name, start = _DATA_SET_PREFIX.sub("", heading[0].strip("\ufeff \t\r:")) or "BODY", heading.end()


def _ordinary(article: str) -> Iterator[Span]:
    found = headings(article)
    start = 0
    if title := _title(article, found):
        yield "TITLE", *title
        start = next((h.end for h in found[:1] if h.start <= title[0] < h.end), title[1])
        found = [heading for heading in found if heading.start >= start]
    ends = [heading.start for heading in found] + [len(article)]
    abstract = _abstract(found, ends[1:])
    unlabelled = not abstract and found and found[0].role is Role.INTRODUCTION
    yield "ABSTRACT" if unlabelled and ends[0] - start <= LONGEST_ABSTRACT else "BODY", start, ends[0]
    path: list[Heading] = []
    for index, heading in enumerate(found):
        if index in abstract:
            path = []
            names = ["ABSTRACT"] if heading.role is Role.ABSTRACT else ["ABSTRACT", heading.name]
        else:
            path = [*(above for above in path if _holds(above, heading)), heading]
            names = ["REFERENCES"] if heading.role is Role.REFERENCES else [h.name for h in path]
        yield ".".join(names).upper() or "BODY", heading.end, ends[index + 1]


def _holds(above: Heading, heading: Heading) -> bool:
    return above.level < heading.level and above.role is not Role.REFERENCES


def _title(article: str, found: list[Heading]) -> tuple[int, int] | None:
    """The first paragraph or line of an article with familiar headings, if it is short and none of them."""
    mark = _TITLE_MARK.match(article)
    familiar = next((heading for heading in found if is_abstract_part(heading.name)), None)
    if not mark or not familiar or familiar.start <= mark.end():
        return None
    start = mark.end()
    limit = next(heading.start for heading in found if heading.start > start)
    ends = [article.find("\n", start, limit)]
    if found[0].start > start:  # it is no heading itself, so it may run over several lines
        gap = _BLANK_LINE.search(article, start, limit)
        ends.insert(0, gap.start() if gap else limit)
    return next(((start, end) for end in ends if start < end <= start + LONGEST_TITLE), None)


def _abstract(found: list[Heading], ends: list[int]) -> range:
    """Which headings are the abstract's."""
    first = next((i for i, heading in enumerate(found) if is_abstract_part(heading.name)), None)
    if first is None:
        return range(0)
    head = found[first]
    labelled = head.role is Role.ABSTRACT
    own = first + labelled  # past the heading and the parts that are plainly under it
    while labelled and own < len(found) and found[own].start - head.start <= LONGEST_ABSTRACT:
        if found[own].role is Role.REFERENCES or not (found[own].run_in or _under(head, found[own])):
            break
        own += 1
    # Other parts are known by the body's starting over after their results.
    last = _end_of_parts(found, ends, own)
    reported = any(heading.role is Role.RESULTS for heading in found[own:last])
    again = any(heading.role is Role.RESULTS for heading in found[last:])
    empty = labelled and own == first + 1 and ends[first] - head.end < 100
    if reported and again and not any(heading.role is Role.RESULTS for heading in found[first:own]):
        return range(first, last)
    return range(first, last if empty else own)


def _under(above: Heading, heading: Heading) -> bool:
    return above.marked and heading.marked and above.level < heading.level


def _end_of_parts(found: list[Heading], ends: list[int], first: int) -> int:
    """An abstract's parts are named like the body's. They are short, in order and all set in one way."""
    reached = -1
    for index in range(first, len(found)):
        heading = found[index]
        if heading.role is not None:
            if not reached < heading.role <= Role.DISCUSSION or (found[first].run_in and not heading.run_in):
                return index
            reached = heading.role
        elif reached >= Role.RESULTS and not is_abstract_part(heading.name):
            return index
        if ends[index] - heading.end > LONGEST_ABSTRACT_PART:
            # A conclusion can run on into an introduction that has no heading.
            return index + (heading.role is Role.DISCUSSION)
    return len(found)
