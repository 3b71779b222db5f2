"""What executors do with tasks and agents. Ray is local, in a process of its own, or a mock."""

import subprocess
import sys
from concurrent.futures import Future
from unittest import mock

import psutil
import pytest

from donburiko_experiments import sweep
from donburiko_experiments.runs import ray_executor
from tests.helpers import STORED

CANCEL = """
import pathlib, signal, sys, time
from donburiko_experiments.runs.ray_executor import RayExecutor

def hold(path):
    path.touch()
    while True:
        time.sleep(0.1)

signal.signal(signal.SIGINT, signal.SIG_IGN)  # as in a shell's background job
started = pathlib.Path(sys.argv[1])
with RayExecutor("local", cores=1) as pool:
    endless = pool.submit(hold, started)
    while not started.exists():
        time.sleep(0.1)
    assert endless.cancel()
    print(pool.submit(abs, -7).result(60))
"""

ORPHAN = """
import os, time
from donburiko_experiments.runs.executors import open_executor

with open_executor(2, None, None) as pool:
    print(pool.submit(os.getpid).result(), flush=True)
    time.sleep(600)
"""


@pytest.fixture
def ray(monkeypatch):
    """Stands in for the module. Its tasks fail at once."""
    ray, failed = mock.MagicMock(), Future()
    failed.set_exception(ValueError("it was sent"))
    ray.is_initialized.return_value = False
    ray.remote()().options().remote().future.return_value = failed
    monkeypatch.setattr(ray_executor, "require", lambda *_: ray)
    return ray


@pytest.mark.slow
def test_cancelling_a_ray_task_frees_its_core(tmp_path):
    pytest.importorskip("ray", reason="needs the [ray] extra")
    assert subprocess.check_output([sys.executable, "-c", CANCEL, tmp_path / "started"], timeout=300).split() == [b"7"]


@pytest.mark.slow
@pytest.mark.parametrize(("gpus", "outcome"), [(1, "it was sent"), (0, "Ray finds no GPU")])
def test_a_sweep_on_cuda_asks_ray_for_a_gpu(ray, gpus, outcome):
    ray.cluster_resources.return_value = {"GPU": gpus}
    with pytest.raises(ValueError, match=outcome):
        sweep(STORED / "sweep-1.toml", ray="local", device="cuda")
    assert ray.init.call_args.kwargs["num_gpus"] is None
    assert (mock.call(num_gpus=1) in ray.remote()().options.call_args_list) == bool(gpus)


@pytest.mark.parametrize("gpus", [1, 0])
def test_a_sweep_on_auto_asks_ray_for_a_gpu_if_there_is_one(ray, gpus):
    ray.cluster_resources.return_value = {"GPU": gpus}
    ray.remote()().remote().future.return_value = ray.remote()().options().remote().future()
    with pytest.raises(ValueError, match="it was sent"):
        sweep(STORED / "sweep-1.toml", ray="local", device="auto")
    assert ray.init.call_args.kwargs["num_gpus"] is None
    assert ray.remote.call_args.kwargs["max_calls"] == 0
    assert (mock.call(num_gpus=1) in ray.remote()().options.call_args_list) == bool(gpus)


@pytest.mark.slow
def test_a_worker_ends_with_a_parent_that_is_killed():
    with subprocess.Popen([sys.executable, "-c", ORPHAN], stdout=subprocess.PIPE) as parent:
        try:
            worker = psutil.Process(int(parent.stdout.readline()))
        finally:
            parent.kill()
    psutil.wait_procs([worker], 5)
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
