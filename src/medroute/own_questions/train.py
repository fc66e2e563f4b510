"""Train a user's question: a reader where the states hold text, and a tree pool where they do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from medroute.calibration.families import Calibration, read_calibration
from medroute.errors import MedrouteError
from medroute.evaluation.labels import article_group
from medroute.own_questions import checks
from medroute.own_questions.columns import invented_states, with_fields
from medroute.own_questions.definition import Definition, write_definition
from medroute.own_questions.route import make_route
from medroute.own_questions.state import flatten
from medroute.records.fields import take_fields
from medroute.records.question import State
from medroute.records.record import Record
from medroute.release.provenance import record_training
from medroute.specialist import Route
from medroute.training import TrainingJob, checked_states


@dataclass(frozen=True)
class Trained:
    known: list[State]  # invented states, for the release's known answers
    beats_prior: bool


@dataclass(frozen=True)
class _Fitted:
    definition: Definition
    seeds: Sequence[int]
    details: Mapping[str, Any]
    base: str | None = None


def train(job: TrainingJob, asked: Definition) -> Trained:
    """Write the model, its calibration and its question.json into `job.out`."""
    qid, states = job.out.name, [record.state for record in job.train]
    checks.check_counts(asked.question(qid), job.train, job.validation, job.warn)
    definition = with_fields(asked, states, job.warn)
    route, reads = make_route(qid, definition), definition.model == "reader"
    fields = ", ".join(f"{name} ({kind})" for name, kind in definition.kinds.items())
    job.progress(f"Training a {'reader' if reads else 'tree pool'} on {len(states):,} records of {fields}")
    learnt, held_out = (_with_fields_alone(route, job, records) for records in (job.train, job.validation))
    job = replace(job, train=learnt, validation=checks.without_copies(learnt, held_out, job.warn, text=reads))
    fitted = (_train_reader if reads else _train_trees)(job, definition)
    better, figures = _judge(job, make_route(qid, fitted.definition))
    known = [*filter(None, [asked.example]), *invented_states(definition, states)]
    write_definition(job.out, msgspec.structs.replace(fitted.definition, example=dict(known[0])))
    record_training(
        job.out,
        trained=job.train,
        calibrated=job.validation,
        seeds=fitted.seeds,
        base=fitted.base,
        details={"validation": figures, "fields": fields, **fitted.details},
    )
    return Trained(known, better)


def _with_fields_alone(route: Route, job: TrainingJob, records: list[Record]) -> list[Record]:
    """Checked records without the columns that the model never reads, which could hide a copy."""
    checked_states(job, route, records)
    return [
        msgspec.structs.replace(record, state=take_fields(flatten(record.state), route.question, []))
        for record in records
    ]


def _judge(job: TrainingJob, route: Route) -> tuple[bool, str]:
    """Say how the finished model compares with the prior."""
    stored = read_calibration(job.out / "calibration.json")
    specialist = route.load(job.out, replace(job.settings, base=None))
    probabilities = Calibration.from_dict(stored).apply(
        specialist.score(checked_states(job, route, job.validation)).logits
    )
    loss = stored["out_of_fold_log_loss"][stored["family"]]
    better, figures = checks.compare_with_prior(probabilities, loss, job.train, job.validation)
    if better:
        job.progress(f"The model has {figures}.")
    else:
        job.warn(f"The model is no better than the prior: {figures}. Do not rely on its answers.")
    return better, figures


def _train_trees(job: TrainingJob, definition: Definition) -> _Fitted:
    from medroute.trees.fitting import Examples, train_pool
    from medroute.trees.recipe import default_recipe, read_recipe

    if job.settings.base or job.start:
        raise MedrouteError(
            "--base and --start are for a reader, and no field of these records looks like text. "
            'If one is, say so in the question: "fields": {"its name": "text"}.'
        )
    route = make_route(job.out.name, definition)
    question = route.question
    learnt, held_out = (
        Examples(checked_states(job, route, some), [r.label for r in some], [article_group(r) for r in some])
        for some in (job.train, job.validation)
    )
    shape = len(job.train), len(question.fields), len(question.options)
    recipe = read_recipe(job.recipe) if job.recipe else default_recipe(*shape)
    details = train_pool(job, f"{question.qid}_pool", len(question.options), learnt, held_out, recipe)
    return _Fitted(definition, [recipe.seed], details)


def _train_reader(job: TrainingJob, definition: Definition) -> _Fitted:
    from medroute.own_questions.default_recipe import cloze_prompt, default_recipe
    from medroute.own_questions.reading import encode
    from medroute.reader.folds import learn
    from medroute.reader.recipe import Recipe
    from medroute.reader.sequence import load_tokenizer

    question = definition.question(job.out.name)
    if job.recipe is None:
        path = job.out / "recipe.toml"
        path.write_text(default_recipe(question, len(job.train), job.settings.base), "utf-8")
        job = replace(job, recipe=path, settings=replace(job.settings, base=None))
    recipe, options = Recipe.of(job), len(question.options)
    config, tokenizer = recipe.reader, load_tokenizer(recipe.reader)
    if config.head == "cloze":
        if len(config.words) != options:
            raise MedrouteError(
                f"The recipe needs one of `words` for each of the {options} options, in order."
            )
        definition = msgspec.structs.replace(definition, prompt=cloze_prompt(question, config.words))
    route = make_route(question.qid, definition)
    states = checked_states(job, route, job.train)
    sequences = [encode(question, definition.prompt, config, tokenizer, state) for state in states]
    if cut := sum(tokens.cut for tokens in sequences):
        job.warn(f"{cut:,} training records are cut to the reader's {config.max_len:,} tokens.")
    facts = learn(job, recipe, route, job.train, [[tokens] for tokens in sequences], job.start)
    return _Fitted(definition, recipe.seeds, facts, recipe.base)
