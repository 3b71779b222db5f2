"""Each example runs briefly against the real library."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from donburiko_env import Rules
from donburiko_experiments import tournament

EXAMPLES = Path(__file__).parents[1] / "experiments" / "examples"
slow = pytest.mark.slow


@pytest.fixture
def run(monkeypatch, capsys):
    def run(example, size):
        monkeypatch.setattr(sys, "argv", [example, str(size)])
        runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def interval(output, entrant):
    return tuple(map(float, re.search(rf"^{entrant} +[\d.]+% \[([\d.]+), ([\d.]+)\]", output, re.MULTILINE).groups()))


@pytest.mark.parametrize("example", ["acting_agent", "remembering_agent", "language_model", "live_model"])
def test_the_examples_reach_a_tournament(example, run):
    assert re.search(r"Intervals are 95%(.|\n)*Bluffing", run(example, 4096))


@slow
@pytest.mark.parametrize(
    ("example", "entrant", "size"), [("maskable_ppo", "model", 40_000), ("recurrent_ppo", "recurrent", 600)]
)
def test_a_short_run_of_ppo_improves_on_its_first_update(example, entrant, size, run):
    assert interval(run(example, size), entrant)[0] > interval(run(example, 100), entrant)[1]


@slow
def test_the_bluff_detector_lies_between_a_guess_and_the_exact_posterior(run):
    guess, _, detector, exact = map(
        float, re.findall(r"([\d.]+) \[[^]]*\] *$", run("bluff_detector", 1000), re.MULTILINE)
    )
    assert exact < detector < guess


@slow
def test_open_spiels_algorithm_lowers_exact_exploitability(run):
    output = run("open_spiel_cfr", 500)
    first, *_, last = map(float, re.findall(r"iterations: ([\d.]+)", output))
    assert last < first - 0.1
    assert interval(output, "cfr")


@slow
def test_a_short_run_of_self_play_in_jax_does_better_than_random_play_from_each_seed(run):
    output = run("jax_ppo", 100_000)
    against_random = tournament(["honest", "random"], "duel").to_dict()["agents"]["honest"]
    for seed in range(3):
        assert interval(output, f"seed{seed}")[1] < 100 * against_random["interval"][0]  # honest's win share
    assert "EV loss" in output


@pytest.mark.frameworks
@pytest.mark.parametrize(("example", "entrant"), [("rllib_ppo", "rllib"), ("torchrl_ppo", "torchrl")])
def test_a_short_run_of_another_framework_does_better_than_random_play(example, entrant, tmp_path):
    command, home = [sys.executable, EXAMPLES / f"{example}.py", "4000"], {"HOME": str(tmp_path)}
    finished = subprocess.run(command, env=os.environ | home, capture_output=True, text=True, timeout=1200)
    assert finished.returncode == 0, finished.stderr[-3000:]
    untrained = tournament(["random", "greedy"], Rules(players=2)).to_dict()["agents"]["random"]
    assert interval(finished.stdout, entrant)[0] > 100 * untrained["interval"][1]
