"""The readers that a question's calibration file names, and the mean of their probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from medroute.errors import MedrouteError, RecordError
from medroute.reader.engine import Reader
from medroute.reader.sequence import Tokens
from medroute.records.question import State
from medroute.release.manifest import inside
from medroute.specialist import Floats, Scores, Settings


class _Keys(msgspec.Struct):
    system: str
    single_pass_systems: list[str] | None = None
    swap_averaging: bool = False
    sort_arms: bool = False
    max_len: int | None = None


@dataclass(frozen=True)
class Panel:
    """What `calibration.json` says about reading, with its readers loaded."""

    system: str
    readers: list[Reader]
    swap_averaging: bool
    sort_arms: bool  # read the arms in alphabetical order, and mirror the answer back
    max_len: int  # the calibration file's, or else the shortest of the readers'

    def score(
        self, states: Sequence[State], encode: Callable[[Reader, State, int], Tokens], options: int, what: str
    ) -> Scores:
        """One pass a reader over `encode(reader, state, max_len)`. `what` is the text's name in notes."""
        scores = Scores(np.zeros((len(states), options)), [len(self.readers)] * len(states))
        encoded: dict[int, list[Tokens]] = {}
        for row, state in enumerate(states):
            try:
                encoded[row] = [encode(reader, state, self.max_len) for reader in self.readers]
            except RecordError as error:
                scores.errors[row] = str(error)
                continue
            if any(tokens.cut for tokens in encoded[row]):
                scores.notes[row] = [f"the {what} was cut to fit the reader's {self.max_len} tokens"]
        logits = [
            reader.option_logits(reader.run([each[number] for each in encoded.values()]), options)
            for number, reader in enumerate(self.readers)
        ]
        scores.logits[list(encoded)] = mean_of_probabilities(logits)
        return scores


def load_panel(folder: Path, settings: Settings) -> Panel:
    """Load the readers in a question's folder: `single_pass_systems`, or else `system`."""
    path = folder / "calibration.json"
    try:
        keys = msgspec.json.decode(path.read_bytes(), type=_Keys)
    except (OSError, msgspec.DecodeError) as error:
        raise MedrouteError(f"{path} does not name a reader: {error}. Get the release again.") from None
    readers = [Reader(inside(folder, name), settings) for name in keys.single_pass_systems or [keys.system]]
    max_len = keys.max_len or min(reader.config.max_len for reader in readers)
    return Panel(keys.system, readers, keys.swap_averaging, keys.sort_arms, max_len)


def mean_of_probabilities(logits: Sequence[Floats]) -> Floats:
    """The logarithm of the mean softmax of several (rows, options) arrays: readers, or arm orders."""
    stacked = np.stack(logits)
    logs = stacked - np.logaddexp.reduce(stacked, axis=-1, keepdims=True)
    mean: Floats = np.logaddexp.reduce(logs, axis=0) - np.log(len(logits))
    return mean
