"""RIS and MEDLINE exports. Both are lines of `TAG - value`, where a value may run on over further lines."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from medroute.records.jsonl import MAX_RECORD_BYTES
from medroute.records.references import Reference
from medroute.records.rows import NOT_UTF8, TOO_LONG, is_text

# A byte-order mark may start any line where exports were joined end to end.
_RIS_TAG = re.compile(r"\ufeff?([A-Z][A-Z0-9])(?:[ \xa0]{2}[-–]| -(?=\s|$))(.*)", re.DOTALL)
_MEDLINE_TAG = re.compile(r"\ufeff?(?=[A-Z ]{4}-)([A-Z]{2,4}) *-(.*)", re.DOTALL)


@dataclass
class _Entry:
    """One reference's tags, each with its values, each value as its lines."""

    line: int
    tags: dict[str, list[list[str]]] = field(default_factory=dict)
    size: int = 0

    def values(self, tag: str) -> list[str]:
        joined = (" ".join(filter(None, lines)) for lines in self.tags.get(tag, []))
        return [value for value in joined if value]

    def first(self, *tags: str) -> str:
        value = next((value for tag in tags for value in self.values(tag)), "")
        return value.encode(errors="replace").decode()


def read_medline(lines: Iterable[str]) -> Iterator[Reference]:
    """PubMed's own format: .nbib, or .txt from "Save" as "PubMed"."""
    for entry in _entries(lines, _MEDLINE_TAG, "PMID"):
        dois = [value for tag in ("LID", "AID") for value in entry.values(tag) if value.endswith(" [doi]")]
        reference = Reference(
            entry.line,
            pmid=entry.first("PMID"),
            doi=_doi(dois[0].removesuffix(" [doi]")) if dois and is_text(dois[0]) else "",
            title=entry.first("TI", "BTI"),
            first_author=entry.first("FAU", "AU", "CN"),
            year=entry.first("DP")[:4],
            journal=entry.first("JT", "TA"),
        )
        yield _with_abstract(reference, entry, entry.values("AB") or entry.values("OAB")[:1])


def read_ris(lines: Iterable[str]) -> Iterator[Reference]:
    """RIS as Embase, Ovid, Scopus, Zotero and EndNote write it."""
    last = None
    for entry in _entries(lines, _RIS_TAG, "TY"):
        if last:
            yield last
        from_pubmed = re.search(r"pubmed|medline|nlm", entry.first("DB") + entry.first("DP"), re.IGNORECASE)
        numbers = [entry.first("C5"), entry.first("AN") if from_pubmed else ""]  # Embase's PMID is in C5
        last = Reference(
            entry.line,
            pmid=next((number for number in numbers if re.fullmatch(r"[1-9]\d{4,7}", number)), ""),
            doi=_doi(entry.first("DO")),
            title=entry.first("TI", "T1"),
            first_author=entry.first("AU", "A1"),
            year=entry.first("PY", "Y1", "DA")[:4],
            journal=entry.first("JF", "T2", "JO", "JA"),
        )
        _with_abstract(last, entry, entry.values("AB") or entry.values("N2"))
    if last:
        if "ER" not in entry.tags:
            last.problem = last.problem or "the file ends inside this reference (no ER line); export it again"
        yield last


def _entries(lines: Iterable[str], pattern: re.Pattern[str], opening: str) -> Iterator[_Entry]:
    """Gather the lines from one opening tag to the next. Text outside any reference is passed over."""
    entry: _Entry | None = None
    value: list[str] = []
    for number, line in enumerate(lines, 1):
        tagged = pattern.match(line)
        if tagged and (entry is None or tagged[1] == opening or ("ER" in entry.tags and tagged[1] != "ER")):
            if entry:
                yield entry
            entry = _Entry(number)
        if entry is None:
            continue
        entry.size += len(line)
        if tagged and (entry.size <= MAX_RECORD_BYTES or tagged[1] == "ER"):
            value = [tagged[2].strip()]
            entry.tags.setdefault(tagged[1], []).append(value)
        elif entry.size <= MAX_RECORD_BYTES:
            value.append(line.strip())
    if entry:
        yield entry


def _with_abstract(reference: Reference, entry: _Entry, paragraphs: list[str]) -> Reference:
    if entry.size > MAX_RECORD_BYTES:
        reference.problem = TOO_LONG
    elif not all(map(is_text, paragraphs)):
        reference.problem = NOT_UTF8
    else:
        reference.abstract = [("", paragraph) for paragraph in paragraphs]
    return reference


def _doi(text: str) -> str:
    found = re.search(r"10\.\d{4,9}/\S+", text)
    return found[0] if found else ""
