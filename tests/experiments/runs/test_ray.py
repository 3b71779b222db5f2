"""Ray runs in processes of its own, which start it on 127.0.0.1 only."""

import json
import subprocess
import sys

import pytest

from donburiko_experiments import tournament
from tests.helpers import COMMAND

pytestmark = pytest.mark.slow
AGENTS = ["search:30", "bluffer", "random"]

TWO_NODES = f"""
import json, os, signal, psutil
from donburiko_experiments import tournament
from donburiko_experiments.runs.ray_executor import LOCAL_NODE, loopback_only

with loopback_only() as ray:
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    cluster.add_node(num_cpus=1, **LOCAL_NODE)
    doomed = psutil.Process(cluster.add_node(num_cpus=1, **LOCAL_NODE).all_processes["raylet"][0].process.pid)
    facts = {{}}

    def kill_a_busy_node(done, total):
        if not facts and done < total / 2 and any(child.name().startswith("ray::_call") for child in doomed.children()):
            processes = psutil.Process().children(recursive=True)
            facts["commands"] = [" ".join(process.cmdline()) for process in processes]
            facts["peers"] = [link.raddr.ip for one in processes for link in one.net_connections() if link.raddr]
            for process in (doomed, *doomed.children()):
                os.kill(process.pid, signal.SIGKILL)

    result = tournament({AGENTS}, "duel", 12_000, ray=cluster.address, progress=kill_a_busy_node)
    cluster.shutdown()
print(json.dumps(facts | {{"result": result.to_dict()}}))
"""


def test_a_cluster_that_loses_a_node_gives_the_same_result():
    run = json.loads(subprocess.check_output([sys.executable, "-c", TWO_NODES], timeout=600).splitlines()[-1])
    assert run["result"] == tournament(AGENTS, "duel", 12_000).to_dict()
    assert not any("dashboard.py" in command for command in run["commands"])
    assert {peer.removeprefix("::ffff:") for peer in run["peers"]} == {"127.0.0.1"}


def test_local_ray_from_the_command_line():
    command = [*COMMAND, "tournament", *AGENTS, "--rules", "duel", "--games", "600", "--ray", "local", "--json"]
    assert json.loads(subprocess.check_output(command, timeout=600)) == tournament(AGENTS, "duel", 600).to_dict()


ONE_GPU = """
import json, os
from donburiko_experiments.runs.ray_executor import LOCAL_NODE, RayExecutor, loopback_only

def where():
    return os.getpid(), os.environ.get("CUDA_VISIBLE_DEVICES")

with loopback_only() as ray:
    ray.init("local", num_cpus=1, **LOCAL_NODE | {"num_gpus": 1})
    pool = RayExecutor().for_device("auto")
    print(json.dumps([pool.submit(where).result() for _ in range(3)]))
    ray.shutdown()
"""


def test_tasks_on_auto_see_a_gpu_and_keep_their_worker():
    """Ray hands out GPUs by their count alone, so it need not have a real one."""
    places = json.loads(subprocess.check_output([sys.executable, "-c", ONE_GPU], timeout=600).splitlines()[-1])
    assert places == [[places[0][0], "0"]] * 3
