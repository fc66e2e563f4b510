"""Which libraries load, in what order and in which process. Each case needs a new interpreter."""

import json
import os
import subprocess
import sys

import psutil
import pytest

import medroute
from medroute.errors import MedrouteError

WATCH = """
import atexit, sys
heavy = {"torch", "xgboost", "catboost", "ray", "peft", "medroute.training"}
loaded = []
sys.addaudithook(lambda event, args: event == "import" and loaded.extend(heavy & sys.modules.keys()))
atexit.register(lambda: print("\\n" + " ".join(dict.fromkeys(loaded)), file=sys.stderr))
"""


@pytest.fixture
def libraries(predict, save, golden):
    """Answer some of the golden records, check the answers, and give the heavy imports in their order."""
    expected = {answer["id"]: answer["probabilities"] for answer in golden[1]}

    def run(records, piped=False, env=None):
        path = save(records)
        with path.open() as file:
            done = predict("--records", "-" if piped else path, before=WATCH, env=env, stdin=file)
        assert done.returncode == 0
        for record, line in zip(records, done.stdout.splitlines(), strict=True):
            assert json.loads(line)["probabilities"] == pytest.approx(expected[record["id"]], abs=1e-4)
        return done.stderr.splitlines()[-1].split()

    return run


@pytest.fixture
def trees_last(of):
    """A whole batch of reader records, and only then the trees'."""
    return [*of("pubmedqa_answer")[:8], *of("readmit_window")[:2]]


def test_a_readmission_file_never_imports_torch(libraries, of):
    assert set(libraries(of("readmit_window"))) == {"xgboost", "catboost"}


@pytest.mark.skipif(sys.platform == "darwin", reason="there the trees always have their own process")
def test_a_mixed_file_shares_one_process_with_the_trees_first(libraries, trees_last):
    order = libraries(trees_last)
    assert set(order[:2]) == {"xgboost", "catboost"} and set(order[2:]) == {"torch"}


def test_trees_that_come_late_in_a_pipe_get_their_own_process(libraries, trees_last):
    assert set(libraries(trees_last, piped=True)) == {"torch"}


def test_the_macos_way_answers_a_mixed_file(libraries, trees_last):
    assert set(libraries(trees_last[::-1], env={"MEDROUTE_TREES_APART": "1"})) == {"torch"}


def test_a_script_needs_no_main_guard_for_the_child(miniature, of, tmp_path):
    (tmp_path / "script.py").write_text(
        f"import medroute, sys\nrelease = medroute.load({str(miniature / 'release')!r})\n"
        f"print(release.predict({of('readmit_window')[:1]!r})[0]['system'], 'xgboost' in sys.modules)"
    )
    env = os.environ | {"MEDROUTE_TREES_APART": "1"}
    done = subprocess.run([sys.executable, tmp_path / "script.py"], env=env, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("readmission_pool_v2 False\n", "")


def test_a_killed_child_is_replaced_and_ends_with_its_release(miniature, of, monkeypatch):
    monkeypatch.setenv("MEDROUTE_TREES_APART", "1")
    others = set(psutil.Process().children())
    release = medroute.load(miniature / "release")
    answers = release.predict(of("readmit_window"))
    [child] = set(psutil.Process().children()) - others
    child.kill()
    child.wait()
    assert release.predict(of("readmit_window")) == answers
    del release
    assert set(psutil.Process().children()) <= others


def test_the_child_s_refusal_reaches_the_user(tmp_path, of, monkeypatch):
    monkeypatch.setenv("MEDROUTE_TREES_APART", "1")
    (tmp_path / "readmit_window").mkdir()
    with pytest.raises(MedrouteError, match=r"pool\.json"):
        medroute.load(tmp_path).predict(of("readmit_window"))
