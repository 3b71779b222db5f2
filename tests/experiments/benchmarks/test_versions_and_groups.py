import copy
import json

import numpy as np
import pytest

from donburiko_agents import load
from donburiko_agents.base.oracle import Oracle
from donburiko_experiments import BenchmarkResult, benchmark, leaderboard
from donburiko_experiments.runs.estimates import mean_of_estimates

pytestmark = pytest.mark.usefixtures("small")


def stop(done, total, note):
    if done > 10:
        raise KeyboardInterrupt


class Counted:
    moves = 0

    def __init__(self, rules):
        self._agent = load("honest", rules)

    def act(self, observation):
        Counted.moves += 1
        return self._agent.act(observation)


def test_version_2_keeps_every_key_and_value_of_version_1():
    first, second = (benchmark("bluffer", ["micro", "duel"], version=version) for version in (1, 2))
    assert first.to_dict()["version"] == 1
    for track, scores in first.to_dict()["tracks"].items():
        assert scores.items() < second.to_dict()["tracks"][track].items()
    assert "round_exploitability" not in first.to_dict()["tracks"]["duel"]
    for shown in (str, BenchmarkResult.to_html, BenchmarkResult.to_latex):
        assert ("irst-round gain" in shown(first), "irst-round gain" in shown(second)) == (True, False)


@pytest.mark.parametrize("version", [1, 2])
def test_a_run_resumes_under_the_version_that_it_began_with(version, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        benchmark("greedy", "duel", version=version, out=tmp_path, progress=stop)
    with pytest.raises(ValueError, match="differs in benchmark_version"):
        benchmark("greedy", "duel", version=3 - version, out=tmp_path, resume=True)
    with pytest.raises(ValueError, match="differs in quick"):
        benchmark("greedy", "duel", quick=True, out=tmp_path, resume=True)
    resumed = benchmark("greedy", "duel", out=tmp_path, resume=True)
    assert resumed.to_dict() == benchmark("greedy", "duel", version=version).to_dict()


def test_a_resume_with_another_model_is_refused(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        benchmark("search:2", "duel", model="honest", out=tmp_path, progress=stop)
    for model in ("greedy", None):
        with pytest.raises(ValueError, match="differs in models"):
            benchmark("search:2", "duel", model=model, out=tmp_path, resume=True)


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


def test_a_group_of_copies_is_no_surer_than_one_of_them():
    one, group = (benchmark(agent, "duel").to_dict()["tracks"]["duel"] for agent in ("honest", ["honest"] * 3))
    for key in ("interval", "round_exploitability_interval"):
        assert group[key] == pytest.approx(one[key])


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


def test_a_leaderboard_ranks_each_track_by_itself_and_never_across_attacks():
    template = benchmark("honest", ["duel", "standard-3"]).to_dict()

    def entry(name, duel, three, attack="policy"):
        summary = copy.deepcopy(template) | {"name": name}
        for own, gain in zip(summary["tracks"].values(), (duel, three), strict=True):
            own |= {"round_exploitability": gain, "round_exploitability_interval": [gain - 0.01, gain + 0.01]}
            own["attack"] = attack
        return BenchmarkResult(json.loads(json.dumps(summary)))

    entries = [entry("a", 0.1, 0.3), entry("b", 0.115, 0.2), entry("c", 0.3, 0.1), entry("d", 0.0, 0.0, "model")]
    tables = {}
    for part in leaderboard(entries).to_markdown().split("## ")[1:]:
        title, _, _, _, *rows = part.strip().splitlines()
        tables[title] = [(row.split()[1], row.split()[-2]) for row in rows]
    title = "{}: exploitability per round (lower is better), under the attack '{}'".format
    assert tables[title("duel", "policy")] == [("a", "1-2"), ("b", "1-2"), ("c", "3")]
    assert tables[title("standard-3", "policy")] == [("c", "1"), ("b", "2"), ("a", "3")]
    assert tables[title("duel", "model")] == [("d", "1")]
