"""What to tell someone about their examples before training, and about the model afterwards."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from medroute.errors import MedrouteError
from medroute.evaluation.metrics import summary
from medroute.evaluation.overlap import find_overlap
from medroute.records.fields import listed
from medroute.records.question import Question
from medroute.records.record import Record
from medroute.specialist import Floats

FEWEST = {"training": 20, "validation": 10}  # fewer are refused
FEW = {"training": 100, "validation": 50}  # fewer are reported
FEW_OF_AN_OPTION = 10
Warn = Callable[[str], None]


def check_counts(
    question: Question, train: Sequence[Record], validation: Sequence[Record], warn: Warn
) -> None:
    for role, records in (("training", train), ("validation", validation)):
        if len(records) < FEWEST[role]:
            raise MedrouteError(
                f"Too few examples: {len(records)} {role} records. Give at least {FEWEST[role]}, "
                f"and better {FEW[role]} or more."
            )
        if len(records) < FEW[role]:
            warn(f"Only {len(records)} {role} records; with fewer than {FEW[role]}, expect a rough model.")
    if none := _options_with(question, train, range(1)):
        raise MedrouteError(
            f"No training record has the label {listed(none)}. Add examples, or take it out of the question."
        )
    if few := _options_with(question, train, range(FEW_OF_AN_OPTION)):
        warn(f"Fewer than {FEW_OF_AN_OPTION} training records have the label {listed(few)}.")
    if none := _options_with(question, validation, range(1)):
        warn(f"No validation record has the label {listed(none)}, so its probability is unchecked.")


def _options_with(question: Question, records: Sequence[Record], counts: range) -> list[str]:
    found = Counter(record.label for record in records)
    return [option for index, option in enumerate(question.options) if found[index] in counts]


def without_copies(
    train: Sequence[Record], validation: Sequence[Record], warn: Warn, *, text: bool
) -> list[Record]:
    """The validation records that are not training records: calibrating on those breeds overconfidence."""
    same = find_overlap(train, validation, text=False)
    copies = set(same.evaluation) if len(same.evaluation) > same.by_chance else set()
    kept = [record for row, record in enumerate(validation) if row not in copies]
    overlap = (
        f"The splits overlap: {len(copies):,} of {len(validation):,} validation records are training records"
    )
    if copies and len(kept) < FEWEST["validation"]:
        raise MedrouteError(f"{overlap}. Give validation records that the model does not learn from.")
    if copies:
        warn(f"{overlap}. They are left out of calibration.")
    if text and (near := find_overlap(train, kept).evaluation):
        warn(
            f"The splits overlap: {len(near):,} of {len(kept):,} validation records share half of their text "
            "with a training record. Unless that is a common template, the validation figures are too good."
        )
    return kept


def compare_with_prior(
    probabilities: Floats, loss: float, train: Sequence[Record], validation: Sequence[Record]
) -> tuple[bool, str]:
    """Whether the model beats the prior by more than chance (one-sided, 95%), and the figures in words.

    `loss` is the out-of-fold log loss. The prior is the better of the two splits' label shares.
    """
    labels, options = np.array([record.label for record in validation]), probabilities.shape[1]
    shares = [
        np.bincount([r.label for r in some], minlength=options) / len(some) for some in (train, validation)
    ]
    prior = min((-np.log(share[labels]) for share in shares), key=np.mean)
    gains = prior + np.log(np.maximum(probabilities[np.arange(len(labels)), labels], 1e-12))
    better = prior.mean() - loss > 1.645 * gains.std(ddof=1) / np.sqrt(len(labels))
    accuracy = summary(probabilities, labels)["accuracy"]
    return bool(better), (
        f"log loss {loss:.3f} against the prior's {prior.mean():.3f}, and accuracy {accuracy:.3f} "
        f"against the majority class's {shares[1].max():.3f}, on {len(labels):,} validation records"
    )
