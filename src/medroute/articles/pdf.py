"""A PDF's text layer as plain text: a paragraph a line, and headings and table rows on lines of their own."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median

import msgspec

from medroute.articles import pdf_lines
from medroute.articles.headings import is_caption, opens_part, role_of
from medroute.articles.pdf_pages import Line, reading_order
from medroute.errors import RecordError

_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"})
_UNREADABLE = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff]")
_ENDED = re.compile(r"[.!?][\"”’)]?(?:[\d,–-]*\d)?$|:$")
_BROKEN = re.compile(r"\b(\w+)[-‐\xad]\0(\w+)")


class _Page(msgspec.Struct):
    lines: list[list[pdf_lines.Word]]
    images: bool


class _Result(msgspec.Struct):
    pages: list[_Page] = []
    error: str = ""


def read_pdf(path: Path) -> str:
    pages = _extract(path)
    lines = reading_order([[Line(words) for words in page.lines] for page in pages])
    text = "\n\n".join(map(_joined, _paragraphs(lines))).translate(_LIGATURES) if lines else ""
    # A scan may still have a stamp or a cover page in text.
    pictures = sum(page.images and sum(map(len, page.lines)) < 50 for page in pages)
    if not text or (pictures > len(pages) / 2 and len(text) < 3000):
        raise RecordError(
            f"{path.name} has no text layer, so it is probably a scan; "
            "run OCR on it (for example with ocrmypdf), or use the article's text or JATS"
        )
    if len(_UNREADABLE.findall(text.replace("\0", ""))) > 0.2 * len(text):
        raise RecordError(f"{path.name} has a text layer that is not readable letters; run OCR on it")
    return _UNREADABLE.sub("", _unhyphenated(text)) + "\n"


def _extract(path: Path) -> list[_Page]:
    command = [sys.executable, "-P", pdf_lines.__file__, str(path.resolve())]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=pdf_lines.MAX_SECONDS
        )
        result = msgspec.json.decode(done.stdout, type=_Result)
    except (subprocess.TimeoutExpired, msgspec.DecodeError):
        raise RecordError(
            f"{path.name} is damaged, or unpacks past the limit of {pdf_lines.MAX_MEMORY >> 30} GB and "
            f"{pdf_lines.MAX_SECONDS} seconds; download it again, or use the article's text"
        ) from None
    if result.error:
        raise RecordError(f"{path.name} {result.error}")
    return result.pages


def _paragraphs(lines: list[Line]) -> list[list[Line]]:
    """Blocks, with a sentence that a table, caption or footnote interrupts put together again."""
    sizes = Counter(round(line.size) for line in lines for _ in line.words)
    body = sizes.most_common(1)[0][0]
    paragraphs: list[list[Line]] = []
    unfinished: list[Line] | None = None
    for block in _blocks(lines):
        first = block[0]
        aside = round(first.size) < body or first.row or is_caption(first.text)
        if unfinished and not aside and first.text[0].islower():
            unfinished += block
            block = unfinished
        else:
            paragraphs.append(block)
        if not aside:
            unfinished = block if len(block) > 1 and not _ENDED.search(block[-1].text) else None
    return paragraphs


def _blocks(lines: list[Line]) -> Iterator[list[Line]]:
    steps = [(b.y - a.y) / a.size for a, b in pairwise(lines) if 0.8 * a.size < b.y - a.y < 3 * a.size]
    leading = median(steps) if steps else 1.2
    block = lines[:1]
    for at, (above, line) in enumerate(pairwise(lines)):
        near = [other for other in lines[max(0, at - 1) : at + 3] if _same_size(other, above)]
        column = [other for other in near if abs(other.left - above.left) < 3 * above.size]
        width = max((other.right - above.left for other in column), default=0.0)
        if _parted(above, line, width, leading):
            yield block
            block = []
        block.append(line)
    yield block


def _parted(above: Line, line: Line, width: float, leading: float) -> bool:
    """Whether a new block starts at `line`. `width` is that of the column around the line above."""
    if not _same_size(line, above):
        return True
    if above.row and line.row:
        return False
    ended = _ENDED.search(above.text) is not None
    short = above.right - above.left < 0.7 * width
    if line.y - above.y > 1.25 * leading * above.size and (
        ended or short or line.y - above.y < 4 * above.size
    ):
        return True
    if line.text[0].islower():
        return False
    indented = 0.7 * line.size < line.left - above.left < 4 * line.size
    styled = line.bold != above.bold and (ended or above.bold)
    headed = (role_of(above.text) is not None and not ended) or (ended and opens_part(line.text))
    return short or above.row or styled or headed or (ended and indented)


def _same_size(one: Line, other: Line) -> bool:
    return abs(one.size - other.size) <= 0.07 * max(one.size, other.size)


def _joined(block: list[Line]) -> str:
    """NUL marks a line that ends in a hyphen or dash, which is settled once the whole text is known."""
    pieces = [block[0].text]
    for above, line in pairwise(block):
        tight = above.text.endswith(("-", "‐", "\xad", "–", "/")) and len(above.words[-1].text) > 1
        pieces += ["\n" if above.row and line.row else "\0" if tight else " ", line.text]
    return "".join(pieces)


def _unhyphenated(text: str) -> str:
    """Join "signifi-cantly" but not "placebo-controlled", going by how the article spells them elsewhere."""
    rest = _BROKEN.sub(" ", text).lower()
    words = set(re.findall(r"\w+", rest))
    compounds = set(re.findall(r"\b(?=(\w+)[-‐](\w+))", rest))

    def join(match: re.Match[str]) -> str:
        first, second = match[1].lower(), match[2].lower()
        if not (first + second).isalpha():
            whole = False  # "IL-6", "12-week"
        elif first + second in words or (first, second) in compounds:
            whole = (first, second) not in compounds
        else:
            two_words = min(len(first), len(second)) > 2 and {first, second} <= words
            whole = match[2].islower() and not match[1].isupper() and not two_words
        return match[1] + ("" if whole else "-") + match[2]

    return _BROKEN.sub(join, text).replace("\xad", "")
