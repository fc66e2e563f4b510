"""Answers kept as they come, so that the same command resumes after a kill, Ctrl-C or a full disk.

`OUT.partial` holds the answers so far. `OUT.progress` holds a line that describes the run, then a checkpoint
a batch: a hash of its records, and the length and checksum of its answers. A later run reads its input again
and reuses each batch whose checkpoint still holds, up to the first that does not. So a torn write, an edited
record and an edited article are all noticed in the same way, and standard input resumes too.
"""

import hashlib
import os
import sys
import zlib
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, Self

import msgspec

from medroute.errors import MedrouteError
from medroute.records.jsonl import decode_answer, encode_answers
from medroute.router.batches import Batch, Results

Answered = Generator[tuple[Batch, Results], None, None]
_encode = msgspec.json.Encoder(enc_hook=str).encode


class _Checkpoint(msgspec.Struct):
    records: str
    size: int
    checksum: int


def journal_files(out: Path) -> tuple[Path, Path]:
    """Where the answers so far and their checkpoints are kept."""
    return out.with_name(f"{out.name}.partial"), out.with_name(f"{out.name}.progress")


class Journal:
    """The saved work for one output. Only one run at a time can hold it."""

    def __init__(self, out: Path, run: Mapping[str, Any], say: Callable[[str], None]) -> None:
        """`run` is everything but the records that answers depend on; `say` tells the user what is reused."""
        self.partial, self._progress = journal_files(out)
        self._run = dict(run)
        self._say = say
        self._log = _open_locked(self._progress, out)
        self._answers = _open(self.partial)
        self._log_end = self._answers_end = 0  # of what is known to be right

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """Leave saved work for the next run, and nothing else."""
        saved = error is not None and os.fstat(self._answers.fileno()).st_size > 0
        with suppress(OSError):  # a full disk has been reported already
            self._answers.close()
        if saved and error is not None:
            error.add_note(f"The answers so far are kept in {self.partial.name}; the same command resumes.")
        else:
            self.partial.unlink(missing_ok=True)
            if sys.platform == "win32":  # which deletes no open file
                self._log.close()
            self._progress.unlink(missing_ok=True)
        with suppress(OSError):
            self._log.close()

    def resume(self, batches: Iterable[Batch], answer: Callable[[Iterable[Batch]], Answered]) -> Answered:
        """Every batch with its results: first those saved, then new ones from `answer`, which are saved."""
        rest, reused = iter(batches), 0
        same_run = self._is_same_run()
        while same_run and (checkpoint := self._next_checkpoint()) and (batch := next(rest, None)):
            if (results := self._replay(checkpoint, batch)) is None:
                rest = chain([batch], rest)
                break
            reused += len(results)
            yield batch, results
        if reused:
            self._say(f"Resumed: {reused:,} records were done already.")
        for number, (batch, results) in enumerate(answer(rest)):
            if number == 0:  # only now, so that a run that cannot start costs no saved work
                self._drop_the_rest()
            self._append(batch, results)
            yield batch, results

    def seal(self) -> None:
        """Make `partial` hold this run's answers and no more, safely on disk."""
        self._answers.truncate(self._answers_end)
        os.fsync(self._answers.fileno())
        if sys.platform == "win32":  # which renames no open file
            self._answers.close()

    def _is_same_run(self) -> bool:
        try:
            earlier = msgspec.json.decode(self._log.readline(), type=dict[str, Any])
        except ValueError:
            return False
        if changed := [name for name, value in self._run.items() if earlier.get(name) != value]:
            self._say(f"Starting over: since the interrupted run, this changed: {', '.join(changed)}.")
        return not changed

    def _next_checkpoint(self) -> _Checkpoint | None:
        line = self._log.readline()
        with suppress(ValueError):
            return msgspec.json.decode(line, type=_Checkpoint) if line.endswith(b"\n") else None
        return None

    def _replay(self, checkpoint: _Checkpoint, batch: Batch) -> Results | None:
        if checkpoint.records != _fingerprint(batch):
            self._say("The input changed since the interrupted run; answering again from the change on.")
            return None
        lines = self._answers.read(checkpoint.size)
        if zlib.crc32(lines) != checkpoint.checksum:
            return None
        self._log_end, self._answers_end = self._log.tell(), self._answers.tell()
        return [decode_answer(line) for line in lines.splitlines()]

    def _drop_the_rest(self) -> None:
        for file, end in (self._log, self._log_end), (self._answers, self._answers_end):
            file.seek(end)
            file.truncate()
        if self._log_end == 0:
            self._log.write(_encode(self._run) + b"\n")

    def _append(self, batch: Batch, results: Results) -> None:
        lines = encode_answers(results)
        checkpoint = _Checkpoint(_fingerprint(batch), len(lines), zlib.crc32(lines))
        for file, data in (self._answers, lines), (self._log, _encode(checkpoint) + b"\n"):
            file.write(data)
            file.flush()
        self._answers_end += len(lines)


def _fingerprint(batch: Batch) -> str:
    return hashlib.sha256(_encode(batch.given)).hexdigest()


def _open(path: Path) -> BinaryIO:
    """For reading and writing anywhere, whether or not it exists, and never through a link."""
    flags = os.O_CREAT | getattr(os, "O_NOFOLLOW", 0)
    return open(path, "r+b", opener=lambda name, mode: os.open(name, mode | flags, 0o666))


def _open_locked(path: Path, out: Path) -> BinaryIO:
    """The system drops the lock when its process ends, however it ends."""
    file = _open(path)
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):  # else its holder has just deleted it
            return file
    except (BlockingIOError, PermissionError, FileNotFoundError):
        pass
    except OSError:  # a network file system that has no locks
        return file
    file.close()
    raise MedrouteError(f"Another run is writing {out}. Wait for it, or choose another --out.")
