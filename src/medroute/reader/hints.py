"""Spells out a sentence's statistics for a small reader, which reads words far better than numbers.

    in:   Pain was 2.1 ± 0.4 with aspirin and 3.4 ± 0.6 with placebo (p = 0.002; Table 2).
    out:  Pain was LOW 2.1 with aspirin and HIGH 3.4 with placebo (P significant).

The hints are guesses, and the reader learns how far to trust them. They are model input: changing one
changes the answers of every release that was trained with them. Users only ever see their own text.
"""

import re
import unicodedata
from collections import defaultdict

_N = r"-?(?:\d+(?:\.\d+)?|\.\d+)"
_TIDY = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\s\u200b]+", " "),
        (r"[\u2010-\u2015\u2212]", "-"),
        (r"\b10\.\d{4}/\S{1,60}?\.[tg]\d{3}", ""),  # a table's or figure's DOI
        (r"(?<=\d)·(?=\d)", "."),
        (r"(?<=\d),(?=\d{3}\b)(?<!\b0,)", ""),
        (r"(?<=\b0),(?=\d)", "."),
        (r"\+ ?/ ?-", "±"),
        (r"\b\d{1,6}/\d{1,6}(?:[;,] (?=[\d.]+%)| (?=[(\[][\d.]+%))", ""),  # the percentage says it too
        (r" ?\[ ?\d{1,3}(?: ?[,-] ?\d{1,3}){0,9} ?\]", ""),
        (r"(?i) ?[(\[] ?(?:see )?(?:table|fig)[\w .,]{1,22}[)\]]|[;,] (?:table|fig)[\w .]{1,9}(?=\))", ""),
        (
            rf" ?[(\[] ?(?:±|S\.?[DE]M?\.?)[ ,:=]{{0,3}}{_N}%? ?[)\]]"
            rf"| ?± ?{_N}|,? ?\bS[DE]M?[ ,:=]{{1,3}}{_N}%?",
            "±",
        ),
    )
]
_P_VALUE = re.compile(
    rf"(?i)\bp(?:[ -]?values?)?(?: (?:of|was|for \w+))? ?([<>≤≥=:]{{0,2}}) ?({_N})"
    r"(?: ?[x×] ?10 ?-\d+|e-\d+)?"
)
# A table row's last cell.
_P_CELL = re.compile(r"(?<=[\d)%±] )(<?) ?(0?\.\d{2,4})(?= ?[*†‡]*(?: [A-Z]|$))")
_INTERVAL = re.compile(
    rf"(?i)(?:9[05] ?% ?)?(?:confidence intervals?(?: [(\[]CI[)\]])?|\bCIs?\b)(?: 95 ?%)?[ ,:=]{{0,3}}"
    rf"(?:of )?([(\[])?\+?({_N}) ?%? ?(?:to|[,;~-]) ?\+?({_N})%?(?(1)[)\]]?)"
)
_RATIO = re.compile(r"\b(?:a?[OHR]R|IRR)s?\b|[Rr]atio|[Rr]elative risk")
_NUMBER = re.compile(
    rf"(?<![\w./-])(?<![nNFtrdz] = )(?<![nNFtrdz]=)({_N})(?:/([1-9]\d*))?(?![\w-]|\.\d)"
    rf"(±? ?%)?(±| \({_N}[,)-])?"
)
_LABEL = re.compile(r"(?i)\b(?:groups?|days?|weeks?|months?|table|figure|fig\.?|type|grade|at|after|first) $")
_UNIT = re.compile(r" (?!and|or|in|for|with|to|of|vs|versus)[a-zμ/]+")
_VERSUS = re.compile(r"[^\d;]{0,25}\b(?:vs?|versus|compared (?:with|to))\b[^\d;]{0,25}")


def with_hints(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _TIDY:
        text = pattern.sub(replacement, text)
    text = _INTERVAL.sub(_interval, _P_CELL.sub(_p_value, _P_VALUE.sub(_p_value, text)))
    for position, hint in sorted(_comparisons(text).items(), reverse=True):
        text = f"{text[:position]}{hint} {text[position:]}"
    return text.replace("±", "").strip()


def _p_value(match: re.Match[str]) -> str:
    relation, value = match[1], float(match[2])
    tiny = match.end() > match.end(2)  # written with a negative exponent
    if not tiny and (not 0 <= value <= 1 or (not relation and "." not in match[2])):
        return match[0]
    if ">" in relation or "≥" in relation:
        return "P not significant"
    if tiny or value < 0.05 or (value == 0.05 and ("<" in relation or "≤" in relation)):
        return "P significant"
    return "P borderline" if value == 0.05 else "P not significant"


def _interval(match: re.Match[str]) -> str:
    """Does a confidence interval exclude no effect? One around a plain mean says nothing, and is dropped."""
    low, high = sorted((float(match[2]), float(match[3])))
    before = match.string[max(0, match.start() - 70) : match.start()]
    null = 1 if _RATIO.search(before) and low >= 0 else 0
    if low <= null <= high:
        return "CI not significant"
    if null or "differ" in before.lower():
        return "CI significant " + ("above" if low > null else "below")
    return "CI"


def _comparisons(text: str) -> dict[int, str]:
    """HIGH or LOW, by position, for numbers that are written alike or stand either side of "versus"."""
    numbers = [m for m in _NUMBER.finditer(text) if not _LABEL.search(text, max(0, m.start() - 8), m.start())]
    alike: dict[str, list[re.Match[str]]] = defaultdict(list)
    compared = []
    while numbers:
        number = numbers.pop(0)
        versus = numbers and _VERSUS.fullmatch(text, number.end(), numbers[0].start())
        if versus and bool(number[3]) <= bool(numbers[0][3]):
            compared.append([number, numbers.pop(0)])
        elif shape := _shape(number):
            alike[shape].append(number)
    for run in alike.values():
        size = 3 if len(run) % 2 and len(run) % 3 == 0 else 2
        if len(run) % size == 0:
            compared += [run[at : at + size] for at in range(0, len(run), size)]
    hints: dict[int, str] = {}
    for group in compared:
        group.sort(key=_value)
        if _value(group[0]) < _value(group[-1]):
            hints |= {group[0].start(): "LOW", group[-1].start(): "HIGH"}
    return hints


def _shape(number: re.Match[str]) -> str:
    unit = _UNIT.match(number.string, number.end())
    if number[4] or number[3] or number[2]:
        return "spread" if number[4] else "percent" if number[3] else "fraction"
    return unit[0] if unit else "decimal" if "." in number[1] else ""


def _value(number: re.Match[str]) -> float:
    return float(number[1]) / float(number[2] or 1)
