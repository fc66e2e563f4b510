"""Answer readmission with a release's tree pool."""

from pathlib import Path

from medroute.readmit_window.question import QUESTION
from medroute.specialist import Scores, Settings
from medroute.trees.pool import TreePool
from medroute.trees.table import Table


class ReadmissionPool:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.pool = TreePool(folder, QUESTION.options, settings)
        self.system = self.pool.system

    def score(self, values: Table) -> Scores:
        return self.pool.score(values)
