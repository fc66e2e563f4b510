"""A PDF's lines in reading order, without running headers, page numbers and line numbers."""

import re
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
        self.row = (
            bool(gaps) and max(gaps) > 1.2 * self.size and (max(gaps) > 2 * min(gaps) or not _prose(words))
        )


Page = list[Line]
_PAGE_NUMBER = re.compile(r"\W*(page )?\d{1,4}( ?(of|/) ?\d{1,4})?\W*", re.IGNORECASE)


def reading_order(pages: list[Page]) -> list[Line]:
    return [line for page in _without_furniture(pages) for line in _columns(_without_line_numbers(page))]


def _without_furniture(pages: list[Page]) -> list[Page]:
    """Drop a page's outermost lines where other pages have the same words at the same height."""

    def key(line: Line) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), round(line.y / 4)

    def outermost(page: Page) -> list[Line]:
        heights = sorted({round(line.y) for line in page})
        return [line for line in page if round(line.y) in heights[:3] + heights[-3:]]

    edges = [outermost(page) for page in pages]
    seen = Counter(found for edge in edges for found in set(map(key, edge)))
    least = max(2, len(pages) // 3)  # left and right pages may differ
    kept = []
    for page, edge in zip(pages, edges, strict=True):
        extremes = (min(line.y for line in edge), max(line.y for line in edge)) if edge else ()
        repeated = [line for line in edge if seen[key(line)] >= least]
        numbers = [line for line in edge if line.y in extremes and _PAGE_NUMBER.fullmatch(line.text)]
        dropped = set(repeated + numbers)
        kept.append([line for line in page if line not in dropped])
    return kept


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
    """Left column, then right, between the lines that span both. Within a column, the file's order stands."""
    gutter = _gutter(page)
    if gutter is None:
        return page
    halves = {line: _halves(line, gutter) for line in page}
    if sum(len(pair) == 2 and all(_prose(half.words) for half in pair) for pair in halves.values()) >= 3:
        page = [half for line in page for half in halves[line]]  # it was drawn straight across both columns
    spanning = sorted(line.y for line in page if line.left < gutter < line.right)
    sides = Counter(line.left >= gutter for line in page if _prose(line.words) and line.y not in spanning)
    if min(sides[False], sides[True]) < 3:
        return page

    def place(line: Line) -> tuple[int, int]:
        side = 2 if line.left < gutter < line.right else int(line.left >= gutter)
        return sum(y < line.y - 1 for y in spanning), side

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
