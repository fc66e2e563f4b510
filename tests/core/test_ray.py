"""On real Ray clusters, each started by `cluster.connect`, so on loopback alone and without telemetry."""

import ipaddress
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from medroute.errors import MedrouteError
from medroute.runs.cluster import _share_out
from medroute.runs.job import Job
from medroute.specialist import Settings

PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | {"text": True}
HEAD = """
import sys
from medroute.runs.cluster import connect
with connect("local") as ray:
    print(ray.get_runtime_context().gcs_address, file=sys.__stdout__, flush=True)
    sys.stdin.read()
"""


def look_at(process):
    """The command lines of a process's descendants, and every address that they listen on or talk to."""
    commands, hosts = {}, set()
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            commands[child] = " ".join(child.cmdline())
            ends = (end for c in child.net_connections("inet") for end in (c.laddr, c.raddr) if end)
            hosts |= {end.ip.removeprefix("::ffff:") for end in ends}
    return commands, hosts


def test_a_local_cluster_survives_a_killed_worker_and_keeps_to_itself(
    command, predict, encounters, save, tmp_path
):
    records = encounters(128 * 50)
    records[5]["state"], records[6000]["id"], records[6001]["qid"] = {"sex": "?!"}, "e1", "unknown"
    source, out = save(records), tmp_path / "out.jsonl"
    partial = tmp_path / "out.jsonl.partial"
    words = command("--records", source, "--out", out, "--ray", "--workers", "2")
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        env = os.environ | {"RAY_ADDRESS": f"127.0.0.1:{decoy.getsockname()[1]}", "HOME": str(tmp_path)}
        with subprocess.Popen(words, env=env, **PIPES) as process:
            while process.poll() is None and not (partial.exists() and partial.stat().st_size):
                time.sleep(0.01)
            commands, hosts = look_at(process)
            next(child for child, line in commands.items() if "MapWorker" in line).kill()
            done_at_the_kill = partial.read_bytes().count(b"\n")
            printed, said = process.communicate()
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):  # nobody called
            decoy.accept()
    plain = predict("--records", source)
    assert done_at_the_kill < len(records) / 2
    assert (process.returncode, printed) == (1, "") and said.endswith(plain.stderr)
    assert out.read_text() == plain.stdout
    assert hosts and all(ipaddress.ip_address(host).is_loopback for host in hosts)
    assert not any("dashboard.py" in line for line in commands.values())  # it asks for cloud metadata
    assert not psutil.wait_procs(commands, timeout=30)[1]


def test_a_named_cluster_answers_a_mixed_file_and_reports_a_worker_s_refusal(predict, of, golden, save):
    env = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "test", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    records = [of("evidence_effect")[0], *of("pubmedqa_answer")[:7], *of("readmit_window")]
    small_windows = "from medroute.runs import cluster; cluster.WINDOW_BYTES = 1"
    with subprocess.Popen([sys.executable, "-c", HEAD], env=os.environ | env, **PIPES) as head:
        try:
            flags = "--records", save(records), "--ray", head.stdout.readline().strip()
            done = predict(*flags, env=env, before=small_windows)
            refused = predict(*flags, env=env, before="import medroute; medroute.__version__ = 'other'")
        finally:
            head.communicate("\n")
    expected = {answer["id"]: answer["probabilities"] for answer in golden[1]}
    for record, line in zip(records, done.stdout.splitlines(), strict=True):
        assert json.loads(line)["probabilities"] == pytest.approx(expected[record["id"]], abs=1e-4)
    assert refused.returncode == 2 and "worker: it differs in medroute's version" in refused.stderr


@pytest.mark.parametrize(
    ("nodes", "settings", "workers", "shared_out"),
    [
        ([{"CPU": 8}], {}, None, (1, 8, 0)),
        ([{"CPU": 8}], {}, 3, (3, 2, 0)),
        ([{"CPU": 8}], {"threads": 2}, None, (4, 2, 0)),
        ([{}, {"CPU": 8}, {"CPU": 6}], {}, None, (2, 6, 0)),
        ([{"CPU": 4}, {"CPU": 16, "GPU": 2}], {}, None, (2, 8, 1)),
        ([{"CPU": 16, "GPU": 2}], {"device": "cpu"}, None, (1, 16, 0)),
    ],
)
def test_workers_share_the_cluster(nodes, settings, workers, shared_out):
    assert _share_out(nodes, Job(None, Settings(**settings)), workers) == shared_out


@pytest.mark.parametrize(
    ("settings", "workers"), [({}, 3), ({"threads": 4}, None), ({"device": "cuda"}, None)]
)
def test_workers_that_could_never_start_are_refused(settings, workers):
    with pytest.raises(MedrouteError, match="has room for"):
        _share_out([{"CPU": 2}], Job(None, Settings(**settings)), workers)
