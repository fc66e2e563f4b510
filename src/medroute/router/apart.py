"""Run a specialist in a child process, where its libraries cannot clash with this one's.

The child is a plain subprocess, not multiprocessing, so a script that uses medroute needs no `__main__`
guard. Pickles pass only between these two processes, over the child's standard input and output.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from medroute.errors import MedrouteError
from medroute.specialist import Scores, Settings

_START = "import sys; sys.path[:] = sys.argv[1:]; from medroute.router.apart import serve; serve()"


class ChildSpecialist:
    """Stands in for the specialist of a question's folder, which a child process holds."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._qid = folder.name
        self._command = [sys.executable, "-c", _START, *map(str, sys.path)]
        self._opening = (folder, replace(settings, own_process=True))
        self.system = self._start()

    def score(self, values: Any) -> Scores:
        if self._child.poll() is not None:  # stopped by an interrupted call
            self._start()
        scores: Scores = self._ask(values)
        return scores

    def _start(self) -> str:
        self._child = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._stop = weakref.finalize(self, _stop, self._child)
        return str(self._ask(self._opening))

    def _ask(self, request: Any) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump(request, self._child.stdin, pickle.HIGHEST_PROTOCOL)
            self._child.stdin.flush()
            reply = pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError) as error:
            self._stop()
            raise MedrouteError(
                f"The process that answers {self._qid} ended early, perhaps for lack of memory. Run again."
            ) from error
        except BaseException:  # its reply, still to come, must never be taken for the next batch's
            self._stop()
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply


def _stop(child: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), child:
        child.kill()


def serve() -> None:
    """The child: load one specialist, then score each batch that arrives until the parent goes."""
    from medroute.router.routes import routes

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    specialist = None
    try:
        while True:
            request = pickle.load(sys.stdin.buffer)
            reply: Any
            try:
                if specialist is None:
                    folder, settings = request
                    specialist = routes(folder.parent)[folder.name].load(folder, settings)
                    reply = specialist.system
                else:
                    reply = specialist.score(request)
            except (MedrouteError, OSError, MemoryError) as error:
                reply = error
            pickle.dump(reply, replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        os._exit(0)
