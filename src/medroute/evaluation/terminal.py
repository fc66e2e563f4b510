"""The figures as plain text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from medroute.evaluation.tables import Table, counts_sentence, tables

MOST_PROBLEMS = 10


def as_text(result: Mapping[str, Any]) -> str:
    lines = [line for qid, figures in result["questions"].items() for line in _question(qid, figures)]
    if result["problems"]:
        lines += [
            f"Records of no known question: {len(result['problems']):,}",
            *problem_lines(result["problems"]),
        ]
    return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line).rstrip() for line in lines).strip()


def problem_lines(problems: Sequence[str]) -> list[str]:
    more = [f"  and {len(problems) - MOST_PROBLEMS:,} more"] if len(problems) > MOST_PROBLEMS else []
    return [f"  {problem}" for problem in problems[:MOST_PROBLEMS]] + more


def _question(qid: str, figures: Mapping[str, Any]) -> Iterator[str]:
    title = f"{qid}, answered by {', '.join(figures['systems'])}" if figures["systems"] else qid
    yield from (title, "=" * len(title), counts_sentence(figures))
    yield from (*problem_lines(figures["problems"]), *figures["notes"], "")
    for table in tables(figures):
        yield from (table.title, *_grid(table), *filter(None, [table.note]), "")


def _grid(table: Table) -> list[str]:
    """Columns are never cut to fit. Each interval goes under its value."""
    rows = [table.header] if table.rows else []
    for cells in table.rows:
        rows.append([cell.text for cell in cells])
        if any(cell.interval for cell in cells):
            rows.append([cell.interval for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)) for row in rows]
