"""Answers `evidence_effect`: select, read in one arm order or both, and quote."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from medroute.errors import RecordError
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.presence import check_presence
from medroute.evidence_effect.prompt import Prompt
from medroute.evidence_effect.ranker import RANKER, Ranker
from medroute.evidence_effect.readings import Reading, reading_for
from medroute.reader.panel import load_panel, mean_of_probabilities
from medroute.reader.relevance import relevance
from medroute.records.record import Quote
from medroute.release.locate import locate
from medroute.release.manifest import check
from medroute.specialist import Floats, Scores, Settings

QUOTES = 3
MIRROR = [1, 0, 2]


class EvidenceSpecialist:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.panel = load_panel(folder, settings)
        self.system, self.guards = self.panel.system, settings.guards
        self.ranker = _ranker(folder)
        self.reads = [
            reading_for(reader, self.panel.max_len, self.ranker, folder) for reader in self.panel.readers
        ]
        self.index = lru_cache(64)(Index)

    def score(self, values: Sequence[Prompt]) -> Scores:
        scores = Scores(np.zeros((len(values), 3)), [0] * len(values))
        plans: dict[int, tuple[Index, list[bool], list[list[Reading]]]] = {}
        for row, prompt in enumerate(values):
            index, orders = self.index(prompt.article), self._orders(prompt)
            try:
                notes = check_presence(self.ranker, index, prompt) if self.guards else []
                asked = [prompt.swapped() if swapped else prompt for swapped in orders]
                readings = [[read(index, one) for one in asked] for read in self.reads]
            except RecordError as error:
                scores.errors[row] = str(error)
                continue
            plans[row] = index, orders, readings
            scores.notes[row] = notes + readings[0][0].notes
        logits: dict[int, list[Floats]] = {row: [] for row in plans}
        for number, reader in enumerate(self.panel.readers):
            outputs = iter(reader.run([one.tokens for *_, each in plans.values() for one in each[number]]))
            for row, (index, orders, readings) in plans.items():
                for swapped, reading in zip(orders, readings[number], strict=True):
                    output = next(outputs)
                    one = reader.option_logits([output], 3)[0]
                    logits[row].append(one[MIRROR] if swapped else one)
                    if row not in scores.evidence:
                        cloze = reader.config.head == "cloze"
                        scores.evidence[row] = _quotes(index, reading, relevance(output) if cloze else 0.0)
        for row, each in logits.items():
            scores.logits[row], scores.passes[row] = mean_of_probabilities(each), len(each)
        return scores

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
