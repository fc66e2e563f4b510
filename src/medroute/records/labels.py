"""The columns of a table that evaluation and training read: the label and the subgroups."""

import re
from collections.abc import Sequence

from medroute.records.header import column
from medroute.records.question import Question

READMITTED = {"no": "0", ">30": "1", "<30": "2"}  # the UCI file's own label
_GROUPS = {
    "sex": ("sex", "gender"),
    "age_band": ("ageband", "age"),
    "race": ("race",),
    "pmcid": ("pmcid",),
    "article": ("pmid", "doi"),
}
_NAMED_GROUP = re.compile(r"group(?:[._ :]+(.+))?", re.IGNORECASE)


def label_column(header: Sequence[str], question: Question) -> int | None:
    """`label`, or the UCI file's `readmitted`."""
    return column(header, ["label", "readmitted"] if question.qid == "readmit_window" else ["label"])


def read_label(cell: str, qid: str) -> str | None:
    """The label as typed, for evaluation to match with an option. Only UCI's own words are put into ours."""
    text = cell.strip()
    return (READMITTED.get(text.lower(), text) if qid == "readmit_window" else text) or None


def named_groups(header: Sequence[str]) -> dict[str, int]:
    """The places of `group`, `group_site`, `group.site` and the like."""
    found = ((_NAMED_GROUP.fullmatch(name), place) for place, name in enumerate(header))
    return {match[1] or "group": place for match, place in found if match}


def group_columns(header: Sequence[str]) -> dict[str, int]:
    """Each subgroup's place: the usual ones by their usual names, and those that the user marked."""
    usual = {group: column(header, names) for group, names in _GROUPS.items()}
    return {group: place for group, place in usual.items() if place is not None} | named_groups(header)


def read_group(names: tuple[str, ...], cells: tuple[str, ...]) -> dict[str, str]:
    """One row's subgroups, spelt as in the records of `medroute dataset`."""
    group = {}
    for name, cell in zip(names, map(str.strip, cells), strict=True):
        if cell in ("", "?"):
            if name not in ("pmcid", "article"):  # two unknown articles are not the same one
                group[name] = "unknown"
        elif name == "sex":
            group[name] = {"f": "Female", "m": "Male"}.get(cell.lower(), cell.title())
        elif name == "age_band" and (years := re.fullmatch(r"(\d{1,3})(?:[.,]\d*)?", cell)):
            decade = min(int(years[1]) // 10 * 10, 90)
            group[name] = f"[{decade}-{decade + 10})"
        else:
            group[name] = cell
    return group
