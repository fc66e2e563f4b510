"""ICD-9-CM codes, from any ordinary spelling to the form in the training records."""

import re
from bisect import bisect_right

from medroute.errors import RecordError

_CHAPTERS = {  # by first code
    1: "Infectious and parasitic diseases",
    140: "Neoplasms",
    240: "Endocrine, nutritional and metabolic diseases, and immunity disorders",
    280: "Diseases of the blood and blood-forming organs",
    290: "Mental disorders",
    320: "Diseases of the nervous system and sense organs",
    390: "Diseases of the circulatory system",
    460: "Diseases of the respiratory system",
    520: "Diseases of the digestive system",
    580: "Diseases of the genitourinary system",
    630: "Complications of pregnancy, childbirth, and the puerperium",
    680: "Diseases of the skin and subcutaneous tissue",
    710: "Diseases of the musculoskeletal system and connective tissue",
    740: "Congenital anomalies",
    760: "Certain conditions originating in the perinatal period",
    780: "Symptoms, signs, and ill-defined conditions",
    800: "Injury and poisoning",
    1000: "Supplementary classification of factors influencing health status "
    "and contact with health services",
    2000: "Supplementary classification of external causes of injury and poisoning",
}
_FIRST_CODES = list(_CHAPTERS)
_OFFSETS = {"V": 1000, "E": 2000}
# Only for suggestions: no table converts ICD-10 one to one.
_FROM_ICD_10 = {
    "A41": "038", "E10": "250", "E11": "250", "E78": "272", "E87": "276", "I10": "401", "I21": "410",
    "I25": "414", "I48": "427", "I50": "428", "I63": "434", "J18": "486", "J44": "496", "J96": "518",
    "L03": "682", "N17": "584", "N18": "585", "N39": "599", "R07": "786",
}  # fmt: skip
_CODE = re.compile(
    r"([A-Z]?)(\d[\dA-Z]{0,6})"
    r"(?:[.,](\d{0,2}|\d{5,20}|(?<=[A-Z]\d\d.)\w{1,4}))?"  # ICD-9's decimals, a float's, or ICD-10's
    r"(?::? (?:- )?\(?[A-Z]{2}.*)?",  # a description
    re.ASCII,
)


def read_diagnosis(text: str) -> str:
    """`428.0`, `4280` and `428 (heart failure)` are all `428 (Diseases of the circulatory system)`."""
    code = _code(text.upper())
    return f"{code} ({_CHAPTERS[_FIRST_CODES[bisect_right(_FIRST_CODES, position(code)) - 1]]})"


def position(diagnosis: str) -> float:
    """A number that keeps related codes together: the code itself, with V and E codes after the rest."""
    code = diagnosis.partition(" ")[0]
    return _OFFSETS.get(code[0], 0) + float(code.lstrip("VE"))


def _code(text: str) -> str:
    """The UCI file keeps a code's category alone, except for diabetes (250) and diabetic glaucoma."""
    match = _CODE.fullmatch(text)
    if not match:
        raise RecordError("expected one ICD-9 code, such as 428, 250.83 or V57")
    letter, category, decimals = match.groups()
    width = 2 if letter == "V" else 3
    if decimals is None:  # claims data leave the dot out
        category, decimals = category[:width], category[width:]
        if len(decimals) > 2:
            category = ""
    if (category + decimals).isdecimal() and category and len(category) <= width:
        number = int(category)
        if letter == "V" and 1 <= number <= 91:
            return f"V{number:02}"
        if letter == "E" and number >= 800:  # below that, the letter and digits are ICD-10's
            return f"E{number}"
        if not letter and number:
            full = round(float(f"{number}.{decimals}"), 2)  # a float column may hold 250.00999999999999
            return f"{full:g}" if number == 250 or full == 365.44 else str(number)
    if not letter:
        raise RecordError("expected an ICD-9 code from 001 to 999, such as 428 or 250.83")
    nearest = _FROM_ICD_10.get(text[:3])
    hint = f"its category is {nearest}" if nearest else "the CMS General Equivalence Mappings convert it"
    raise RecordError(f"that looks like ICD-10, and the model knows only ICD-9; give the ICD-9 code ({hint})")
