"""The `medroute` command. Each subcommand is a module with `configure(parser)` and `run(args) -> int`.

Only the module of the command that was asked for is imported, which keeps every start quick.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from medroute import __version__
from medroute.errors import MedrouteError, RecordError
from medroute.extras import how_to_install

COMMANDS = {
    "predict": "answer a file of records",
    "check": "list a file's problems without loading a model",
    "questions": "show each question's fields, options and an example",
    "dataset": "turn a public data set into train, validation and test records",
    "train": "train a specialist for a built-in question or your own",
    "compare": "judge a candidate recipe against a base recipe",
    "evaluate": "score answers against labelled records",
    "calibrate": "refit a release's calibration on your labelled records",
    "freeze": "write a release's checksums, notice and model card",
    "verify": "name every changed, missing and extra file of a release",
    "audit": "verify a release and recompute its figures",
}
COULD_NOT_RUN = 2
INTERRUPTED = 130  # what a shell reports for Ctrl-C


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Exit status: 0 fine, 1 some records or checks failed, 2 could not run."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # users' text may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args = _parser(words[0] if words else None).parse_args(words or ["--help"])
        status: int = import_module(f"medroute.cli.{args.command}").run(args)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt as error:
        _report("Interrupted.", error)
        return INTERRUPTED
    except BrokenPipeError:  # the reader has what it wanted, as in `| head`
        _abandon_stdout()
    except OSError as error:
        names = error.filename2 or error.filename
        _report(f"{names}: {error.strerror}." if names else f"{error.strerror or error}.", error)
        _abandon_stdout()
    except ModuleNotFoundError as error:
        _report(how_to_install(error), error)
    except MemoryError as error:
        _report("Out of memory. Close other programs, or use a smaller release.", error)
    except (MedrouteError, RecordError) as error:
        _report(str(error), error)
    return COULD_NOT_RUN


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="medroute",
        description="Calibrated answers to typed medical research questions. For research only.",
        epilog="Exit status: 0 fine, 1 some records or checks failed, 2 could not run.",
    )
    parser.add_argument("--version", action="version", version=f"medroute {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, about in COMMANDS.items():
        command = commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")
        if name == chosen:
            import_module(f"medroute.cli.{name}").configure(command)
    return parser


def _report(message: str, error: BaseException) -> None:
    print(f"medroute: {message}", *getattr(error, "__notes__", ()), file=sys.stderr)


def _abandon_stdout() -> None:
    """If standard output cannot take what it holds, Python would try again at exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
