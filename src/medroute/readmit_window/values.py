"""One cell of an encounter, from any ordinary spelling to the value in the training records.

A reader takes a cell's text, and gives the value, or None for a missing one. Where it cannot tell what is
meant it raises RecordError with the remedy: nothing is silently treated as missing.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches

from medroute.errors import RecordError
from medroute.readmit_window import uci
from medroute.readmit_window.diagnoses import read_diagnosis
from medroute.records.fields import listed

Reader = Callable[[str], str | float | None]

_BLANK = {"", "-", "--", ".", "na", "n/a", "#n/a", "nan", "<na>", "none", "null"}
_MISSING = _BLANK | {"?", "missing", "unknown", "not available"}
_NUMBER = r"([-+]?\d{1,9}(?:[.,]\d{1,2}(?!\d)|\.\d*)?)"  # "1,000" is no number here: it could be either
_DECADES = re.compile(r"\[?(\d?0) ?(?:-|–|,|to) ?(\d{1,3})[)\]]?(?: years)?|(\d0)s|(90)\+")
_TEENS_AS_A_DATE = re.compile(r"oct-20|20-oct|2020-10-01|\d{4}-10-20")  # what Excel makes of 10-20


def tidy(text: str) -> str:
    """Without stray spaces, or the apostrophe or ="…" that keeps a spreadsheet cell as text."""
    text = " ".join(text.split()).removeprefix("'")
    return text[2:-1] if text.startswith('="') and text.endswith('"') else text


def _number(text: str, unit: str = "") -> float | None:
    match = re.fullmatch(f"{_NUMBER} ?(?:{unit})?", text, re.IGNORECASE | re.ASCII)
    return float(match[1].replace(",", ".")) if match else None


def _key(text: str) -> str:
    """What is left of a word or code when case, spaces, punctuation and a trailing .0 are set aside."""
    number = _number(text)
    if number is not None:
        return f"{number:g}"
    key = re.sub(r"[^\w<>?]|_", "", text.casefold().replace("&", "and"))
    return text if key.isdigit() else key  # "1/2" is not the id 12


class Choice:
    """One of a list of values, each with its other spellings. An `open` list takes new names too."""

    def __init__(
        self, values: Mapping[str, Iterable[object]], expected: str = "", open: bool = False
    ) -> None:
        self.spellings = {_key(str(name)): value for value in values for name in (value, *values[value])}
        self.expected, self.open = expected or f"one of {listed(values)}", open

    def __call__(self, text: str) -> str | None:
        key = _key(text)
        if key in self.spellings:
            return self.spellings[key]
        if text.casefold() in _MISSING:
            return None
        if key.isalpha():
            if close := get_close_matches(key, self.spellings, n=1, cutoff=0.88 if self.open else 0.75):
                raise RecordError(f'did you mean "{self.spellings[close[0]]}"?')
            if self.open:
                return text
        raise RecordError(f"expected {self.expected}")


@dataclass(frozen=True)
class Count:
    """A whole number. The UCI file has none outside `seen`, and no real encounter has one over `limit`."""

    unit: str
    seen: tuple[int, int]
    limit: int

    def __call__(self, text: str) -> float | None:
        if text.casefold() in _MISSING:
            return None
        number = _number(text, f"{self.unit}?")
        if number is None or not number.is_integer():
            raise RecordError(f"expected a whole number of {self.unit}, such as 4")
        if not 0 <= number <= self.limit:
            raise RecordError(f"expected 0 to {self.limit} {self.unit}; leave it empty if it is not known")
        return number


class Laboratory:
    """A test's band, or the measurement itself. `bands` gives the level above which each starts.

    A blank means "None", not measured, because pandas turns that word into a blank.
    """

    def __init__(self, bands: Mapping[str, float], highest: float, unit: str) -> None:
        self.bands, self.highest, self.unit = bands, highest, unit
        words = {"None": ["not measured", "not taken", "not tested", "no"], "Norm": ["normal"]}
        words |= {band: [band + unit] for band in bands if band not in words}
        self.words = Choice(words, f"one of {listed(words)}, or the result in {unit}")

    def __call__(self, text: str) -> str | None:
        if text.casefold() in _BLANK:
            return "None"
        level = _number(text, self.unit)
        if level is not None and self.bands["Norm"] < level <= self.highest:
            return [band for band, above in self.bands.items() if level > above][-1]
        return self.words(re.sub(r"[.,]0+\b", "", text))  # ">7.0" is ">7"


def age_band(text: str) -> str | None:
    """A decade, however it is written, or an age in years. The oldest band takes centenarians too."""
    text = text.casefold()
    if text in _MISSING:
        return None
    years = _number(text, r"y|yo|y/o|yrs?|years?(?: old)?")
    if _TEENS_AS_A_DATE.match(text):
        years = 10
    elif years is None and (match := _DECADES.fullmatch(text)):
        start = int(match[1] or match[3] or match[4])
        years = start if not match[2] or int(match[2]) - start in (9, 10) else None
    if years is None or not 0 <= years <= 120:
        raise RecordError("expected an age in years, such as 74, or a decade, such as [70-80)")
    decade = min(int(years) // 10, 9) * 10
    return f"[{decade}-{decade + 10})"


def diagnosis(text: str) -> str | None:
    return None if text.casefold() in _MISSING else read_diagnosis(text)


def _coded(descriptions: Mapping[int, str], short: Mapping[int, Iterable[str]]) -> Choice:
    """An id of IDS_mapping.csv, its description, or a short name for it."""
    values: dict[str, list[object]] = {}
    for code, description in descriptions.items():
        values.setdefault(description, []).extend([code, *short.get(code, ())])
    return Choice(values, f'an id or description from IDS_mapping.csv, such as 1 or "{descriptions[1]}"')


_YES, _NO = ["yes", "y", "true", 1], ["n", "false", 0]
_DISPOSITIONS = {
    1: ["home"],
    3: ["SNF", "skilled nursing facility"],
    4: ["ICF"],
    6: ["home health"],
    7: ["AMA", "left against medical advice"],
    11: ["died", "dead", "death", "deceased"],
    14: ["hospice"],
    22: ["rehab"],
}
dose = Choice({"No": _NO, "Steady": [], "Up": ["increased"], "Down": ["decreased"]})
medication = Choice(dict.fromkeys(uci.MEDICATIONS, ()), "one of the UCI file's 23 diabetes medications")

READERS: dict[str, Reader] = {  # in the state's order
    "age band": age_band,
    "sex": Choice({"Female": ["f", "woman"], "Male": ["m", "man"], "Unknown/Invalid": ["u"]}),
    "admission type": _coded(uci.ADMISSION_TYPES, {7: ["trauma"]}),
    "admission source": _coded(
        uci.ADMISSION_SOURCES,
        {
            7: ["ER", "ED", "emergency", "emergency department"],
            10: ["transfer from critical access hospital"],
        },
    ),
    "discharge disposition": _coded(uci.DISPOSITIONS, _DISPOSITIONS),
    "time_in_hospital": Count("days", (1, 14), 365),
    "num_lab_procedures": Count("tests", (1, 132), 900),
    "num_procedures": Count("procedures", (0, 6), 90),
    "num_medications": Count("medications", (1, 81), 300),
    "number_outpatient": Count("visits", (0, 42), 366),
    "number_emergency": Count("visits", (0, 76), 366),
    "number_inpatient": Count("stays", (0, 21), 183),
    "number_diagnoses": Count("diagnoses", (1, 16), 90),
    "diag_1": diagnosis,
    "diag_2": diagnosis,
    "diag_3": diagnosis,
    "max_glu_serum": Laboratory({"Norm": 35, ">200": 200, ">300": 300}, 2500, "mg/dL"),
    "A1Cresult": Laboratory({"Norm": 3, ">7": 7, ">8": 8}, 20, "%"),
    "change": Choice({"Ch": ["change", "changed", *_YES], "No": ["no change", *_NO]}),
    "diabetesMed": Choice({"Yes": _YES, "No": _NO}),
    "medical_specialty": Choice(dict.fromkeys(uci.SPECIALTIES, ()), "a specialty's name", open=True),
}
