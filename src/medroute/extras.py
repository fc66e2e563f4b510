"""Libraries that prediction does not need are installed on request, as extras."""

from importlib import import_module
from types import ModuleType

from medroute.errors import MedrouteError

EXTRA_OF = {"sklearn": "evaluate", "peft": "train", "ray": "ray"}


def need(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MedrouteError(how_to_install(error, extra)) from error


def how_to_install(error: ModuleNotFoundError, extra: str | None = None) -> str:
    """The command that brings a missing library."""
    library = str(error.name).partition(".")[0]
    extra = extra or EXTRA_OF.get(library)
    target = f'".[{extra}]"' if extra else "."
    return (
        f"This needs {library}, which is not installed. "
        f"In medroute's checkout, run: pip install -c constraints.txt {target}"
    )
