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
        self,
        states: Sequence[State],
        encode: Callable[[Reader, State, int], list[Tokens]],
        options: int,
        what: str,
    ) -> Scores:
        """A pass for each of `encode(reader, state, max_len)`. `what` is the text's name in notes."""
        scores = Scores(np.zeros((len(states), options)), [0] * len(states))
        encoded: dict[int, list[list[Tokens]]] = {}
        for row, state in enumerate(states):
            try:
                encoded[row] = [encode(reader, state, self.max_len) for reader in self.readers]
            except RecordError as error:
                scores.errors[row] = str(error)
                continue
            scores.passes[row] = sum(map(len, encoded[row]))
            if any(tokens.cut for passes in encoded[row] for tokens in passes):
                scores.notes[row] = [f"the {what} was cut to fit the reader's {self.max_len} tokens"]
        logits: dict[int, list[Floats]] = {row: [] for row in encoded}
        for number, reader in enumerate(self.readers):
            passes = [(row, tokens) for row, each in encoded.items() for tokens in each[number]]
            outputs = reader.run([tokens for _, tokens in passes])
            for (row, _), one in zip(passes, reader.option_logits(outputs, options), strict=True):
                logits[row].append(one)
        for row, found in logits.items():
            scores.logits[row] = mean_of_probabilities(found)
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


def doubtful(logits: Floats, widest: float) -> Floats:
    """The same ranking of the options without the confidence: the logits' range is at most `widest`."""
    return logits * min(1.0, widest / (float(logits.max() - logits.min()) or 1.0))
