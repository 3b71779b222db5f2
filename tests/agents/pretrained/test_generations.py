"""These begin from the first generation alone, and ship made-up ones, to see what a new one changes."""

import shutil

import pytest

from donburiko_agents import load
from donburiko_agents.pretrained import champions
from donburiko_experiments import learn_exploiter, round_exploitability, sweep, tournament
from tests.helpers import STORED, some_row_network

QUICK = {"method": "ppo", "rollout": 256, "batch_size": 128}


@pytest.fixture
def ship(tmp_path, monkeypatch):
    monkeypatch.setattr(champions, "_by_hash", champions._by_hash.__wrapped__)
    later = shutil.ignore_patterns("champion-[0-9]*")
    monkeypatch.setattr(champions, "FOLDER", shutil.copytree(champions.FOLDER, tmp_path / "shipped", ignore=later))

    def ship(generation, width=16):
        for rules in ("duel", "mini"):
            some_row_network(rules, generation, width=width).save(champions.weights_path(rules, generation))

    return ship


def test_a_number_names_weights_for_good_and_the_bare_name_the_newest(ship):
    first = load("champion", "duel").sha256
    ship(2)
    assert load("champion:1", "duel").sha256 == first != load("champion", "duel").sha256
    assert first.startswith("608bc17c4caa8269")
    assert load("champion").sha256 == load("champion:1").sha256  # these rules have no second one
    agents = tournament(["champion", "champion:1+honest", "random"], "duel", 6).to_dict()["agents"]
    assert {name: agent.get("generation") for name, agent in agents.items()} == {
        "champion": 2,
        "champion:1+honest": 1,
        "random": None,
    }
    with pytest.raises(ValueError, match=r"no champion:3 for these rules, only champion:2, champion:1$"):
        load("champion:3", "duel")


def train(**settings):
    from donburiko_agents import train

    return train(**QUICK | settings)


def swept(out, **where):
    path = out.parent / "sweep.toml"
    path.write_text(
        'rules = "mini"\nsteps = 1\nseeds = [1]\nwidth = 8\nopponents = ["champion"]\nagainst = ["champion"]\ngames = 4'
    )
    return sweep(path, out, **where).to_dict()["tournament"]


RUNS = {
    "tournament": lambda **where: tournament(["champion", "random"], "duel", 10, **where).to_dict(),
    "search": lambda **where: round_exploitability("champion", "mini", 2, rollouts=5, positions=0, **where).to_dict(),
    "train": lambda **where: train(rules="duel", steps=1, opponents=["champion"], **where).agent.sha256,
    "sweep": swept,
    "exploiter": lambda **where: learn_exploiter("champion", "duel", steps=1, games=2, **where).to_dict(),
}


@pytest.mark.parametrize("run", [pytest.param(name, marks=[pytest.mark.slow] * (name == "exploiter")) for name in RUNS])
def test_a_folder_goes_on_with_the_weights_that_it_began_with(run, ship, tmp_path):
    first = RUNS[run](out=tmp_path / "first")
    ship(2)
    second = RUNS[run](out=tmp_path / "second")
    ship(3)
    assert RUNS[run](out=tmp_path / "first", resume=True) == first != second
    assert RUNS[run](out=tmp_path / "second", resume=True) == second


def test_a_released_folder_goes_on_with_the_first_generation(ship, tmp_path):
    ship(2)
    folder = shutil.copytree(STORED / "tournament-unfinished-1", tmp_path / "run")
    result = tournament(["champion", "search:2"], "duel", 1000, 5, out=folder, resume=True)
    assert result.to_dict()["agents"]["champion"]["generation"] == 1


def test_a_run_starts_from_the_newest_generation_that_fits(ship):
    ship(2, width=72)
    for width, name in ((72, "champion:2"), (64, "champion:1")):
        assert train(rules="duel", steps=1, start="champion", width=width).agent.training["start"] == name
