import json
import random
import resource
import shutil
import signal
import subprocess
import time

import openpyxl
import pytest

from medroute.records.read import read_records
from medroute.router.batches import screen
from medroute.runs.journal import Journal


def size(path):
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def contents(path):
    if path.suffix == ".xlsx":  # the archive holds its time of writing
        return list(openpyxl.load_workbook(path).worksheets[0].values)
    return path.read_bytes()


def wait_for(process, condition):
    while process.poll() is None and not condition():
        time.sleep(0.001)


@pytest.fixture
def records(encounters):
    """Eight batches, with a bad state and, far from its first use, a repeated id."""
    records = encounters(1000)
    records[5]["state"] = {"time_in_hospital": "four"}
    records[900]["id"] = records[3]["id"]
    return records


@pytest.fixture
def fill_disk(predict):
    """Run until no file can grow past 100 kB, which is two batches of answers."""

    def run(*flags):
        done = predict(
            *flags, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        )
        assert done.returncode == 2 and "too large" in done.stderr and "same command resumes" in done.stderr

    return run


@pytest.mark.parametrize(("suffix", "kills"), [("jsonl", 20), ("csv", 2), ("xlsx", 2), ("html", 2)])
def test_a_run_killed_at_random_moments_loses_and_repeats_nothing(
    command, predict, encounters, save, tmp_path, suffix, kills
):
    count = 128 * (4 * kills + 20)
    source, out = save(encounters(count)), tmp_path / f"out.{suffix}"
    partial, rng = tmp_path / f"out.{suffix}.partial", random.Random(kills)
    assert predict("--records", source, "--out", out).returncode == 0
    whole = contents(out)
    out.write_text("earlier")
    for _ in range(kills):
        with subprocess.Popen(
            command("--records", source, "--out", out), stderr=subprocess.DEVNULL
        ) as process:
            if size(partial) and rng.random() < 0.3:  # while it starts or replays
                time.sleep(rng.uniform(0, 0.3))
            else:
                goal = size(partial) + rng.randint(40_000, 80_000)
                wait_for(process, lambda goal=goal: size(partial) > goal)
                time.sleep(rng.uniform(0, 0.005))
            process.kill()
        assert process.returncode == -signal.SIGKILL and out.read_text() == "earlier"
    done = predict("--records", source, "--out", out)
    assert "Resumed" in done.stderr and f"{count:,} answered, 0 failed" in done.stderr
    assert contents(out) == whole
    assert sorted(tmp_path.iterdir()) == [out, source]


def test_a_full_disk_keeps_the_earlier_output_and_the_work(fill_disk, predict, records, save, tmp_path):
    source, out = save(records), tmp_path / "out.jsonl"
    out.write_text("earlier")
    out.chmod(0o600)
    fill_disk("--records", source, "--out", out)
    assert out.read_text() == "earlier"
    with source.open() as file:  # a run that cannot start costs no saved work
        assert predict("--out", out, "--qid", "nonsense", "--explain", stdin=file).returncode == 2
    done = predict("--records", source, "--out", out)
    assert done.returncode == 1 and "Resumed: 256" in done.stderr and "998 answered, 2 failed" in done.stderr
    assert out.read_text() == predict("--records", source).stdout
    assert out.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("change", ["record", "shorter", "flag", "release", "damage"])
def test_a_change_since_the_interruption_is_noticed(
    fill_disk, predict, records, save, tmp_path, miniature, change
):
    out = tmp_path / "out.jsonl"
    fill_disk("--records", save(records), "--out", out)
    flags, said = [], "Resumed: 128"
    if change == "record":
        records[200]["state"]["number_inpatient"] = 9
        said = "The input changed"
    elif change == "shorter":
        del records[128:]
    elif change == "flag":
        flags, said = ["--coverage", "0.9"], "this changed: --coverage"
    elif change == "release":
        pool = (
            shutil.copytree(miniature / "release/readmit_window", tmp_path / "r/readmit_window") / "pool.json"
        )
        pool.write_text(json.dumps(json.loads(pool.read_text()) | {"T": 2}))
        flags, said = ["--release", tmp_path / "r"], "this changed: the release"
    else:
        partial = tmp_path / "out.jsonl.partial"
        partial.write_bytes(partial.read_bytes().replace(b'"e200"', b"\0" * 6))
    assert said in predict("--records", save(records), "--out", out, *flags).stderr
    assert out.read_text() == predict("--records", save(records), *flags).stdout


def test_a_changed_article_file_is_a_changed_input(release, of, tmp_path):
    state = of("evidence_effect")[0]["state"]
    (tmp_path / "sheet.csv").write_text(
        "intervention,comparator,outcome,article\naspirin,placebo,pain,trial.txt\n"
    )

    def interrupted_run(article):
        (tmp_path / "trial.txt").write_text(article)
        said, batches = [], screen(read_records(tmp_path / "sheet.csv", release.questions), release.routes)
        with pytest.raises(KeyboardInterrupt), Journal(tmp_path / "out.csv", {}, said.append) as journal:
            list(journal.resume(batches, lambda rest: ((b, release.answerer()(b.screened)) for b in rest)))
            raise KeyboardInterrupt
        return " ".join(said)

    assert interrupted_run(state["article"]) == ""
    assert "Resumed: 1" in interrupted_run(state["article"])
    assert "input changed" in interrupted_run(state["article"] + " Pain fell.")


def test_ctrl_c_on_a_pipe_resumes_and_a_second_run_is_refused_meanwhile(
    command, predict, records, save, tmp_path
):
    source, out = save(records), tmp_path / "out.jsonl"
    text = source.read_text()
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    hear = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"  # even in a background job
    )
    with subprocess.Popen(command("--out", out, before=hear), **pipes) as first:
        first.stdin.write("".join(text.splitlines(keepends=True)[:300]))
        first.stdin.flush()
        wait_for(first, lambda: size(tmp_path / "out.jsonl.partial") > 60_000)
        second = predict("--records", source, "--out", out)
        first.send_signal(signal.SIGINT)
        said = first.stderr.read()
    assert second.returncode == 2 and "Another run is writing" in second.stderr
    assert first.returncode == 130 and "Traceback" not in said and "resumes" in said and not out.exists()
    assert "Resumed: 256" in predict("--out", out, input=text).stderr
    assert out.read_text() == predict(input=text).stdout
