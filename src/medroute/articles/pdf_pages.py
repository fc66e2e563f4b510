"""A PDF's lines in reading order, without running headers, page numbers and line numbers."""

import re
from bisect import bisect_left
from collections import Counter
from itertools import pairwise
from statistics import median

from medroute.articles.pdf_lines import Word


class Line:
    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.text = " ".join(word.text for word in words)
        self.left, self.right = words[0].left, words[-1].right
        longest = max(words, key=lambda word: len(word.text))
        self.y, self.size = longest.y, median(word.size for word in words)
        self.bold = all(word.bold for word in words)
        # Justified text has wide gaps too, but they are all alike.
        gaps = [after.left - before.right for before, after in pairwise(words)]
        widest = max(gaps, default=0.0)
        self.row = widest > 3 * self.size or (widest > 1.2 * self.size and widest > 2 * min(gaps))


Page = list[Line]
_PAGE_NUMBER = re.compile(r"\W*(page )?\d{1,4}( ?(of|/) ?\d{1,4})?\W*", re.IGNORECASE)


def reading_order(pages: list[Page]) -> list[Line]:
    return [line for page in _without_furniture(pages) for line in _columns(_without_line_numbers(page))]


def _without_furniture(pages: list[Page]) -> list[Page]:
    """Drop a page's outermost lines where other pages have the same words at the same height."""
    edges = [{line: _signs(line, number) for line in _outermost(page)} for number, page in enumerate(pages)]
    seen = Counter(sign for edge in edges for sign in set().union(*edge.values()))
    least = 2 if len(pages) < 9 else 3  # left and right pages may differ
    kept = []
    for page, edge in zip(pages, edges, strict=True):
        heights = sorted(line.y for line in edge)
        dropped = {line for line, signs in edge.items() if any(seen[sign] >= least for sign in signs)}
        dropped |= {
            line for line in edge if line.y in (heights[0], heights[-1]) and _PAGE_NUMBER.fullmatch(line.text)
        }
        kept.append([line for line in page if line not in dropped])
    return kept


def _outermost(page: Page) -> Page:
    heights = sorted({round(line.y) for line in page})
    return [line for line in page if round(line.y) in heights[:3] + heights[-3:]]


def _signs(line: Line, page: int) -> set[tuple[str, int]]:
    """What a running line has in common with its fellows: all of it, but for a number that counts pages."""
    text = line.text[:300]
    counted = (
        f"{text[: n.start()]}\0{int(n[0]) - page}{text[n.end() :]}" for n in re.finditer("[0-9]+", text)
    )
    return {(form, round(line.y / 4)) for form in (text, *counted)}


def _without_line_numbers(page: Page) -> Page:
    """A manuscript counts its lines down the left margin."""
    numbered = [line for line in page if re.fullmatch(r"[0-9]{1,5}", line.words[0].text)]
    steps = sum(int(b.words[0].text) == int(a.words[0].text) + 1 for a, b in pairwise(numbered))
    if steps < 10 or steps < 0.4 * len(page):
        return page
    margin = median(line.words[0].right for line in numbered)
    counted = {line for line in numbered if line.left < margin}
    rest = (line.words[1:] if line in counted else line.words for line in page)
    return [Line(words) for words in rest if words]


def _columns(page: Page) -> Page:
    """Left column, then right, between the lines that span both.

    Most files are drawn in reading order, which then stands: it also says where tables and boxes belong.
    """
    gutter = _gutter(page)
    if gutter is None:
        return page
    halves = {line: _halves(line, gutter) for line in page}
    if sum(len(pair) == 2 and all(_prose(half.words) for half in pair) for pair in halves.values()) >= 3:
        page = [half for line in page for half in halves[line]]  # it was drawn straight across both columns
    spanning = sorted(line.y for line in page if line.left < gutter < line.right)
    sides = [line.left >= gutter for line in page if _prose(line.words) and line.y not in spanning]
    in_order = sides[:1] == [False] and sum(a != b for a, b in pairwise(sides)) < len(sides) / 3
    if in_order or min(sum(sides), len(sides) - sum(sides)) < 3:
        return page

    def place(line: Line) -> tuple[int, int]:
        side = 2 if line.left < gutter < line.right else int(line.left >= gutter)
        return bisect_left(spanning, line.y - 1), side

    return sorted(page, key=place)


def _gutter(page: Page) -> float | None:
    """The place near the middle that the fewest words cover."""
    if len(page) < 3:
        return None
    left, right = min(line.left for line in page), max(line.right for line in page)
    step = (right - left) / 200
    if step <= 0:
        return None
    cover: Counter[int] = Counter()
    for line in page:
        for before, after in pairwise([*line.words, line.words[-1]]):
            end = after.left if 0 < after.left - before.right < 0.7 * line.size else before.right
            cover.update(
                range(max(60, int((before.left - left) / step)), min(140, int((end - left) / step) + 1))
            )
    fewest = min(cover[at] for at in range(60, 140))
    if fewest > 0.8 * len(page):
        return None
    # Ragged lines leave the left of the gutter empty too, so its right end is the surer.
    clear = [at for at in range(60, 140) if cover[at] == fewest]
    return left + (max(clear, key=lambda at: cover[at + 1] + cover[at + 2]) + 0.5) * step


def _halves(line: Line, gutter: float) -> list[Line]:
    for at, (before, after) in enumerate(pairwise(line.words), 1):
        if before.right <= gutter <= after.left and after.left - before.right > 0.7 * line.size:
            return [Line(line.words[:at]), Line(line.words[at:])]
    return [line]


def _prose(words: list[Word]) -> bool:
    """Running text, as against a table's cells."""
    gaps = [after.left - before.right for before, after in pairwise(words)]
    even = bool(gaps) and max(gaps) < 2 * min(gaps) + 0.5 * words[0].size
    return even and sum(word.text.isalpha() for word in words) >= max(4, len(words) / 2)
