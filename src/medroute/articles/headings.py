"""Finds the headings of an ordinary article: plain or Markdown, numbered or not, hard-wrapped or not.

A heading is left out of the text that can be quoted, so a line counts as one only on good signs.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple


class Role(IntEnum):
    """The parts that most trial reports have, in their usual order."""

    ABSTRACT = 0
    INTRODUCTION = 1
    METHODS = 2
    RESULTS = 3
    DISCUSSION = 4
    BACK = 5
    REFERENCES = 6


LEAF = 9  # the level of a heading that nothing marks as a main one


class Heading(NamedTuple):
    """`article[start:end]` is the heading with its marks. `level` is 1 for the outermost."""

    start: int
    end: int
    name: str
    role: Role | None
    level: int
    marked: bool = False  # by Markdown
    run_in: bool = False  # its text follows on the same line: "Results: Pain fell."


_WHO = r"(materials?|patients?|subjects?|participants|(research |study |experimental )?design)"
_ROLES = {
    Role.ABSTRACT: r"(structured )?abstract|summary|a b s t r a c t|s u m m a r y",
    Role.INTRODUCTION: r"(introduction|background)(( and |/)\w+)?",
    Role.METHODS: rf"({_WHO}(,? and |, |/)){{0,2}}(methods?|methodology)(( and |/){_WHO})?"
    r"|experimental (procedures|section)",
    Role.RESULTS: r"((methods?|methodology|measurements)( and |/))?((main|principal|study|key) )?"
    r"(results?|findings)( and (discussion|analysis|limitations))?",
    Role.DISCUSSION: r"(general )?discussion( and conclusions?)?|(summary and )?conclusions?(( and |/)\w+)?"
    r"|comment|interpretation|concluding remarks",
    Role.BACK: r"acknowledge?ments?|(competing|conflicts? of|declaration of) interests?|appendix( \w)?"
    r"|authors?['’]?s? contributions?|(supplementary|supporting) (materials?|information|data)"
    r"|tables( and figures)?|figure legends",
    Role.REFERENCES: r"references( cited| and notes)?|reference list|bibliography|(literature|works) cited",
}
_ROLE = re.compile("|".join(f"(?P<{role.name}>{names})" for role, names in _ROLES.items()))
_ABSTRACT_PART = re.compile(
    r"((study|primary|main) )?(objectives?|aims?|purposes?|design|outcomes?( measures?)?)|context|settings?"
    r"|participants|patients|subjects|interventions?|measurements|limitations?|funding|key ?words"
    r"|(clinical )?trial registration( number)?|importance|design, setting,? and participants"
    r"|main outcomes and measures"
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|\Z)")
_HASHES = re.compile(r"(#{1,6})\s+(.*)")
_UNDERLINE = re.compile(r"={3,}|-{3,}")
_NUMBER = re.compile(r"(?:(\d{1,2}(?:\.\d{1,2})*)(?:[.)]\s*|\s+)|[IVX]{1,4}[.)]\s+)(?:\|\s+)?")
_RUN_IN = re.compile(r"\s*[*_]{0,2}([A-Z][A-Za-z ,/&]{2,50}?)[*_]{0,2} ?(?:[:—]|\.(?=[\s*_]))[*_]{0,2}\s*")
_CAPTION = re.compile(r"(?:table|fig(?:ure|\.)?)\s*[SA]?[\dIVX]+\b", re.IGNORECASE)
_TABLE = re.compile(r"[*_ ]*(?:Table|TABLE)\s*[SA]?[\dIVX]+\b")
_FINDING = re.compile(r"[<=>≤≥±|\t]|\d\s*%|\d\.\d+\s|\d\s+\(?\d|\b(?:was|were)\b")
_STOPS = (".", "!", "?", ":", ".)", '."', ".”", "]")
LONGEST = 150  # characters


def role_of(name: str) -> Role | None:
    """The role of a heading with a familiar name, such as "2. Patients & Methods"."""
    match = _ROLE.fullmatch(_bare(name)[0].lower().replace("&", "and").replace(" / ", "/"))
    return Role[match.lastgroup] if match and match.lastgroup else None


def is_abstract_part(name: str) -> bool:
    """Whether this is a label that structured abstracts use."""
    return role_of(name) is not None or _ABSTRACT_PART.fullmatch(name.lower()) is not None


def opens_part(line: str) -> bool:
    """Whether a line is a familiar heading, or starts with one as its label."""
    label = _RUN_IN.match(line)
    return is_abstract_part(line) or (label is not None and is_abstract_part(label[1]))


def is_caption(line: str) -> bool:
    return _CAPTION.match(line) is not None


def headings(article: str) -> list[Heading]:
    """The article's headings, in order."""
    found = list(_candidates(article))
    if sum(article.startswith("#", h.start) and h.role is not None for h in found) >= 2:
        # Markdown says what its headings are; only an abstract's labels and a reference list go unmarked.
        found = [h for h in found if h.marked or h.run_in or h.role is Role.REFERENCES]
    return list(_in_context(found))


