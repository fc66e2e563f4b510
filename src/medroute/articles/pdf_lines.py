"""A PDF's lines of text with their places on the page. This runs as a process of its own.

A small PDF can unpack to gigabytes or draw for ever, and PDFium cannot be stopped from inside. Apart, it can
be held to a limit, and a crash costs one article. Only the standard library and PDFium are imported.
"""

import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from ctypes import byref, create_string_buffer
from statistics import median
from typing import Any, NamedTuple

MAX_PAGES = 500
MAX_CHARACTERS = 5_000_000
MAX_MEMORY = 1 << 30
MAX_SECONDS = 60

_WORD = re.compile(r"[^\s\x02]+\x02?")  # PDFium writes a hyphen at a line's end as U+0002
_BOLD = re.compile(rb"bold|black|heavy|demi|\.b$|-b$|cmbx", re.IGNORECASE)


class Word(NamedTuple):
    """Points, with x along the text and y down the page."""

    text: str
    left: float
    right: float
    y: float
    size: float
    bold: bool


def main(path: str) -> dict[str, Any]:
    """`{"pages": [{"lines": [[word, ...], ...], "images": bool, ...}]}`, or `{"error": what is wrong}`."""
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(path)
        if len(document) > MAX_PAGES:
            return {"error": f"has over {MAX_PAGES} pages; give one article a file"}
        pages, characters = [], 0
        for page in document:
            text = page.get_textpage()
            characters += text.count_chars()
            if characters > MAX_CHARACTERS:
                return {"error": f"has over {MAX_CHARACTERS:,} characters; give one article a file"}
            images = next(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]), None) is not None
            pages.append({"lines": list(_lines(_words(text))), "images": images})
            page.close()
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            return {"error": "needs a password; save a copy without one"}
        return {"error": "is damaged or is not a PDF; download it again"}
    return {"pages": pages}


def _words(text: Any) -> list[Word]:
    """The words that run in the page's main direction, which leaves out watermarks and margin notes."""
    from pypdfium2 import raw

    page = text.raw
    characters = "".join(
        chr(min(raw.FPDFText_GetUnicode(page, i), 0x10FFFF)) for i in range(text.count_chars())
    )
    matrix, name = raw.FS_MATRIX(), create_string_buffer(128)
    found = []
    for match in _WORD.finditer(characters):
        first, last = match.start(), match.end() - 1
        raw.FPDFText_GetMatrix(page, first, byref(matrix))
        raw.FPDFText_GetFontInfo(page, first, name, len(name), None)
        angle = round(math.degrees(math.atan2(matrix.b, matrix.a)))
        cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
        boxes = text.get_charbox(first, loose=True), text.get_charbox(last, loose=True)
        along = [x * cos + y * sin for box in boxes for x, y in (box[:2], box[2:])]
        down = (boxes[0][0] + boxes[0][2]) / 2 * sin - (boxes[0][1] + boxes[0][3]) / 2 * cos
        size = abs(raw.FPDFText_GetFontSize(page, first)) * math.hypot(matrix.c, matrix.d)
        bold = _BOLD.search(name.value) is not None
        spelt = match[0].replace("\x02", "-").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        found.append((angle, Word(spelt, min(along), max(along), down, size, bold)))
    directions = Counter(angle for angle, _ in found).most_common(1)
    return [word for angle, word in found if angle == directions[0][0]]


def _lines(words: list[Word]) -> Iterator[list[Word]]:
    """Runs of words that go rightwards on one level, in the order that the file draws them."""
    line: list[Word] = []
    for word in words:
        if line:
            size = max(word.size, line[-1].size)
            if abs(word.y - median(w.y for w in line[-5:])) > 0.6 * size or word.left < line[-1].left - size:
                yield line
                line = []
        if line and -0.2 * word.size < word.left - line[-1].right < 0.1 * word.size:
            # PDFium puts spaces around raised and lowered letters, as in "HbA 1c", but they touch.
            last = line.pop()
            larger = max(last, word, key=lambda w: w.size)
            digits = last.text[-1].isdigit() and word.text[0].isdigit() and word.size < 0.9 * last.size
            word = larger._replace(
                text=last.text + "^" * digits + word.text, left=last.left, right=word.right
            )
        line.append(word)
    if line:
        yield line


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # Windows and macOS have only the time limit
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    sys.stdout.write(json.dumps(main(sys.argv[1])))
