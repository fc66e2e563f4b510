"""Trains a reader's adapters and head. A run is seeded, and resumes exactly where it stopped."""

import hashlib
import math
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader

from medroute.reader.config import WEIGHTS, ReaderConfig
from medroute.reader.model import (
    Batch,
    ReaderModel,
    build_model,
    load_trained,
    pad,
    save_trained,
    trained_parameters,
    trained_tensors,
)
from medroute.reader.recipe import Recipe, Schedule
from medroute.reader.relevance import relevance
from medroute.reader.runtime import choose_device, has_bfloat16
from medroute.reader.sequence import Tokens
from medroute.reader.weights import layers_of, read_tensors
from medroute.specialist import Settings
from medroute.training import TrainingJob

CHECKPOINT_SECONDS = 120
TOKENS_A_PASS = {"cuda": 32768, "cpu": 1024}  # a step's gradient is summed over passes of this size
LONGEST_SHORT = 1024


class Example(NamedTuple):
    tokens: Tokens
    target: Sequence[float]  # a probability an option
    relevance: Sequence[float] = ()  # cloze: for each mask after the first, is its sentence evidence?


Source = Callable[[random.Random], Example]  # called once an epoch, so it may vary its example


@dataclass(frozen=True)
class Run:
    """One seed of one recipe on one list of examples."""

    recipe: Recipe
    sources: Sequence[Source]
    seed: int
    settings: Settings
    start: Path | None = None  # a reader's folder to start from

    def example(self, draw: tuple[int, int]) -> Example:
        place, source = draw
        return self.sources[source](random.Random(f"{self.seed} {place}"))

    def folder(self, work: Path) -> Path:
        """Named by all that the result depends on, so that a changed run never resumes an old one."""
        digest = hashlib.sha256((self.start / WEIGHTS).read_bytes() if self.start else b"")
        digest.update(msgspec.json.encode([self.recipe.reader, self.recipe.schedule, self.seed]))
        for source in self.sources:
            arguments = source.args if isinstance(source, partial) else source(random.Random(0))
            digest.update(msgspec.json.encode(arguments, enc_hook=lambda value: type(value).__name__))
        return work / f"{self.recipe.system}-{digest.hexdigest()[:12]}"


def one_hot(label: int, options: int) -> list[float]:
    return [float(option == label) for option in range(options)]


def train_runs(
    job: TrainingJob, recipe: Recipe, sources: Sequence[Source], start: Path | None = None
) -> list[Path]:
    """A reader's folder for each of the recipe's seeds."""
    runs = (Run(recipe, sources, seed, job.settings, start) for seed in recipe.seeds)
    return [train_reader(run, job.work, job.progress) for run in runs]


