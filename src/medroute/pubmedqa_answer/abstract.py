"""An abstract's labelled parts, and the conclusion that the reader must not see.

The readers learn from, and are calibrated on, abstracts whose conclusion was removed.
"""

import re
from typing import TypedDict

from medroute.articles.headings import Role, is_abstract_part, role_of

UNLABELLED = "UNLABELLED"  # PubMed's own name for such a part


class Context(TypedDict):
    section: str
    text: str


_CONCLUSION = re.compile(
    r"(?!.*RESULT).*CONCLUSION.*|INTERPRETATIONS?"
    r"|(CLINICAL |PRACTIC\w+ )?(IMPLICATIONS?\b.*|SIGNIFICANCE|RELEVANCE)",
    re.IGNORECASE,
)
_CLOSING = re.compile(r"DISCUSSION|SUMMARY|COMMENTS?", re.IGNORECASE)  # a conclusion when there is no other
_LABEL = re.compile(
    r"\b(?P<capitals>[A-Z]{3}[A-Z'’ ,/&()-]{0,60}):(?:\*\*)?"
    r"|(?:^|(?<=[.?!)]))[ \t]{0,9}(?:#+ |\*\*)?"
    r"(?P<any>(?![^:\n]{1,60} [A-Z]{5,20}:)[A-Z][A-Za-z'’ ,/&-]{1,60})"
    r"(?:\*\*)?(?::(?:\*\*)?|\r?$)",
    re.MULTILINE,
)
_SENTENCE = re.compile(r"(?<!\bvs\.)(?<!\bal\.)(?<=[.?!])\s+(?=[A-Z©])")
_COPYRIGHT = re.compile(r"(?<=\.)\s+(?:Copyright\s*)?(?:©|\([Cc]\) ?(?=\d{4})).{0,300}\Z", re.DOTALL)
_ANNOUNCED = re.compile(
    r"(?:In (?:conclusion|summary)|To conclude|Taken together|Collectively|Conclusions?\b"
    r"|(?:We|The authors|It (?:is|was|can be)) (?:therefore )?conclude"
    r"|(?:Overall, |Thus, )?(?:[Tt]hese|[Oo]ur|[Tt]his|[Tt]he(?: present)?) "
    r"(?:results|findings|data|study|trial)"
    r"(?: of \w+ study)? (?:\w+ly )?"
    r"(?:suggest|indicate|support|show|demonstrate|confirm|provide|highlight)s?\b)"
)
_GENERAL = re.compile(r"\b(?:is|are|may|might|can|cannot|could|should|must|does|seems?|appears?|suggests?)\b")
_REPORTED = re.compile(r"\b(?:was|were|had|did)\b|\d\s*%|\d\.\d|[<=>±]")


def labelled_parts(text: str) -> list[Context]:
    """Split text at labels such as "RESULTS:" or "Results:", or at headings on lines of their own."""
    parts: list[Context] = []
    section, start = UNLABELLED, 0
    for label in _LABEL.finditer(text):
        name = (label["capitals"] or label["any"]).strip()
        shouted = name.isupper() and ":" in label[0] and re.search(r"[A-Z]{7}|[A-Z]{4} [A-Z]{4}", name)
        if shouted or is_abstract_part(name) or (len(name.split()) <= 4 and _CONCLUSION.fullmatch(name)):
            parts.append({"section": section, "text": text[start : label.start()]})
            section, start = UNLABELLED if name.lower() == "abstract" else name.upper(), label.end()
    parts.append({"section": section, "text": text[start:]})
    return [{**part, "text": " ".join(part["text"].split())} for part in parts if part["text"].strip()]


def without_conclusion(parts: list[Context], notes: list[str], *, raw: bool) -> list[Context]:
    """The parts before the conclusion. Only in `raw` text, as typed or exported, is it sought by other signs.

    What follows a conclusion (registration, funding) goes with it, but results that follow it stay.
    """
    names = [part["section"] for part in parts]
    found = [i for i, name in enumerate(names) if _CONCLUSION.fullmatch(name.strip(" :"))]
    if raw and not found:
        found = [i for i, name in enumerate(names) if i > 0 and _CLOSING.fullmatch(name)]
    if found:
        results = max((i for i, name in enumerate(names) if role_of(name) is Role.RESULTS), default=0)
        end = next((i for i in found if i > results), len(parts))
        kept = [i for i in range(end) if i not in found]
        left_out = ", ".join(name for i, name in enumerate(names) if i not in kept)
        notes.append(f"the conclusion was left out, as in training ({left_out[:200]})")
        return [parts[i] for i in kept]
    if raw and parts:
        last = parts[-1]
        # A structured abstract would label its conclusion, so there only an announced one is believed.
        text = _drop_closing_sentences(last["text"], notes, unstructured=len(parts) == 1)
        return [*parts[:-1], {**last, "text": text}]
    return parts


def _drop_closing_sentences(text: str, notes: list[str], unstructured: bool) -> str:
    """A conclusion is announced ("We conclude"), or states in general terms what the rest reported."""
    sentences = _SENTENCE.split(_COPYRIGHT.sub("", text))
    earliest = max(1, len(sentences) // 2, len(sentences) - 4)
    end = next((i for i in range(earliest, len(sentences)) if _ANNOUNCED.match(sentences[i])), len(sentences))
    if unstructured and end == len(sentences) and any(map(_REPORTED.search, sentences)):
        while end > max(earliest, 2) and _is_general(sentences[end - 1]):
            end -= 1
    if end == len(sentences):
        notes.append("no conclusion was found to leave out, so the whole abstract was read")
    else:
        notes.append(f'the conclusion was left out, as in training (from "{sentences[end][:60]}…")')
    return " ".join(sentences[:end])


def _is_general(sentence: str) -> bool:
    return bool(_GENERAL.search(sentence)) and not _REPORTED.search(sentence)
