import copy
import json
import shutil

import numpy as np
import pytest

from donburiko_agents import load
from donburiko_agents.base.oracle import Oracle
from donburiko_experiments import BenchmarkResult, benchmark, leaderboard
from donburiko_experiments.runs.estimates import mean_of_estimates
from tests.helpers import STORED

pytestmark = pytest.mark.usefixtures("small")


class Counted:
    moves = 0

    def __init__(self, rules):
        self._agent = load("honest", rules)

    def act(self, observation):
        Counted.moves += 1
        return self._agent.act(observation)


def test_results_of_earlier_versions_open_with_all_their_figures_and_join_the_same_tables():
    second = BenchmarkResult.load(STORED / "benchmark-result-2.json")
    assert "it gave up -6.9 [-13.6, -0.3] points a round, which is no score" in str(second)
    tables = leaderboard([STORED / "benchmark-1", second, benchmark("honest", ["micro", "duel"])]).to_markdown()
    assert "| greedy | " in tables.split("## micro")[1]
    assert "| champion:3+search (quick) | 87.5% [67.1, 96.0] | - | - | - | - | - | - | - |" in tables
    first = second.to_dict() | {"version": 1}
    first["tracks"]["duel"] |= {"first_round_gain": 0.123, "first_round_gain_interval": [0.1, 0.15]}
    assert "+12.3 [+10.0, +15.0]" in str(BenchmarkResult(first))


def test_an_unfinished_run_of_an_earlier_version_keeps_its_parts_and_is_finished_as_this_one(tmp_path):
    folder = shutil.copytree(STORED / "benchmark-1", tmp_path / "run")
    (folder / "result.json").unlink()
    kept = (folder / "micro" / "exact.json").stat().st_mtime_ns
    with pytest.raises(ValueError, match="differs in quick"):
        benchmark("greedy", "micro", quick=True, out=folder, resume=True)
    resumed = benchmark("greedy", "micro", out=folder, resume=True).to_dict()
    assert resumed == benchmark("greedy", "micro").to_dict()
    assert (folder / "micro" / "exact.json").stat().st_mtime_ns == kept


def test_a_group_has_its_members_keys_their_means_and_intervals_that_cover_their_spread(tmp_path):
    names = ["bluffer:0.1", "bluffer:0.5", "bluffer:0.9"]
    result = benchmark(names, ["micro", "duel"], out=tmp_path, name="bluffers")
    group = result.to_dict()["tracks"]
    members = [benchmark(name, ["micro", "duel"]).to_dict()["tracks"] for name in names]
    assert result.to_dict()["members"] == members
    assert group["duel"].keys() == members[0]["duel"].keys()
    figures = {
        "win share": lambda tracks: (tracks["duel"]["win_share"], tracks["duel"]["interval"]),
        "per round": lambda tracks: tuple(tracks["duel"][f"round_exploitability{end}"] for end in ("", "_interval")),
        "exact": lambda tracks: (tracks["micro"]["nash_conv"], tracks["micro"].get("nash_conv_interval")),
        "hiding": lambda tracks: tuple(tracks["duel"]["bluffing"]["hide_rate"][key] for key in ("value", "interval")),
    }
    for figure in figures.values():
        mean, (low, high) = figure(group)
        values = [figure(member)[0] for member in members]
        assert mean == pytest.approx(np.mean(values))
        assert low <= min(values) <= max(values) <= high
    assert "bluffers (group of 3)" in str(BenchmarkResult.load(tmp_path))
    assert benchmark(names, ["micro", "duel"], out=tmp_path, name="bluffers", resume=True).to_dict() == result.to_dict()


def test_a_group_has_no_exploitability_unless_each_member_has():
    duel = benchmark(["honest", Counted("duel")], "duel").to_dict()["tracks"]["duel"]
    assert (duel["round_exploitability"], duel["round_exploitability_interval"]) == (None, None)
    assert duel["ev_loss_interval"][0] < duel["ev_loss"] < duel["ev_loss_interval"][1]


@pytest.mark.parametrize(("spread", "noise"), [(1, 0.1), (1, 1), (0.1, 1)])
def test_a_groups_interval_holds_the_methods_mean_even_if_the_noise_is_shared(spread, noise):
    random = np.random.default_rng(0)
    trials = spread * random.normal(size=(1000, 3)) + noise * random.normal(size=(1000, 1))
    intervals = [mean_of_estimates(one, [[x - 1.96 * noise, x + 1.96 * noise] for x in one])[1] for one in trials]
    assert 0.935 < np.mean([low < 0 < high for low, high in intervals]) < 0.995


def test_the_quick_size_is_marked_and_asks_a_slow_agent_for_few_moves():
    Counted.moves = 0
    result = benchmark({"duel": Counted("duel")}, quick=True)
    assert 0 < Counted.moves < 2000
    assert result.to_dict()["quick"]
    for shown in (str(result), result.to_html(), result.to_latex(), leaderboard([result]).to_markdown()):
        assert "Counted (quick)" in shown


def test_an_agent_that_sees_all_cards_cannot_enter():
    class Peeking(Oracle):
        def probabilities(self, states, masks):
            return masks / masks.sum(axis=1, keepdims=True)

    with pytest.raises(ValueError, match="Peeking sees all cards, so it can't enter"):
        benchmark(Peeking())


def test_the_result_says_who_trained_against_the_field():
    for agent in ("champion:1", "champion:2"):  # the second began as the first
        result = benchmark(agent, ["duel", "standard-3"])
        assert [own["trained_against"] for own in result.to_dict()["tracks"].values()] == [[], ["honest", "bluffer"]]
        assert "trained against some of the field on standard-3" in leaderboard([result]).to_markdown()


def test_a_leaderboard_has_one_table_a_track_in_order_of_win_share_with_ranks_for_each_column():
    template = benchmark("honest", "standard-3").to_dict()

    def entry(name, share, gain, attack="policy", quick=False):
        summary = copy.deepcopy(template) | {"name": name, "quick": quick}
        own = summary["tracks"]["standard-3"]
        own |= {"win_share": share, "interval": [share - 0.01, share + 0.01], "attack": attack}
        own |= {"round_exploitability": gain, "round_exploitability_interval": [gain - 0.01, gain + 0.01]}
        return BenchmarkResult(json.loads(json.dumps(summary)))

    entries = [entry("a", 0.2, 0.1), entry("b", 0.4, 0.115), entry("c", 0.39, 0.3), entry("d", 0.1, -0.2, "model")]
    _, table, _ = leaderboard([entry("e", 0.9, 0.0, quick=True), *entries]).to_markdown().split("## ")
    rows = [row.strip("| ").split(" | ") for row in table.strip().splitlines()[4:]]
    assert [row[::2] for row in rows] == [
        ["b", "1-2", "1-2"],
        ["c", "1-2", "3"],
        ["a", "3", "1-2"],
        ["d", "4", "-"],
        ["e (quick)", "-", "-"],
    ]
