import json
import runpy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

from donburiko_agents import PolicyAgent, load, play_games
from donburiko_agents.arena.play import lay_table
from donburiko_env import Rules, fields
from donburiko_experiments import compare, tournament
from donburiko_experiments.runs.estimates import paired_interval
from tests.helpers import ROOT, Diarist, donburiko


@pytest.fixture(scope="module")
def checks():
    return runpy.run_path(str(ROOT / "experiments" / "scripts" / "comparison.py"))


class Guesser:
    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def act(self, observation):
        return self.random.choice(np.flatnonzero(observation["action_mask"]))


class Reluctant(PolicyAgent):
    """Random, but for the first round, in which it always makes its first legal move."""

    def probabilities(self, observations, masks):
        first = np.eye(masks.shape[1])[masks.argmax(axis=1)]
        return np.where((fields(observations)["round"] == 1)[:, None], first, masks / masks.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("agent", ["random", "champion:1", "search:5", Guesser(), Diarist()])
def test_an_agent_and_itself_play_the_same_games(agent):
    result = compare(agent, agent, ["random", "bluffer"], Rules(players=3), games=60)
    assert np.array_equal(result.a.points, result.b.points)
    assert len(np.unique(result.a.points)) > 5
    summary = result.to_dict()
    assert (summary["difference"], summary["margin_difference"], summary["efficiency"]) == (0, 0, None)
    assert summary["interval"][0] < 0 < summary["interval"][1]


def test_the_difference_is_a_less_b_in_all_and_against_each():
    result = compare("honest", "greedy", {"weak": "random", "a": "bluffer"}, "duel", games=400)
    summary, sides = (
        result.to_dict(),
        (result.a.to_dict()["head_to_head"]["a"], result.b.to_dict()["head_to_head"]["b"]),
    )
    assert summary["difference"] == pytest.approx(summary["a"]["win_share"] - summary["b"]["win_share"])
    assert summary["margin_difference"] == pytest.approx(summary["a"]["margin"] - summary["b"]["margin"])
    assert (summary["interval"][0] > 0, summary["games"], list(summary["against"])) == (True, 400, ["weak", "a#2"])
    for name, gap in summary["against"].items():
        assert gap["difference"] == pytest.approx(sides[0][name]["win_share"] - sides[1][name]["win_share"])
    assert "a wins more" in str(result)


def test_shared_noise_draws_each_action_with_its_probability():
    class Leaning(PolicyAgent):
        def probabilities(self, observations, masks):
            weights = masks * masks.cumsum(axis=1) ** 2
            return weights / weights.sum(axis=1, keepdims=True)

    games, agent = 20_000, Leaning("duel")
    table = lay_table([agent, agent], agent.rules, games, 0, noise=np.arange(games))
    table.batch.reset(seeds=np.full(games, 7))
    expected, turns = agent.probabilities(table.batch.observations, table.batch.masks)[0], table.turns()
    first = next(turns)
    counts = np.bincount(first, minlength=len(expected))
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], games * expected[expected > 0]).pvalue > 0.001
    keys = table.keys.copy()
    table.batch.step(first)
    next(turns)
    assert len(np.unique([keys, table.keys])) == 2 * games


def test_games_that_have_parted_share_the_noise_of_the_next_round():
    def second_rounds(agent):
        opening = np.full(200, -1)

        def watch(batch, actions):
            seen = fields(batch.observations)
            begins = (seen["round"] == 2) & (seen["turns"][:, 0] < 0) & (actions >= 0)
            opening[begins] = actions[begins]

        play_games([agent, agent], "duel", 200, deals=np.arange(200), noise=np.arange(200), watch=watch)
        return opening

    assert (second_rounds("random") == second_rounds(Reluctant("duel"))).mean() > 0.8


def test_the_size_of_chunks_has_no_say_in_shared_noise():
    class First:
        def act(self, observation):
            return observation["action_mask"].argmax()

    class FirstPolicy:
        def policy(self, observations, masks):
            return np.eye(masks.shape[1])[masks.argmax(axis=1)]

    result = compare(First(), FirstPolicy(), "random", "mini", games=300)
    assert result.a.plan.chunks > result.b.plan.chunks
    assert np.array_equal(result.a.points, result.b.points)


def test_the_champion_and_a_sharpened_copy_need_a_third_of_the_games(checks):
    rules = Rules(players=2)
    pair = load("champion:1", rules), checks["Sharpened"]("champion:1", rules, 1.1)
    paired = compare(*pair, "honest", rules, games=2000).to_dict()
    apart = [tournament([one, "honest"], rules, 2000, seed, versus=True).scores[:, 0] for seed, one in enumerate(pair)]
    needed = (np.ptp(stats.ttest_ind(*apart).confidence_interval()) / np.ptp(paired["interval"])) ** 2
    assert needed > 3
    assert paired["efficiency"] == pytest.approx(needed, rel=0.2)


@pytest.mark.parametrize(("wins", "losses"), [(0.004, 0), (0.008, 0.001), (0.02, 0.01), (0.2, 0.1)])
def test_intervals_cover_the_truth_however_seldom_games_differ(wins, losses):
    runs = np.random.default_rng(0).choice([1, -1, 0], (2000, 500, 2), p=[wins, losses, 1 - wins - losses])
    covered = np.mean([low <= wins - losses <= high for low, high in map(paired_interval, runs)])
    assert 0.93 < covered < (0.97 if losses > 0.005 else 1.001)


@pytest.mark.slow
def test_intervals_cover_an_exact_difference(checks):
    assert 0.91 < checks["coverage"](0.3, games=400, runs=200)["covered"] < 0.99


def test_a_stopped_comparison_resumes_to_the_same_result_on_any_executor(tmp_path):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    asked = {"a": "bluffer", "b": "honest", "against": "random", "rules": "mini", "games": 9000}
    with pytest.raises(KeyboardInterrupt):
        compare(**asked, out=tmp_path, progress=stop)
    for change, cause in [
        ({"b": "greedy"}, "its 'b' has class .Honest., not .Greedy"),
        ({"games": 100}, "differs in games"),
        ({"seed": 1}, "differs in seed"),
    ]:
        with pytest.raises(ValueError, match=cause):
            compare(**asked | change, out=tmp_path, resume=True)
    with ThreadPoolExecutor(2) as pool:
        resumed = compare(**asked, out=tmp_path, resume=True, executor=pool).to_dict()
    assert resumed == compare(**asked).to_dict() == json.loads((tmp_path / "result.json").read_text())


def test_a_tournament_does_not_resume_with_other_noise(tmp_path):
    tournament(["honest", "random"], "micro", 10, out=tmp_path)
    with pytest.raises(ValueError, match="differs in shared_noise"):
        tournament(["honest", "random"], "micro", 10, out=tmp_path, resume=True, shared_noise=True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"against": []}, "at least one opponent"), ({"b": "honset"}, "did you mean 'honest'"), ({"games": 0}, "games")],
)
def test_bad_input_is_refused_before_any_game(change, cause, tmp_path):
    with pytest.raises(ValueError, match=cause):
        compare(**{"a": "honest", "b": "greedy", "out": tmp_path / "run"} | change)
    assert not (tmp_path / "run").exists()


def test_the_command():
    typed = (
        "compare",
        "bluffer",
        "honest",
        "--against",
        "random",
        "--against",
        "greedy",
        "--rules",
        "mini",
        "--games",
        1,
    )
    assert (
        json.loads(donburiko(*typed, "--json").out)
        == compare("bluffer", "honest", ["random", "greedy"], "mini", 1).to_dict()
    )
    assert "all of them" in donburiko(*typed).out
