"""Answers `evidence_effect`: select, read in one arm order or both, and quote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np

from medroute.errors import RecordError
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.presence import DOUBTFUL_RANGE, check_presence
from medroute.evidence_effect.prompt import QUESTION, Prompt
from medroute.evidence_effect.ranker import RANKER, Ranker
from medroute.evidence_effect.readings import Reading, reading_for
from medroute.reader.panel import doubtful, load_panel, mean_of_probabilities
from medroute.reader.relevance import relevance
from medroute.records.record import Quote
from medroute.release.locate import locate
from medroute.release.manifest import check
from medroute.specialist import Floats, Scores, Settings

QUOTES = 3
MIRROR = list(QUESTION.mirror or ())


@dataclass
class _Plan:
    """One prompt's forward passes, and what has come of them."""

    index: Index
    doubts: list[str]
    passes: list[list[tuple[bool, Reading]]]  # for each reader: are the arms exchanged, and the input
    logits: list[Floats] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)


class EvidenceSpecialist:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.panel = load_panel(folder, settings)
        self.system, self.guards = self.panel.system, settings.guards
        self.ranker = _ranker(folder)
        self.reads = [
            reading_for(reader, self.panel.max_len, self.ranker, folder) for reader in self.panel.readers
        ]
        # Laya's head keeps the published procedure's probabilities, since a real prompt can be doubted too.
        self.may_doubt = all(reader.config.head == "cloze" for reader in self.panel.readers)
        self.index = lru_cache(64)(Index)

    def score(self, values: Sequence[Prompt]) -> Scores:
        scores = Scores(np.zeros((len(values), 3)), [0] * len(values))
        plans: dict[int, _Plan] = {}
        for row, prompt in enumerate(values):
            try:
                plans[row] = self._plan(prompt)
            except RecordError as error:
                scores.errors[row] = str(error)
        for number, reader in enumerate(self.panel.readers):
            passes = [(plan, *one) for plan in plans.values() for one in plan.passes[number]]
            outputs = reader.run([reading.tokens for _, _, reading in passes])
            for (plan, swapped, reading), output in zip(passes, outputs, strict=True):
                logits = reader.option_logits([output], 3)[0]
                plan.logits.append(logits[MIRROR] if swapped else logits)
                judged = relevance(output) if reader.config.head == "cloze" else 0.0
                plan.quotes = plan.quotes or _quotes(plan.index, reading, judged)
        for row, plan in plans.items():
            logits = mean_of_probabilities(plan.logits)
            scores.logits[row] = (
                doubtful(logits, DOUBTFUL_RANGE) if plan.doubts and self.may_doubt else logits
            )
            scores.passes[row], scores.evidence[row] = len(plan.logits), plan.quotes
            scores.notes[row] = plan.doubts + plan.passes[0][0][1].notes
        return scores

    def _plan(self, prompt: Prompt) -> _Plan:
        index = self.index(prompt.article)
        doubts = check_presence(self.ranker, index, prompt) if self.guards else []
        asked = [(swapped, prompt.swapped() if swapped else prompt) for swapped in self._orders(prompt)]
        passes = [[(swapped, read(index, one)) for swapped, one in asked] for read in self.reads]
        return _Plan(index, doubts, passes)

    def _orders(self, prompt: Prompt) -> list[bool]:
        """For each pass: are the arms exchanged?

        With `sort_arms` a prompt and its mirror image become the same input, so one pass is enough for
        their answers to mirror each other exactly.
        """
        one, other = (" ".join(arm.casefold().split()) for arm in (prompt.intervention, prompt.comparator))
        first = self.panel.sort_arms and (one, prompt.intervention) > (other, prompt.comparator)
        same = prompt.intervention == prompt.comparator
        both = self.panel.sort_arms if same else self.panel.swap_averaging
        return [first, not first] if both else [first]


def _ranker(folder: Path) -> Ranker:
    """A release without a sentence ranker, such as Fiorillo's, borrows the embedded one for its quotes."""
    if not (folder / RANKER).exists():
        folder = locate(None) / "evidence_effect"
        check(folder.parent, folder.name)
    return Ranker.load(folder / RANKER)


def _quotes(index: Index, reading: Reading, judged: Floats | float) -> list[Quote]:
    """The best sentences seen, by the ranker's log-probability plus the log-odds that the reader judged."""
    order = np.argsort(-(np.array(list(reading.seen.values())) + judged), kind="stable")
    best = (index.sentences[list(reading.seen)[at]] for at in order[:QUOTES])
    return [Quote(one.text, one.start, one.end, one.section.name) for one in best]
