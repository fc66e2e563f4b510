"""Answer batches on Ray Data: on this machine alone, or on the cluster that the user names.

This process reads, screens and writes as it always does, so the answers, their order and the errors are
those of a plain run. Each worker holds its own models. Ray gives a dead worker's batches to its successor.
"""

import gc
import logging
import os
import pickle
import re
import secrets
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from itertools import chain
from typing import Any
from unittest.mock import patch

from medroute.errors import MedrouteError
from medroute.extras import need
from medroute.router.batches import Batch
from medroute.runs.job import Job, OpenJob
from medroute.runs.journal import Answered

LOCAL = "local"
WINDOW_BYTES = 128 << 20  # of input in flight. Workers start anew for each window, so it must be large
_ATTEMPTS = 3  # a batch that kills its worker more often than this would kill it forever


def answer_on_ray(
    batches: Iterable[Batch], job: Job, identity: dict[str, Any], address: str, workers: int | None
) -> Answered:
    """Each batch with its results, in order. Every worker must find `identity` when it opens `job`."""
    packed = (pickle.dumps(batch, pickle.HIGHEST_PROTOCOL) for batch in batches)
    if (first := next(packed, None)) is None:
        return
    with connect(address) as ray:
        workers, cores, gpus = _share_out(
            [node["Resources"] for node in ray.nodes() if node["Alive"]], job, workers
        )
        job = replace(job, settings=replace(job.settings, threads=cores))
        for window in _windows(chain([first], packed), WINDOW_BYTES * min(max(workers // 4, 1), 8)):
            rows = ray.data.from_items(
                [{"batch": batch} for batch in window], override_num_blocks=len(window)
            )
            replies = rows.map(
                _Worker,
                fn_constructor_args=(job, identity),
                compute=ray.data.ActorPoolStrategy(size=min(workers, len(window))),
                num_cpus=cores,
                num_gpus=gpus,
                max_task_retries=_ATTEMPTS,
            )
            for batch, reply in zip(window, replies.iter_rows(), strict=True):
                if isinstance(results := pickle.loads(reply["results"]), Exception):
                    raise results
                yield pickle.loads(batch), results
            del rows, replies
            gc.collect()  # a worker ends, and frees its cores, when nothing refers to it


class _Worker:
    def __init__(self, job: Job, identity: dict[str, Any]) -> None:
        self._job = job
        self._identity = identity
        self._open: OpenJob | None = None

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        """A refusal goes back as the result, for Ray would wrap an exception in pages of its own."""
        try:
            self._open = self._open or OpenJob(self._job)
            if changed := [
                key for key, value in self._identity.items() if self._open.identity.get(key) != value
            ]:
                raise MedrouteError(f"it differs in {', '.join(changed)}. Give every machine the same.")
            return {"results": pickle.dumps(self._open.answer(pickle.loads(row["batch"]).screened))}
        except (MedrouteError, OSError) as error:
            return {"results": pickle.dumps(MedrouteError(f"On a Ray worker: {error}"))}


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """Ray, connected to the cluster at HOST:PORT, or to a new one that only this machine can reach."""
    if address != LOCAL and not re.fullmatch(r"[^/\s]+:\d+", address):
        raise MedrouteError(f"--ray {address}: name the cluster's head as HOST:PORT, such as head-node:6379.")
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its news, and answers may go there
        for name in "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS", "RAY_REDIS_ADDRESS":
            os.environ.pop(name, None)  # records go to no cluster but the one on the command line
        if address == LOCAL:
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # on any system, this means loopback only
            os.environ["RAY_AUTH_MODE"] = "token"  # which other users of this machine do not have
            os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
        ray = need("ray", "ray")
        local = _private_cluster(stack) if address == LOCAL else {}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **local)
            _quieten(need("ray.data", "ray").DataContext.get_current())
            yield ray
        except (ray.exceptions.RayError, ConnectionError) as error:
            raise MedrouteError(f"Ray ({address}) failed: {str(error).strip().splitlines()[-1]}") from error


def _private_cluster(stack: ExitStack) -> dict[str, Any]:
    """Keep a local cluster to itself, and give the arguments that start it."""
    # Even with no dashboard and no usage statistics, Ray's API server asks the clouds' metadata addresses
    # where it is running. No setting stops that, and Ray Data does without the server.
    stack.enter_context(patch("ray._private.node.Node.start_api_server"))
    stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))  # if imported before
    short = "/tmp" if os.name == "posix" else None  # a socket's path may have about 100 characters
    scratch = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="ray", dir=short, ignore_cleanup_errors=True)
    )
    return {"include_dashboard": False, "_temp_dir": scratch, "object_store_memory": 1 << 30}


def _quieten(context: Any) -> None:
    context.execution_options.preserve_order = True
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.issue_detectors_config.detectors = []  # they ask the API server
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")  # the only way to limit retries


def _share_out(nodes: list[dict[str, float]], job: Job, workers: int | None) -> tuple[int, int, int]:
    """How many workers, and the cores and GPUs of each. By default, one a GPU, or else one a machine."""
    has_gpus = any(node.get("GPU") for node in nodes)
    gpus = int(job.settings.device == "cuda" or (job.settings.device == "auto" and has_gpus))

    def places(cores: int) -> int:
        return int(sum(min(n.get("CPU", 0) // cores, n.get("GPU", 0) if gpus else 1e9) for n in nodes))

    threads = job.settings.threads
    if workers is None:
        workers = places(threads or 1) if threads or gpus else sum(1 for node in nodes if node.get("CPU"))
    choices = [threads] if threads else range(int(max(node.get("CPU", 0) for node in nodes)), 0, -1)
    for cores in choices:
        if places(cores) >= workers > 0:
            return workers, cores, gpus
    each = f"{threads or 1} cores{' and a GPU' if gpus else ''}"
    raise MedrouteError(
        f"The cluster has room for {places(threads or 1)} workers with {each} each. "
        "Change --workers, --threads or --device."
    )


def _windows(packed: Iterable[bytes], limit: int) -> Iterator[list[bytes]]:
    window: list[bytes] = []
    size = 0
    for batch in packed:
        window.append(batch)
        size += len(batch)
        if size >= limit:
            yield window
            window, size = [], 0
    if window:
        yield window
