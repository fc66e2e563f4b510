"""What a run tells its user on standard error: a progress bar on a terminal, and a closing count."""

import sys
from functools import partial
from pathlib import Path

from medroute.records.read import count_records
from medroute.records.record import Failure
from medroute.runs.journal import Answered

_ERRORS_SHOWN = 3


class Progress:
    """Counts the answers that pass through `watch`."""

    def __init__(self, source: Path) -> None:
        self.answered = self.failed = self._marked = 0
        self._errors: list[str] = []
        self._bar = None
        if sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(
                total=_count(source), unit=" records", leave=False, dynamic_ncols=True, smoothing=0.1
            )

    def watch(self, answered: Answered) -> Answered:
        for batch, results in answered:
            errors = [result.error for result in results if isinstance(result, Failure)]
            self.failed += len(errors)
            self.answered += len(results) - len(errors)
            self._marked += sum(1 for r in results if not isinstance(r, Failure) and r.needs_review)
            self._errors = (self._errors + errors)[:_ERRORS_SHOWN]
            if self._bar is not None:
                self._bar.update(len(results))
            yield batch, results

    def say(self, message: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        print(message, file=sys.stderr)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def summary(self) -> str:
        lines = list(self._errors)
        if self.failed > len(lines):
            lines.append(f"... and {self.failed - len(lines):,} more, each in its place among the answers.")
        marked = f", {self._marked:,} marked for review" if self._marked else ""
        return "\n".join([*lines, f"{self.answered:,} answered, {self.failed:,} failed{marked}."])


def _count(source: Path) -> int | None:
    """About how many records a file holds, for the bar alone. JSON Lines holds one a line."""
    if (count := count_records(source)) is not None or not source.is_file() or source.suffix == ".xlsx":
        return count
    with source.open("rb") as file:
        return sum(block.count(b"\n") for block in iter(partial(file.read, 1 << 20), b""))
