"""Where answers go. A file appears under its name only when it is complete; a pipe gets them as they come."""

import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

from medroute.errors import MedrouteError
from medroute.records.jsonl import encode_answers
from medroute.records.question import Question
from medroute.records.record import Answer, Failure, Record
from medroute.records.write import SUFFIXES, write_answers
from medroute.runs.journal import Answered, Journal, journal_files

# Under any other name, the answers are JSON Lines.
_NOT_WRITTEN = {".xls", ".xlsm", ".ods", ".parquet", ".pdf", ".docx", ".xml", ".ris", ".nbib", ".gz", ".zip"}


class Output:
    """The place that --out names, checked before any work is done."""

    def __init__(self, name: str, questions: Mapping[str, Question]) -> None:
        named = Path(name).expanduser()
        self._questions = questions
        self._suffix = named.suffix.lower()
        if self._suffix in _NOT_WRITTEN:
            raise MedrouteError(f"Cannot write {self._suffix} files; use {', '.join(['.jsonl', *SUFFIXES])}.")
        if named.is_dir() or name.endswith(("/", os.sep)):
            raise MedrouteError(f"--out {name} is a folder. Name a file, such as {named / 'answers.jsonl'}.")
        device = str(named.parent) in ("/dev", "/dev/fd") or (named.exists() and not named.is_file())
        self.streams = name == "-" or device
        self.path = named if self.streams else named.resolve()  # through a link, to its target
        self._draft = self.path.with_name(f"{self.path.name}.partial.tmp")
        if not self.streams:
            _check_writable(self.path)

    def protect(self, inputs: Iterable[str | Path]) -> None:
        """Refuse to write over any of `inputs`, by whatever name."""
        written = [self.path] if self.streams else [self.path, self._draft, *journal_files(self.path)]
        taken = {_identity(path, sys.stdout.fileno) for path in written} - {None}
        for path in inputs if taken else ():
            if _identity(path, sys.stdin.fileno) in taken:
                name = "the file on standard input" if str(path) == "-" else path
                raise MedrouteError(f"The answers would overwrite the input, {name}. Choose another --out.")

    def stream(self, answered: Answered) -> None:
        """Write to standard output, a pipe or a device."""
        if self._suffix in SUFFIXES:
            write_answers(_pairs(answered), self.path, self._suffix, self._questions)
            return
        with nullcontext(sys.stdout.buffer) if str(self.path) == "-" else self.path.open("wb") as file:
            for _, results in answered:
                file.write(encode_answers(results))
                file.flush()

    def save(self, answered: Answered, journal: Journal) -> None:
        """Write a file. An earlier one is replaced in one step, at the very end."""
        try:
            self._keep_permissions(journal.partial)
            if self._suffix in SUFFIXES:
                self._draft.touch()
                self._keep_permissions(self._draft)
                write_answers(_pairs(answered), self._draft, self._suffix, self._questions)
                with self._draft.open("r+b") as file:
                    os.fsync(file.fileno())
                self._draft.replace(self.path)
            else:
                for _ in answered:  # the journal writes them
                    pass
                journal.seal()
                journal.partial.replace(self.path)
        except OSError as error:
            error.filename = error.filename or str(self.path)  # a failed write names no file
            raise
        finally:
            self._draft.unlink(missing_ok=True)

    def _keep_permissions(self, successor: Path) -> None:
        with suppress(OSError):  # no earlier output, or a file system without permissions
            shutil.copymode(self.path, successor)


def _pairs(answered: Answered) -> Iterator[tuple[Record | Failure, Answer | Failure]]:
    for batch, results in answered:
        yield from zip(batch.given, results, strict=True)


def _check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise MedrouteError(f"Cannot write {path}: there is no folder {path.parent}. Create it first.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise MedrouteError(f"Cannot write {path}: permission denied. Choose another --out.")


def _identity(path: str | Path, standard: Callable[[], int]) -> tuple[int, int] | None:
    """What a regular file is, under any of its names. "-" is the standard stream."""
    try:
        found = os.fstat(standard()) if str(path) == "-" else Path(path).stat()
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if stat.S_ISREG(found.st_mode) else None
