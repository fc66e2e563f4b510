"""Trains the evidence specialist: licence filter, sentence ranker, reader runs, calibration."""

import hashlib
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from typing import TypeVar

import msgspec

from medroute.errors import MedrouteError
from medroute.evidence_effect.examples import Lesson, example, prepare
from medroute.evidence_effect.index import Index
from medroute.evidence_effect.prompt import QUESTION, Prompt
from medroute.evidence_effect.ranker import RANKER, Ranker, RankerFile
from medroute.evidence_effect.ranker_training import Case, fit_ranker, mark
from medroute.evidence_effect.readings import STATISTICS
from medroute.evidence_effect.route import ROUTE
from medroute.reader.assembly import Assembly
from medroute.reader.recipe import Recipe
from medroute.reader.sequence import laya_tail, load_tokenizer
from medroute.reader.training import Example, Source, one_hot, train_runs
from medroute.records.record import Record
from medroute.release import provenance
from medroute.release.credits import keep_open
from medroute.release.locate import embedded
from medroute.training import TrainingJob, checked_states

T = TypeVar("T")
LEAST_MARKED = 200  # with fewer prompts that have marked evidence, the embedded ranker is the better one


class Data(msgspec.Struct, forbid_unknown_fields=True):
    """The recipe's [data] table."""

    open_only: bool = True
    strays: float = 0.0  # cloze: prompts that their article does not discuss, as a share of the real ones
    answer_len: int | None = None  # tokens to read when answering, if not the max_len of training


def train(job: TrainingJob) -> None:
    recipe = Recipe.of(job)
    data = recipe.data_as(Data)
    records, validation, credits = job.train, job.validation, []
    if data.open_only:
        (records, ours), (validation, theirs) = keep_open(records), keep_open(validation)
        credits = ours + theirs
        job.progress(
            f"{len(records)} training and {len(validation)} validation prompts are from open articles"
        )
        if not records or not validation:
            raise MedrouteError(
                "No record is marked as from an open article. Build the records with `medroute dataset`, or, "
                "for articles that you may train on, set open_only = false in a copy of the recipe."
            )
    prompts = checked_states(job, ROUTE, records)
    key = provenance.describe(records).sha256, [r.evidence for r in records], recipe.seeds[0]
    cases = lru_cache(partial(_cases, records, prompts))
    ranker = Ranker(_stage(job, "ranker", key, RankerFile, lambda: _ranker(cases(), recipe.seeds[0])))
    (job.out / RANKER).write_bytes(msgspec.json.encode(ranker.file))
    cloze = recipe.reader.head == "cloze"
    if cloze:
        lessons = _stage(
            job,
            "lessons",
            (key, data.strays),
            list[Lesson],
            lambda: prepare(ranker, cases(), data.strays, recipe.seeds[0]),
        )
        cases.cache_clear()
        make = partial(example, load_tokenizer(recipe.reader), recipe.reader.max_len)
        sources: list[Source] = [partial(make, lesson) for lesson in lessons]
    else:
        sources = _passage_sources(job, recipe, prompts, records)
    runs = train_runs(job, recipe, sources, job.start)
    keys = {"sort_arms": cloze, "swap_averaging": False, "max_len": data.answer_len or recipe.reader.max_len}
    facts = Assembly(job, recipe, ROUTE, validation, keys).finish(runs, try_swap_averaging=not cloze)
    provenance.record_training(
        job.out,
        trained=records,
        calibrated=validation,
        seeds=recipe.seeds,
        base=recipe.base,
        articles=credits,
        details=facts,
    )


def _stage(job: TrainingJob, name: str, key: object, kind: type[T], make: Callable[[], T]) -> T:
    """A step's result is kept in the work folder, under a name that says what it was made from."""
    path = job.work / f"{name}-{hashlib.sha256(msgspec.json.encode(key)).hexdigest()[:12]}.json"
    if not path.exists():
        job.progress(f"making {path.name}")
        path.with_suffix(".partial").write_bytes(msgspec.json.encode(make()))
        path.with_suffix(".partial").rename(path)
    return msgspec.json.decode(path.read_bytes(), type=kind)


def _cases(records: Sequence[Record], prompts: Sequence[Prompt]) -> list[Case]:
    index = {article: Index(article) for article in {prompt.article for prompt in prompts}}
    return [
        Case(prompt, index[prompt.article], mark(index[prompt.article], record.evidence or []), record.label)
        for record, prompt in zip(records, prompts, strict=True)
        if index[prompt.article].sentences
    ]


def _ranker(cases: Sequence[Case], seed: int) -> RankerFile:
    if sum(case.marked.any() for case in cases) < LEAST_MARKED:
        return Ranker.load(embedded() / QUESTION.qid / RANKER).file
    return fit_ranker(cases, seed).file


def _passage_sources(
    job: TrainingJob, recipe: Recipe, prompts: Sequence[Prompt], records: Sequence[Record]
) -> list[Source]:
    """Fiorillo's way: the selected passages, with BM25 statistics from the training articles."""
    from medroute.evidence_effect.passages import Selector, fit_statistics

    statistics, tokenizer = fit_statistics(p.article for p in prompts), load_tokenizer(recipe.reader)
    (job.out / STATISTICS).parent.mkdir()
    statistics.save(job.out / STATISTICS)
    selector = Selector(statistics, tokenizer, laya_tail(tokenizer, QUESTION), recipe.reader.max_len)

    def selected(prompt: Prompt, label: int, rng: random.Random) -> Example:
        return Example(selector.select(asdict(prompt)).tokens, one_hot(label, 3))

    return [partial(selected, prompt, record.label) for prompt, record in zip(prompts, records, strict=True)]
