"""Libraries that prediction does not need are installed on request, as extras."""

from importlib import import_module
from types import ModuleType

from medroute.errors import MedrouteError


def need(module: str, extra: str) -> ModuleType:
    """Import `module`, or say which extra brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MedrouteError(
            f"This needs {error.name}, which is not installed. "
            f'In medroute\'s checkout, run: pip install -c constraints.txt ".[{extra}]"'
        ) from error
