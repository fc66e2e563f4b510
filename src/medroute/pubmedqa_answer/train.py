"""Trains the PubMedQA specialist on the given items and, if its recipe says so, on made questions first."""

import random
from collections.abc import Sequence
from functools import partial

import msgspec
from msgspec.structs import replace

from medroute.errors import MedrouteError
from medroute.pubmedqa_answer.made_questions import abstract_of, from_comparison, from_conclusion
from medroute.pubmedqa_answer.route import ROUTE
from medroute.pubmedqa_answer.specialist import encode
from medroute.reader.folds import learn
from medroute.reader.recipe import Recipe, Schedule
from medroute.reader.sequence import Tokens, load_tokenizer
from medroute.reader.training import Example, Source, one_hot, train_runs
from medroute.records.jsonl import read_jsonl
from medroute.records.question import State
from medroute.records.record import Record
from medroute.release import provenance
from medroute.release.credits import keep_open
from medroute.training import TrainingJob, checked_states

DENIAL_REPEATS = 3  # few conclusions are denials


class Data(msgspec.Struct, forbid_unknown_fields=True):
    """The recipe's [data] table."""

    trials: str | None = None  # `evidence_effect` training records, relative to the training file
    trials_schedule: Schedule = Schedule()


def train(job: TrainingJob) -> None:
    recipe = Recipe.of(job)
    data, tokenizer = recipe.data_as(Data), load_tokenizer(recipe.reader)

    def passes(state: State) -> list[Tokens]:
        return encode(recipe.reader, tokenizer, state, recipe.reader.max_len)

    def given(state: State, label: int, rng: random.Random) -> Example:
        return Example(rng.choice(passes(state)), one_hot(label, 3))

    def compared(
        contexts: list[dict[str, str]], trial: Sequence[str], result: int, evidence: str, rng: random.Random
    ) -> Example:
        return given(*from_comparison(contexts, trial, result, evidence, rng), rng)

    start, (trials, credits) = job.start, keep_open(_trials(job, data))
    made: list[Source] = []
    concluded = set()
    for record in trials:
        *trial, article = (
            record.state[name] for name in ("intervention", "comparator", "outcome", "article")
        )
        contexts, conclusion = abstract_of(article)
        if contexts and record.evidence:
            evidence = " ".join(article[slice(*min(record.evidence))].split())[:500]
            made.append(partial(compared, contexts, trial, record.label, evidence))
        if contexts and conclusion not in concluded and (asked := from_conclusion(conclusion)):
            concluded.add(conclusion)
            source = partial(given, {"question": asked[0], "contexts": contexts}, asked[1])
            made += [source] * (DENIAL_REPEATS if asked[1] else 1)
    if made:
        first = replace(recipe, schedule=data.trials_schedule, seeds=recipe.seeds[:1])
        start = train_runs(job, first, made, start)[0]
    records = job.train + job.validation if recipe.folds else job.train
    states = checked_states(job, ROUTE, records)
    facts = learn(job, recipe, ROUTE, records, [passes(state) for state in states], start)
    provenance.record_training(
        job.out,
        trained=records + trials,
        calibrated=records if recipe.folds else job.validation,
        seeds=recipe.seeds,
        base=recipe.base,
        articles=credits,
        details=facts | ({"questions_made_by_rule": len(made)} if made else {}),
    )


def _trials(job: TrainingJob, data: Data) -> list[Record]:
    if data.trials is None or job.train_file is None:
        return []
    path = job.train_file.parent / data.trials
    if not path.is_file():
        raise MedrouteError(
            f"The recipe learns first from {path}, which is not there. Build it with `medroute dataset "
            "evidence_effect`, or remove `trials` from a copy of the recipe."
        )
    return [record for record in read_jsonl(path) if isinstance(record, Record)]
