"""How the router answers `pubmedqa_answer`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from medroute.pubmedqa_answer.state import QUESTION, parse_state
from medroute.records.question import State
from medroute.specialist import Parsed, Route, Settings, Specialist, parse_each

__all__ = ["QUESTION", "ROUTE"]


def _parse(states: Sequence[State], settings: Settings) -> Parsed[list[dict[str, Any]]]:
    return parse_each(parse_state, states)


def _load(folder: Path, settings: Settings) -> Specialist:
    from medroute.pubmedqa_answer.specialist import load

    return load(folder, settings)


ROUTE = Route(QUESTION, _parse, _load, runtime="torch")
