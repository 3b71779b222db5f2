import subprocess
import sys

import pytest

from donburiko_agents import solve
from donburiko_agents.results.run_folder import RunFolder, open_run
from donburiko_env import Rules
from donburiko_experiments import learn_exploiter, sweep, tournament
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
from donburiko_agents.results.run_folder import open_run
with open_run(sys.argv[1], False, "run", "marker"):
    print(flush=True), input()
"""


@pytest.mark.parametrize("run", RUNS)
def test_a_second_run_on_one_folder_is_refused(run, tmp_path):
    with open_run(tmp_path, False, "run", "marker"), pytest.raises(ValueError, match="another run is using"):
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
def test_a_folder_of_another_kind_of_run_keeps_its_champions_generation(resume, tmp_path):
    with open_run(tmp_path, False, "run", "marker") as folder:
        folder.write_json("marker", {})
    with pytest.raises(ValueError, match="not an empty folder"):
        solve("micro", out=tmp_path, resume=resume)
    assert {path.name for path in tmp_path.iterdir()} == {"champion.json", "marker"}


def test_a_resume_compares_values_with_defaults_filled_in(tmp_path):
    folder, rules = RunFolder(tmp_path, True), Rules(players=2).to_dict()
    older = {name: rules[name] for name in reversed(rules) if name != "finish_round"}
    folder.check_same({"rules": older, "rate": 1}, {"rules": rules, "rate": 1.0})
    with pytest.raises(ValueError, match="finish_round False, not True"):
        folder.check_same({"rules": older}, {"rules": rules | {"finish_round": True}})
