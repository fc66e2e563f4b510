import json
import os
import pty
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from medroute.cli import COMMANDS, main
from medroute.errors import MedrouteError
from medroute.extras import need

ROOT = Path(__file__).parents[2]


@pytest.fixture
def refusal(miniature, capfd):
    """Run a command that cannot run, in this process, and give its message."""

    def run(*flags):
        assert main(["predict", "--release", str(miniature / "release"), *map(str, flags)]) == 2
        return capfd.readouterr().err

    return run


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "medroute", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and all(name in done.stdout for name in COMMANDS)
    assert not any(name in done.stderr for name in ("numpy", "msgspec", "torch"))


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([name, "--help"])
    assert f"usage: medroute {name}" in capsys.readouterr().out


def test_predict_py_is_the_same_command(miniature, encounters, save, predict):
    source = save(encounters(3))
    words = [sys.executable, ROOT / "predict.py", "--release", miniature / "release", "--records", source]
    done = subprocess.run(words, capture_output=True, text=True, cwd=source.parent)
    assert (done.returncode, done.stderr) == (0, "3 answered, 0 failed.\n")
    assert done.stdout == predict(input=source.read_text()).stdout


def test_failed_records_are_counted_and_change_the_exit_status(predict, encounters):
    first, last = map(json.dumps, encounters(2))
    done = predict(input=f"{first}\nnot json\n{last}\n")
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == ["e0", None, "e1"]
    assert done.returncode == 1 and "standard input line 2" in done.stderr
    assert done.stderr.endswith("2 answered, 1 failed.\n")


def test_a_terminal_gets_a_progress_bar(command, encounters, save):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run(
        command("--records", save(encounters(300)), "--out", os.devnull), stderr=terminal, check=True
    )
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen), os.close(terminal)
    assert "/300 " in shown and shown.endswith("300 answered, 0 failed.\r\n")


def test_a_named_pipe_and_a_link_are_written_through(predict, encounters, save, tmp_path):
    source, fifo, link = save(encounters(3)), tmp_path / "fifo", tmp_path / "link.jsonl"
    os.mkfifo(fifo)
    link.symlink_to("target.jsonl")
    with ThreadPoolExecutor() as pool:
        piped = pool.submit(fifo.read_text)
        assert predict("--records", source, "--out", fifo).returncode == 0
    assert predict("--records", source, "--out", link).returncode == 0
    assert fifo.is_fifo() and link.is_symlink()
    assert piped.result() == (tmp_path / "target.jsonl").read_text() != ""


def test_a_closed_pipe_ends_the_run_quietly(predict, encounters, save):
    reader, writer = os.pipe()
    os.close(reader)
    done = predict("--records", save(encounters(3)), stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (2, "")


@pytest.mark.parametrize("name", ["records.jsonl", "hard.jsonl", "soft.jsonl", "records"])
def test_the_input_is_never_overwritten(refusal, encounters, save, tmp_path, name):
    source = save(encounters(1))
    before = source.read_bytes()
    for link in "hard.jsonl", "records.partial":
        os.link(source, tmp_path / link)
    (tmp_path / "soft.jsonl").symlink_to(source)
    assert "would overwrite the input" in refusal("--records", source, "--out", tmp_path / name)
    assert source.read_bytes() == before


def test_nor_is_an_article_or_a_redirected_input(refusal, predict, encounters, save, tmp_path):
    (tmp_path / "sheet.csv").write_text("intervention,comparator,outcome,article\na,b,c,trial.txt\n")
    (tmp_path / "trial.txt").write_text("Results")
    assert "would overwrite" in refusal("--records", tmp_path / "sheet.csv", "--out", tmp_path / "trial.txt")
    source = save(encounters(1))
    with source.open() as file:
        assert "would overwrite" in predict("--out", source, stdin=file).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--records", "absent.jsonl"], "Cannot read absent.jsonl"),
        (["--records", "empty.jsonl"], "no records"),
        (["--out", "."], "is a folder"),
        (["--out", "absent/out.jsonl"], "no folder"),
        (["--out", "out.parquet"], "Cannot write .parquet"),
        (["--workers", "2"], "add --ray"),
        (["--ray", "auto"], "HOST:PORT"),
    ],
)
def test_a_run_that_cannot_start_says_why_and_leaves_no_trace(
    refusal, encounters, save, tmp_path, monkeypatch, flags, words
):
    monkeypatch.chdir(tmp_path)
    save(encounters(1)), save([], "empty.jsonl"), save(["earlier"], "out.jsonl")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert words in refusal("--records", "records.jsonl", "--out", "out.jsonl", *flags)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_missing_extra_names_its_install_command(predict, encounters, save):
    with pytest.raises(MedrouteError, match=r'pip install .* "\.\[train\]"'):
        need("a_library_that_is_absent", "train")
    done = predict("--records", save(encounters(1)), "--ray", before="import sys; sys.modules['ray'] = None")
    assert done.returncode == 2 and '".[ray]"' in done.stderr
