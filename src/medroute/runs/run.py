"""One run, from a file of records to its answers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from medroute.errors import MedrouteError
from medroute.records.record import Failure, Record
from medroute.router.batches import Batch, screen
from medroute.runs.job import OpenJob
from medroute.runs.journal import Answered, Journal
from medroute.runs.output import Output
from medroute.runs.progress import Progress

Engine = Callable[[Iterable[Batch]], Answered]


def run(
    records: Iterable[Record | Failure], job: OpenJob, engine: Engine, output: Output, progress: Progress
) -> None:
    """Answer the records with `engine`. A run to a file goes on from where an earlier one stopped."""
    batches = _at_least_one(screen(records, job.release.routes))
    if output.streams:
        with closing(engine(batches)) as answered:
            output.stream(progress.watch(answered))
        return
    with (
        Journal(output.path, job.identity, progress.say) as journal,
        closing(journal.resume(batches, engine)) as answered,
    ):
        output.save(progress.watch(answered), journal)


def answer_here(batches: Iterable[Batch], job: OpenJob, source: Path) -> Answered:
    """The engine of a run without Ray. `source` is the records' file, if they have one."""
    trees = set(job.release.tree_qids)
    for batch in batches:
        if trees:
            qids = {record.qid for record in batch.screened if isinstance(record, Record)}
            if qids - trees:  # torch is about to load: the last moment for trees to share its process
                job.release.load_trees(qid for qid in trees - qids if _names(source, qid))
                trees.clear()
        yield batch, job.answer(batch.screened)


def _names(source: Path, qid: str) -> bool:
    """Whether a file holds this word, as a mixed file holds each of its qids. A pipe cannot be asked."""
    if not source.is_file():
        return False
    with source.open("rb") as file:
        return any(qid.encode() in line for line in iter(partial(file.readline, 1 << 20), b""))


def _at_least_one(batches: Iterator[Batch]) -> Iterator[Batch]:
    """An empty input is most often a failure further up a pipe, and must not replace earlier answers."""
    empty = True
    for batch in batches:
        empty = False
        yield batch
    if empty:
        raise MedrouteError("The input holds no records.")
