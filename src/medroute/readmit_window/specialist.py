"""Answer readmission with a release's tree pool."""

from pathlib import Path

from medroute.readmit_window.features import CREDIT, derive
from medroute.readmit_window.question import QUESTION
from medroute.specialist import Scores, Settings
from medroute.trees.pool import TreePool
from medroute.trees.table import Table


class ReadmissionPool:
    """Gives the pool the derived columns too, unless, like Fiorillo's, it reads none."""

    def __init__(self, folder: Path, settings: Settings) -> None:
        self.pool = TreePool(folder, QUESTION.options, settings, CREDIT)
        self.system = self.pool.system

    def score(self, values: Table) -> Scores:
        complete = values.keys() >= set(self.pool.frame.frame_columns)
        return self.pool.score(values if complete else derive(values))