def _candidates(article: str) -> Iterator[Heading]:
    matches = list(_LINE.finditer(article))
    lines = ["", *(match[0].strip().lstrip("\ufeff") for match in matches), "", ""]
    top = 0  # the number of the last main heading
    for row, match in enumerate(matches):
        before, line, after, later = lines[row : row + 4]
        if not line:
            continue
        heading = _markdown(match, line, before, after)
        if heading and not line.startswith("#"):
            heading = heading._replace(end=matches[row + 1].end())
        heading = heading or _own_line(match, line, before, after, later, top) or _run_in(match, before)
        if heading:
            number = _bare(line)[1]
            top = int(number) if number.isdigit() and heading.level == 1 else top
            yield heading


def _markdown(match: re.Match[str], line: str, before: str, after: str) -> Heading | None:
    if hashes := _HASHES.fullmatch(line):
        text, level = hashes[2].rstrip("# "), len(hashes[1])
        if level == 1 and match.start() and (text.endswith(".") or _FINDING.search(text)):
            return None  # a table's footnote: "# P < 0.05"
    elif _UNDERLINE.fullmatch(after) and not before and len(line) <= 2 * LONGEST:
        if "  " in line or "|" in line or line.endswith("."):
            return None  # a table's header, or a sentence, above a rule
        text, level = line, 1 if after[0] == "=" or role_of(line) is not None else 2
    else:
        return None
    return Heading(match.start(), match.end(), _bare(text)[0], role_of(text), level, marked=True)


def _own_line(
    match: re.Match[str], line: str, before: str, after: str, later: str, top: int
) -> Heading | None:
    if len(line) > LONGEST:
        return None
    name, number = _bare(line)
    apart = not before or before.endswith(_STOPS) or role_of(before[:LONGEST]) is not None
    following = after or later
    if not name:
        return None
    if (role := role_of(line)) is not None:
        # A table's cell, or a wrapped sentence's last word, can be "Results" too.
        among_prose = len(before) > 40 or len(following) > 40 or opens_part(following[:LONGEST])
        set_off = apart or name.isupper() or (name[0].isupper() and (bool(number) or among_prose))
        if not set_off or (line.endswith(".") and before and not (apart and name[0].isupper())):
            return None
        return Heading(match.start(), match.end(), name, role, LEAF if "." in number else 1)
    if opens_part(line) and not is_abstract_part(name):
        return None
    if not (apart and name[:1].isupper()) or line.endswith((".", ",", ";")) or _FINDING.search(name):
        return None
    # The first line of a wrapped paragraph is full, and so about as long as the second.
    short = not after or (len(line) < 0.7 * len(after) and not after[0].islower())
    main = top > 0 and number == str(top + 1)
    if not short or is_caption(name) or (line.endswith(":") and len(name.split()) > 5):
        return None
    if len(following) < 40 and not (main or "." in number):
        return None
    return Heading(match.start(), match.end(), name, None, 1 if main else LEAF)


def _run_in(match: re.Match[str], before: str) -> Heading | None:
    if _TABLE.match(match[0]):
        return Heading(match.start(), match.start(), "Tables", Role.BACK, 1, run_in=True)
    label = _RUN_IN.match(match[0])
    if not label or not is_abstract_part(label[1]):
        return None
    if "." in label[0] and before and not before.endswith(_STOPS):
        return None  # a wrapped sentence that ends "... in the Methods."
    role = role_of(label[1])
    level = LEAF if role is None else 1
    return Heading(match.start(), match.start() + label.end(), label[1], role, level, run_in=True)


def _in_context(found: list[Heading]) -> Iterator[Heading]:
    """Drop what only looks like a heading: a citation, or a paragraph of the body that opens with a label."""
    in_body = in_references = False
    for heading in found:
        caption = heading.start == heading.end  # counts only as the end of a reference list
        if in_references:
            if (heading.role is None and not heading.marked) or (heading.run_in and not caption):
                continue
        elif caption or (heading.run_in and in_body and heading.role is not Role.REFERENCES):
            continue
        in_references = heading.role is Role.REFERENCES
        if heading.role is not None and not heading.run_in:
            in_body = heading.role is not Role.ABSTRACT
        yield heading


def _bare(text: str) -> tuple[str, str]:
    """A heading's words and its number, without emphasis or closing punctuation."""
    text = text.strip("*_ \t\xa0")
    number = _NUMBER.match(text)
    words = text[number.end() :] if number else text
    return " ".join(words.strip("*_:. \xa0").split()), (number[1] or "") if number else ""
