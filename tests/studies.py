"""Invented studies, a tiny base and a Hub cache, for the tests of releases and of users' own questions."""

import csv
import hashlib
import json
import random
from pathlib import Path

from medroute.cli import main

RISK = {"type": "score", "instructions": "How high is the risk?", "criteria": ["low", "middling", "high"]}
DESIGN = {
    "type": "choice",
    "instructions": "Which design is described?",
    "criteria": {"trial": "an experiment", "cohort": "followed over time", "survey": None},
}
QUICK_TREES = "trials = 1\nfolds_run = 1\nmax_rounds = 25\n[xgboost]\nmax_depth = 2\n[catboost]\ndepth = 2\n"
CUES = {"trial": "randomised", "cohort": "followed", "survey": "asked"}
FILLER = [f"word{n}" for n in range(40)]


def patients(count, seed):
    """Rows whose risk follows from their pressure and ward."""
    rng, rows = random.Random(seed), []
    for n in range(count):
        pressure, ward = round(rng.uniform(90, 180), 2), rng.choice(["North", "South", "East"])
        level = (pressure - 90) / 35 + (ward == "South") * 0.5 + rng.gauss(0, 0.2)
        row = {"id": f"{seed}-{n}", "pressure": pressure, "ward": ward, "weight": round(rng.gauss(75, 9), 1)}
        rows.append(row | {"label": min(2, max(0, int(level)))})
    return rows


def sentences(count, seed):
    """Texts whose design is given away by one word."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        design, words = rng.choice(list(CUES)), rng.sample(FILLER, 5)
        for _ in range(2):
            words.insert(rng.randrange(len(words)), CUES[design])
        rows.append({"text": " ".join(words), "label": design})
    return rows


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_lines(path, objects):
    path.write_text("".join(json.dumps(one) + "\n" for one in objects))
    return path


def run(*words):
    """The command's exit status."""
    return main([str(word) for word in words])


def train(folder, qid, question, training, validation, *more, quick=True):
    """Write the files into `folder` and train `folder/release`. Rows that have a state become JSONL."""
    folder.mkdir(exist_ok=True)
    flags = ["--question", write_lines(folder / "asked.json", [question]), "--out", folder / "release"]
    for name, rows in (("train", training), ("validation", validation)):
        write, suffix = (write_lines, "jsonl") if "state" in rows[0] else (write_csv, "csv")
        flags += [f"--{name}", write(folder / f"{name}.{suffix}", rows)]
    if quick and "--base" not in more:
        (folder / "quick.toml").write_text(QUICK_TREES)
        flags += ["--recipe", folder / "quick.toml"]
    return run("train", qid, *flags, "--threads", 1, *more)


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def word_tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    words = [
        "[PAD]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        "[UNK]",
        *CUES,
        *CUES.values(),
        *FILLER,
        *"ABC012",
        "no",
        "yes",
    ]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(words[:5])
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    return tokenizer


def write_base(folder, kind="modernbert", width=64):
    """A two-layer base with random weights, whose tokens are whole words."""
    import torch
    import transformers

    tokenizer = word_tokenizer()
    sizes = {
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
    }
    ids = {"pad_token_id": 0, "bos_token_id": 1, "cls_token_id": 1, "eos_token_id": 2, "sep_token_id": 2}
    config = transformers.AutoConfig.for_model(
        kind,
        vocab_size=tokenizer.get_vocab_size(),
        max_position_embeddings=130,
        initializer_range=0.2,
        **sizes,
        **ids,
    )
    torch.manual_seed(0)
    auto = transformers.AutoModelForMaskedLM if "bert" in kind else transformers.AutoModel
    auto.from_config(config).save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def put_in_hub_cache(monkeypatch, cache, repo, folder, commit="c0ffee" + "0" * 34):
    """Lay `folder` out as the Hub's cache does, and keep the Hub's client offline. Gives the snapshot."""
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    root = cache / f"models--{repo.replace('/', '--')}"
    snapshot = root / "snapshots" / commit
    for part in ("blobs", "refs"):
        (root / part).mkdir(parents=True, exist_ok=True)
    (root / "refs" / "main").write_text(commit)
    for name, content in contents(folder).items():
        blob = hashlib.sha256(content).hexdigest()
        (root / "blobs" / blob).write_bytes(content)
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        (snapshot / name).symlink_to(Path(*[".."] * (name.count("/") + 2), "blobs", blob))
    return snapshot
