import json
import os
import random
import subprocess
import sys

import pytest

import medroute

# The real command, with small batches, so that a short file has many checkpoints.
SMALL_BATCHES = (
    "from medroute.router import batches; batches.TREE_RECORDS = 128; batches.READER_RECORDS = 8\n"
    "from medroute.cli import main; raise SystemExit(main())"
)


@pytest.fixture(scope="session")
def golden(miniature):
    """The miniature release's 40 mixed records, and what the published procedure answers."""
    return [
        [json.loads(line) for line in (miniature / name).read_bytes().splitlines()]
        for name in ("records.jsonl", "expected.jsonl")
    ]


@pytest.fixture(scope="session")
def release(miniature):
    return medroute.load(miniature / "release", base=str(miniature / "base"), precision="float32", threads=1)


@pytest.fixture(scope="session")
def of(golden):
    """`of("pubmedqa_answer")` gives that question's records."""
    return lambda qid: [record for record in golden[0] if record["qid"] == qid]


@pytest.fixture(scope="session")
def encounters(of):
    """`encounters(n)` gives n readmission records that differ from one another."""

    def make(count):
        rng, real = random.Random(0), of("readmit_window")
        states = (
            rng.choice(real)["state"] | {"num_lab_procedures": rng.randint(1, 90)} for _ in range(count)
        )
        return [{"id": f"e{n}", "qid": "readmit_window", "state": state} for n, state in enumerate(states)]

    return make


@pytest.fixture
def save(tmp_path):
    """`save(records)` writes them as JSON Lines and gives the path."""

    def write(records, name="records.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return write


@pytest.fixture(scope="session")
def command(miniature):
    """`command(*flags)` gives the words of `medroute predict` on the miniature release."""

    def words(*flags, before=""):
        models = ["--release", miniature / "release", "--base", miniature / "base", "--precision", "float32"]
        return [sys.executable, "-c", f"{before}\n{SMALL_BATCHES}", "predict", *map(str, [*models, *flags])]

    return words


@pytest.fixture(scope="session")
def predict(command):
    """`predict(*flags)` runs it to the end. Whatever happens, there is never a traceback."""

    def run(*flags, before="", env=None, stdout=subprocess.PIPE, **options):
        words, env = command(*flags, before=before), os.environ | (env or {})
        done = subprocess.run(
            words, env=env, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=600, **options
        )
        assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr, done.stderr
        return done

    return run