def train_reader(run: Run, work: Path, progress: Callable[[str], None]) -> Path:
    """Train, or finish training, and give the reader's folder under `work`."""
    folder, schedule = run.folder(work), run.recipe.schedule
    checkpoint = folder.with_name(folder.name + ".checkpoint")
    if folder.exists():
        return folder
    work.mkdir(parents=True, exist_ok=True)
    model, device = _new_model(run)
    optimizer = _optimizer(model, schedule)
    steps, done = _steps(run), 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        load_trained(model, saved["tensors"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]
        progress(f"{folder.name}: resuming after step {done}")
    loader: Any = DataLoader(
        steps[done:],  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=partial(_passes, run, device),
        num_workers=4 if device.type == "cuda" and schedule.compile else 0,
    )
    losses, saved_at = [], time.monotonic()
    for step, passes in enumerate(loader, done + 1):
        torch.manual_seed(run.seed + step)
        _set_rates(optimizer, schedule, (step - 0.5) / len(steps))
        losses.append(_step(model, optimizer, passes, device, schedule))
        if step % max(1, len(steps) // 10) == 0:
            progress(f"{folder.name}: step {step} of {len(steps)}, loss {torch.stack(losses).mean():.3f}")
            losses = []
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            state = {"tensors": trained_tensors(model), "optimizer": optimizer.state_dict(), "done": step}
            torch.save(state, folder.with_name("partial"))
            folder.with_name("partial").replace(checkpoint)
            saved_at = time.monotonic()
    finished = folder.with_name(folder.name + ".partial")
    save_trained(finished, run.recipe.reader, trained_tensors(model), getattr(torch, run.recipe.store))
    finished.rename(folder)
    checkpoint.unlink(missing_ok=True)
    return folder


def _new_model(run: Run) -> tuple[ReaderModel, torch.device]:
    device = choose_device(run.settings.device)
    half = has_bfloat16(device) and run.settings.precision != "float32"
    if run.settings.threads:
        torch.set_num_threads(run.settings.threads)
    torch.manual_seed(run.recipe.seeds[0])  # every run has the same start, or their average means nothing
    model = build_model(run.recipe.reader, dtype=torch.bfloat16 if half else torch.float32)
    if run.start:
        tensors = read_tensors(run.start)
        if ReaderConfig.load(run.start).words != run.recipe.reader.words:
            tensors |= {name: t for name, t in trained_tensors(model).items() if "cloze.words." in name}
        if all(name.startswith("probe.") for name in tensors):  # a fitted probe, which has no adapters yet
            tensors = trained_tensors(model) | tensors
        load_trained(model, tensors)
    layers = layers_of(model.net.encoder.base)
    layers[: run.recipe.schedule.frozen_layers].requires_grad_(False)
    if device.type == "cpu" and run.recipe.reader.max_len <= LONGEST_SHORT:
        model.net.encoder.base.set_attn_implementation("eager")  # the fused kernel is slow to go back through
    for layer in layers if run.recipe.schedule.compile else ():
        layer.compile(dynamic=False)
    if run.recipe.schedule.recompute:
        model.net.encoder.base.activation_checkpointing_enable()
    # A probe was fitted to the base's states without dropout, so it is tuned on the same.
    return model.to(device).train(run.recipe.reader.head != "probe"), device


def _steps(run: Run) -> list[list[tuple[int, int]]]:
    """Each step's draws, as (place in the run, source): one shuffle of the sources after another."""
    schedule, rng = run.recipe.schedule, np.random.default_rng(run.seed)
    total = math.ceil(schedule.epochs * len(run.sources) / schedule.batch) * schedule.batch
    order = np.concatenate([rng.permutation(len(run.sources)) for _ in range(total // len(run.sources) + 1)])
    draws = list(enumerate(order[:total].tolist()))
    return [draws[at : at + schedule.batch] for at in range(0, total, schedule.batch)]


def _passes(run: Run, device: torch.device, draws: list[tuple[int, int]]) -> list[list[Tensor]]:
    """A step's examples as padded passes: a Batch's tensors, then targets, then relevance (-1: unknown)."""
    examples = sorted(map(run.example, draws), key=lambda example: -len(example.tokens.ids))
    passes = []
    while examples:
        length = run.recipe.reader.max_len if run.recipe.schedule.compile else len(examples[0].tokens.ids)
        size = max(1, TOKENS_A_PASS.get(device.type, TOKENS_A_PASS["cpu"]) // length)
        taken, examples = examples[:size], examples[size:]
        batch = pad([example.tokens for example in taken])
        ids, mask = (nn.functional.pad(tensor, (0, length - tensor.shape[1])) for tensor in batch[:2])
        width = batch.markers.shape[1] - 1
        marked = torch.tensor([[*one.relevance, *[-1.0] * width][:width] for one in taken])
        passes.append([ids, mask, *batch[2:], torch.tensor([one.target for one in taken]), marked])
    return passes


def _step(
    model: ReaderModel, optimizer: Any, passes: list[list[Tensor]], device: torch.device, schedule: Schedule
) -> Tensor:
    total = torch.zeros((), device=device)
    half = model.net.encoder.base.dtype == torch.bfloat16
    for tensors in passes:
        *batch, targets, marked = (tensor.to(device, non_blocking=True) for tensor in tensors)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            values = model(Batch(*batch))
        loss = _loss(values, targets, marked, model.config.head) / schedule.batch
        torch.autograd.backward(loss)
        total += loss.detach()
    nn.utils.clip_grad_norm_(
        optimizer.param_groups[0]["params"] + optimizer.param_groups[1]["params"], schedule.clip
    )
    optimizer.step()
    optimizer.zero_grad()
    return total


def _loss(values: Tensor, targets: Tensor, marked: Tensor, head: str) -> Tensor:
    """Cross-entropy, summed over the examples; a cloze adds its sentences' mean, read from its last word."""
    if head == "laya":
        return nn.functional.cross_entropy(values[:, :, 0], targets, reduction="sum")
    answer = nn.functional.cross_entropy(values[:, 0, : targets.shape[1]], targets, reduction="sum")
    known = marked >= 0
    logits = relevance(values)
    each = nn.functional.binary_cross_entropy_with_logits(logits, marked.clamp(min=0), reduction="none")
    return answer + ((each * known).sum(1) / known.sum(1).clamp(min=1)).sum()


def _optimizer(model: ReaderModel, schedule: Schedule) -> torch.optim.AdamW:
    parameters = trained_parameters(model)
    groups = [
        {"params": [p for name, p in parameters.items() if (".lora_" in name) == adapter], "peak": rate}
        for adapter, rate in ((True, schedule.adapter_rate), (False, schedule.head_rate))
    ]
    return torch.optim.AdamW(groups, weight_decay=schedule.weight_decay, fused=True)


def _set_rates(optimizer: torch.optim.AdamW, schedule: Schedule, share_done: float) -> None:
    if share_done < schedule.warmup:
        level = share_done / schedule.warmup
    else:
        level = (1 + math.cos(math.pi * (share_done - schedule.warmup) / (1 - schedule.warmup))) / 2
    for group in optimizer.param_groups:
        group["lr"] = schedule.final_rate + level * (group["peak"] - schedule.final_rate)
