"""What a release promises: seeded games never change, and stored files go on opening. Never edit one of them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from donburiko_agents import LanguageAgent, exploitability, load, read_transcript, solve
from donburiko_env import BatchEnv, Game, Rules, donburiko_v0, read_records, read_rules
from donburiko_experiments import (
    BenchmarkResult,
    TournamentResult,
    benchmark,
    compare,
    grade,
    privileged_arrays,
    read_config,
    tournament,
)
from tests.agents.entrants.test_identity import Nth
from tests.agents.language.models import Counting

STORED = Path(__file__).parent / "stored"
TINY = Rules.preset("micro", deck="1 2 4 5")


@pytest.mark.parametrize(
    "line", (STORED / "playthroughs-v0.jsonl").read_text().splitlines(), ids=lambda line: line[:22]
)
def test_seeded_deals_and_observations(line):
    stored = json.loads(line)
    batch = BatchEnv(stored["rules"], 3, stored["seed"])
    for observation, action in stored["steps"]:
        assert batch.observations[2].tobytes().hex() == observation
        batch.step([-1, -1, action])
    assert Game(stored["rules"], stored["seed"]).decks == stored["first_decks"]


def shown(env):
    observation, reward, terminated, _, _ = env.last()
    return {
        "agent": env.agent_selection,
        "legal": np.flatnonzero(observation["action_mask"]).tolist(),
        "reward": round(reward, 9),
        "terminated": terminated,
        "observations": [env.observe(agent)["observation"].tobytes().hex() for agent in env.possible_agents],
        "secrets": env.state()[75:].tobytes().hex(),
    }


def story(game):
    return list(map(repr, game.history(1)))


@pytest.mark.parametrize(
    "line", (STORED / "aec-playthroughs-v0.jsonl").read_text().splitlines(), ids=lambda line: line[:22]
)
def test_whole_games_as_every_seat_sees_them(line):
    stored = json.loads(line)
    env = donburiko_v0.env(rules=stored["rules"], reward=stored["reward"])
    for number, episode in enumerate(stored["episodes"]):
        env.reset(seed=None if number else stored["seed"])
        for expected, action in episode["steps"]:
            assert shown(env) == expected
            env.step(action)
        assert (env.agents, story(env.game)) == ([], episode["history"])


def test_a_file_of_rules():
    rules = Rules.preset("duel", goal=15, finish_round=True, deck="1 2 2 3 3 4 5 1/5 -1 -2 L")
    assert read_rules(STORED / "rules-1.toml") == rules


def test_network_weights():
    stored = json.loads((STORED / "network-1.json").read_text())
    policy = load(STORED / "network-1.safetensors", "duel").policy(stored["observations"], stored["masks"])
    assert policy == pytest.approx(np.array(stored["policy"]), abs=1e-5)


def test_a_solves_folder(tmp_path):
    stored = json.loads((STORED / "solve-1" / "result.json").read_text())
    assert exploitability(STORED / "solve-1", TINY).nash_conv == pytest.approx(stored["nash_conv"], abs=1e-9)
    resumed = solve(TINY, target=0.001, out=shutil.copytree(STORED / "solve-1", tmp_path / "run"), resume=True)
    assert resumed.history[: len(stored["history"])] == stored["history"]
    assert resumed.nash_conv <= 0.001 < stored["nash_conv"]


def test_a_tournaments_config_folder_and_records(tmp_path):
    folder = shutil.copytree(STORED / "tournament-1", tmp_path / "run")
    stored, result = json.loads((folder / "result.json").read_text()), TournamentResult.load(folder)
    for name, figures in stored["agents"].items():
        assert result.to_dict()["agents"][name]["interval"] == pytest.approx(figures["interval"])
    assert [record.replay().points for record in read_records(folder / "games.jsonl")] == result.points.reshape(
        -1, 2
    ).tolist()
    assert np.array_equal(
        tournament(**read_config(STORED / "config-1.toml"), out=folder, resume=True).points, result.points
    )


def test_a_tournament_of_matches_and_its_privileged_arrays(tmp_path):
    folder = shutil.copytree(STORED / "tournament-match-1", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())["agents"]["bluffer"]["gains"][0]
    with np.load(STORED / "privileged-1.npz") as saved:
        for key, array in privileged_arrays(folder / "games.jsonl").items():
            np.testing.assert_array_equal(array, saved[key])
    resumed = tournament(["bluffer", "random"], "mini", 8, match=2, records=True, out=folder, resume=True)
    assert resumed.to_dict()["agents"]["bluffer"]["gains"][0]["interval"] == pytest.approx(stored["interval"])


def test_a_comparisons_folder(tmp_path):
    folder = shutil.copytree(STORED / "comparison-1", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())
    resumed = compare("bluffer", "random", "honest", "mini", 8, out=folder, resume=True).to_dict()  # b is played again
    assert [resumed["difference"], *resumed["interval"]] == pytest.approx([stored["difference"], *stored["interval"]])


def test_an_unfinished_comparison_refuses_another_agent_and_then_goes_on_with_its_live_champion(tmp_path):
    def run(index):
        return compare(Nth(index), "random", [load("champion:1", "mini")], "mini", 70, out=folder, resume=True)

    folder = shutil.copytree(STORED / "comparison-unfinished-1", tmp_path / "run")
    with pytest.raises(ValueError, match="index 0, not -1"):
        run(-1)
    assert run(0).to_dict()["against"]["RowNetwork"]["source"] == "champion:1"


def test_a_benchmarks_folder(tmp_path):
    folder = shutil.copytree(STORED / "benchmark-1", tmp_path / "run")
    stored = BenchmarkResult.load(folder)
    assert benchmark("greedy", "micro", out=folder, resume=True).to_latex() == stored.to_latex()


def test_a_grades_folder(tmp_path):
    folder = shutil.copytree(STORED / "grade-1", tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())
    kept = {path: path.stat().st_mtime_ns for path in folder.glob("answers/*")}
    resumed = grade("search:5", "micro", 300, out=folder, resume=True).to_dict()
    assert {path: path.stat().st_mtime_ns for path in kept} == kept
    for key in "ev_loss", "ev_loss_interval", "locked_loss", "locked_loss_interval":
        assert resumed[key] == pytest.approx(stored[key], abs=0.002)


def test_a_benchmarks_result_of_version_3():
    shown = str(BenchmarkResult.load(STORED / "benchmark-result-3.json"))
    assert "82.5% [65.1, 92.3]" in shown
    assert "+2.37 [+1.80, +3.12]" in shown


def test_an_unfinished_tournament_goes_on(tmp_path):
    folder = shutil.copytree(STORED / "tournament-unfinished-1", tmp_path / "run")
    kept = {path: path.read_bytes() for path in folder.glob("chunks/*")}
    resumed = tournament(["champion", "search:2"], "duel", 1000, 5, out=folder, resume=True)
    assert (len(kept), len(list(folder.glob("chunks/*"))), resumed.to_dict()["games"]) == (2, 4, 1000)
    assert {path: path.read_bytes() for path in kept} == kept


def test_an_unfinished_tournament_of_a_language_model_goes_on(tmp_path):
    folder = shutil.copytree(STORED / "tournament-language-unfinished-1", tmp_path / "run")
    entrants = {"model": LanguageAgent(Counting(), "micro", model="counting"), "random": "random"}
    assert tournament(entrants, "micro", 100, out=folder, resume=True).to_dict()["games"] == 100
    assert {entry["game"] for entry in read_transcript(folder)} == set(range(64, 100))


def test_a_cache_of_replies_and_a_transcript(tmp_path):
    model, cache = Counting(), shutil.copytree(STORED / "language-1" / "replies", tmp_path / "cache")
    entrants = {"model": LanguageAgent(model, "micro", cache=cache, model="unnamed"), "random": "random"}
    tournament(entrants, "micro", 2, out=tmp_path / "run")
    assert (model.calls, read_transcript(tmp_path / "run")) == (0, read_transcript(STORED / "language-1"))


@pytest.mark.parametrize("policy", ["rows", "flat"])
def test_a_saved_zip(policy):
    stored = json.loads((STORED / "model-1.json").read_text())
    agent = load(f"trusted:{STORED / f'model-{policy}-1.zip'}", "micro")
    assert agent.policy(stored["observations"], stored["masks"]) == pytest.approx(np.array(stored[policy]), abs=1e-5)
