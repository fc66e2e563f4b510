"""How the router answers `readmit_window`."""

from pathlib import Path

from medroute.readmit_window.question import QUESTION
from medroute.readmit_window.state import parse
from medroute.specialist import Route, Settings, Specialist

__all__ = ["QUESTION", "ROUTE"]


def _load(folder: Path, settings: Settings) -> Specialist:
    from medroute.readmit_window.specialist import ReadmissionPool

    return ReadmissionPool(folder, settings)


ROUTE = Route(QUESTION, lambda states, _: parse(states), _load, "trees")
