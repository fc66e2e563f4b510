"""The question, its parser and the way to its specialist."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from medroute.evidence_effect.prompt import QUESTION, Prompt, parse_prompt
from medroute.records.question import State
from medroute.specialist import Parsed, Route, Settings, Specialist, parse_each


def _parse(states: Sequence[State], settings: Settings) -> Parsed[list[Prompt]]:
    return parse_each(partial(parse_prompt, guards=settings.guards), states)


def _load(folder: Path, settings: Settings) -> Specialist:
    from medroute.evidence_effect.specialist import EvidenceSpecialist

    return EvidenceSpecialist(folder, settings)


ROUTE = Route(QUESTION, _parse, _load, "torch")

__all__ = ["QUESTION", "ROUTE"]
