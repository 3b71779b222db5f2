import errno
import os
import subprocess
import sys

import pytest

from donburiko_agents import solve
from donburiko_agents.results.run_folder import RunFolder, RunKind, open_run
from donburiko_env import Rules
from donburiko_experiments import benchmark, compare, learn_exploiter, round_exploitability, sweep, tournament
from tests.helpers import STORED


def train(**where):
    from donburiko_agents import train

    return train("micro", 1, **where)


RUNS = {
    "solve": lambda **where: solve("micro", **where),
    "tournament": lambda **where: tournament(["random"], "micro", 2, **where),
    "train": train,
    "sweep": lambda **where: sweep(STORED / "sweep-1.toml", **where),
    "exploiter": lambda **where: learn_exploiter("random", "micro", steps=1, **where),
}
HOLD = """
import sys
from donburiko_agents.results.run_folder import RunKind, open_run
with open_run(sys.argv[1], False, RunKind("run")):
    print(flush=True), input()
"""


@pytest.mark.parametrize("run", RUNS)
def test_a_second_run_on_one_folder_is_refused(run, tmp_path):
    with open_run(tmp_path, False, RunKind("run")), pytest.raises(ValueError, match="another run is using"):
        RUNS[run](out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_another_process_is_kept_out_until_the_first_is_killed(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", HOLD, tmp_path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as first:
        first.stdout.readline()
        with pytest.raises(ValueError, match="another run is using"):
            solve("micro", out=tmp_path, resume=True)
        first.kill()
    assert solve("micro", target=0.1, out=tmp_path).nash_conv <= 0.1


@pytest.mark.parametrize("resume", [False, True])
def test_a_folder_of_another_kind_of_run_is_left_as_it_was(resume, tmp_path):
    tournament(["random"], "micro", 2, out=tmp_path)
    before = (tmp_path / "run.json").read_bytes()
    with pytest.raises(ValueError, match=r"holds another (kind of )?run"):
        solve("micro", out=tmp_path, resume=resume)
    assert (tmp_path / "run.json").read_bytes() == before


STARTS = {
    "tournament": lambda agent, **where: tournament({"a": agent}, "micro", 2, **where),
    "comparison": lambda agent, **where: compare(agent, "random", "random", "micro", 2, **where),
    "benchmark": lambda agent, **where: benchmark(agent, "micro", quick=True, **where),
    "per round": lambda agent, **where: round_exploitability(agent, "micro", 2, rollouts=2, **where),
}


@pytest.mark.parametrize("written", range(3))
@pytest.mark.parametrize("run", STARTS)
def test_a_disk_that_fills_at_the_start_leaves_no_folder_that_takes_another_agent(run, written, tmp_path, monkeypatch):
    def sync(file):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    room = iter(range(written))
    out = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match="No space"):
            STARTS[run]("bluffer:0.2", out=out)
    assert out.exists() == bool(written)
    if written:
        with pytest.raises(ValueError, match="began with other agents"):
            STARTS[run]("bluffer:0.9", out=out, resume=True)
    STARTS[run]("bluffer:0.2", out=out, resume=bool(written))
    assert (out / "result.json").exists()


def test_a_resume_compares_values_with_defaults_filled_in(tmp_path):
    folder, rules = RunFolder(tmp_path, True, {}), Rules(players=2).to_dict()
    older = {name: rules[name] for name in reversed(rules) if name != "finish_round"}
    folder.check_same({"rules": older, "rate": 1}, {"rules": rules, "rate": 1.0})
    with pytest.raises(ValueError, match="finish_round False, not True"):
        folder.check_same({"rules": older}, {"rules": rules | {"finish_round": True}})
