"""The words by which a prompt is matched with an article: stems, and the article's own abbreviations."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

WORD = re.compile(r"[^\W\d_]+|\d+(?:\.\d+)?")
_STOP_WORDS = (
    "a an and are as at be been by for from group groups in is of on or patient patients received receiving "
    "s than that the these this those to versus vs was were with"
)
STOP = frozenset(_STOP_WORDS.split())
_SPELLING = re.compile(r"ae|oe|our|iz|yz|ph")
_PLAIN = {"ae": "e", "oe": "e", "our": "or", "iz": "is", "yz": "ys", "ph": "f"}
_DEFINITION = re.compile(r"[(\[]\s*([A-Za-z][\w+/-]{1,9})(?:\s+group)?\s*[)\];,]")
_NUMBERS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {name: str(value) for value, name in enumerate(_NUMBERS.split())}


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    """Six letters, without case, accents, a plural or British spelling. A stop word gives ""."""
    word = word.lower()
    if word in STOP:
        return ""
    if not word.isascii():
        word = "".join(c for c in unicodedata.normalize("NFKD", word) if not unicodedata.combining(c))
    word = _DIGITS.get(word, word)
    if len(word) > 3:
        word = _SPELLING.sub(lambda match: _PLAIN[match[0]], word.removesuffix("s"))
    return word[:6]


def stems(text: str) -> list[str]:
    return list(filter(None, map(stem, WORD.findall(text))))


def starts(terms: Iterable[str]) -> list[str]:
    """Four-letter starts, which match across word forms and some misspellings."""
    return [term[:4] + "~" for term in terms]


def abbreviations(article: str) -> dict[str, frozenset[str]]:
    """Each short form's stem, with the stems of its long form, from definitions like "heart rate (HR)"."""
    found: dict[str, frozenset[str]] = {}
    for match in _DEFINITION.finditer(article):
        letters = max(WORD.findall(match[1]), key=len)
        short = stem(letters)
        if len(short) < 2 or short in found or letters.islower() or not letters.isalpha():
            continue
        before = article[max(0, match.start() - 12 * len(letters) - 20) : match.start()]
        long = _long_form(letters.removesuffix("s").lower(), before.lower())
        if long and (expansion := frozenset(stems(long)) - {short}):
            found[short] = expansion
    return found


def _long_form(short: str, before: str) -> str:
    """The shortest end of `before` that holds the letters in order, the first one starting a word.

    This is the rule of Schwartz and Hearst (2003).
    """
    at = len(before)
    for position in reversed(range(len(short))):
        at = before.rfind(short[position], 0, at)
        while position == 0 and at > 0 and before[at - 1].isalnum():
            at = before.rfind(short[0], 0, at)
        if at < 0:
            return ""
    long = before[at:]
    return long if len(long.split()) <= len(short) + 3 and not re.search(r"[.;:()]", long) else ""
