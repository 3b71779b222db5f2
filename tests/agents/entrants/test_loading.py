"""An agent is resolved once, under its own rules unless others are given."""

import json
import random
import sys
import time
import warnings
from unittest import mock

import pytest

from donburiko_agents import enter, load, play_games, with_oracle, with_resolving, with_search, without_hiding
from donburiko_agents.entrants import loading
from donburiko_agents.entrants.attributes import own_state
from donburiko_env import Rules
from donburiko_experiments import benchmark, compare, read_config, round_exploitability, tournament
from tests.agents.entrants.test_identity import Holding
from tests.helpers import donburiko, some_row_network

DUEL = Rules.preset("duel")
MICRO = Rules.preset("micro")


def saved(folder, rules, seed=0):
    path = folder / f"{rules}-{seed}.safetensors"
    some_row_network(rules, seed).save(path)
    return str(path)


def test_an_entrant_has_its_full_name():
    for given in ("champion", " Champion ", "champion:3", load("champion", DUEL)):
        assert enter(given, DUEL).name == "champion:3"
    assert enter("champion+search:5+honest", DUEL).name == "champion:3+search:5+honest"
    cited = tournament(["champion", "random"], DUEL, 2).to_dict()["agents"]["champion"]
    assert (cited["source"], cited["identity"]) == ("champion:3", enter("champion:3", DUEL).digest)


def rules_of(result):
    return Rules(**result.to_dict()["rules"])


DOORS = {
    "load": lambda agent: load(agent).rules,
    "search": lambda agent: with_search(agent, rollouts=2).rules,
    "oracle": lambda agent: with_oracle(agent).rules,
    "resolve": lambda agent: with_resolving(agent).rules,
    "honest": lambda agent: without_hiding(load(agent)).rules,
    "tournament": lambda agent: rules_of(tournament([agent, "random"], games=2)),
    "compare": lambda agent: rules_of(compare("random", agent, games=2)),
    "per round": lambda agent: rules_of(round_exploitability(agent, rounds=2, rollouts=2, positions=0)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("door", DOORS)
def test_with_no_rules_an_agent_is_used_under_its_own(door, tmp_path):
    path = saved(tmp_path, "mini")
    assert DOORS[door](path) == DOORS[door](load(path, "mini")) == Rules.preset("mini")


@pytest.mark.parametrize(
    "command", ["tournament {} random --games 2", "compare {} random --games 2", "exploit {} --per-round --rounds 2"]
)
def test_so_it_is_by_the_commands(command, tmp_path):
    run = donburiko(*command.format(saved(tmp_path, "micro")).split(), "--workers", 1, "--json")
    assert Rules(**json.loads(run.out)["rules"]) == MICRO


def test_so_it_is_in_a_config_and_in_the_benchmark(tmp_path):
    path = saved(tmp_path, "micro")
    (tmp_path / "config.toml").write_text(f'agents = ["{path}", "random"]\ngames = 2')
    with warnings.catch_warnings(action="error"):
        assert rules_of(tournament(**read_config(tmp_path / "config.toml"))) == MICRO
        scores = benchmark(path, quick=True).to_dict()
    assert list(scores["tracks"]) == ["micro"]
    assert "made for other rules" in scores["skipped"]["duel"]


def test_a_config_changes_its_agents_own_rules_and_loads_the_others_under_them(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text(f'agents = ["{saved(tmp_path, "micro")}", "nash"]\ngames = 2\nplayers = 2')
    assert read_config(config)["rules"] == MICRO
    config.write_text(f'agents = ["{saved(tmp_path, "micro")}", "random"]\ngames = 2')
    with warnings.catch_warnings(action="ignore"):
        run = donburiko("tournament", "--config", config, "--rule", "hide_cost=2", "--json")
    assert Rules(**json.loads(run.out)["rules"]) == Rules.preset("micro", hide_cost=2)


def test_agents_whose_own_rules_disagree_are_refused_with_both_named(tmp_path):
    agents = [saved(tmp_path, "duel"), "random", saved(tmp_path, "mini")]
    with pytest.raises(ValueError, match=r"duel-0.safetensors and .*mini-0.safetensors were made for different rules"):
        tournament(agents, games=2)
    with pytest.raises(ValueError, match="different rules"):
        play_games(agents[::2])


@pytest.fixture
def training(tmp_path, monkeypatch):
    """The path of weights that change whenever they have been read."""
    path = saved(tmp_path, "micro")
    read = loading.read_tensors

    def read_and_train(file):
        found = read(file)
        some_row_network("micro", next(seeds)).save(file)
        return found

    seeds = iter(range(1, 99))
    monkeypatch.setattr(loading, "read_tensors", read_and_train)
    return path


def test_a_benchmark_scores_the_weights_that_it_cites(training):
    scores = benchmark(training, "micro", quick=True).to_dict()["tracks"]["micro"]
    first = benchmark(some_row_network("micro", 0), "micro", quick=True).to_dict()["tracks"]["micro"]
    assert [scores[key] for key in ("sha256", "nash_conv", "win_share")] == [
        first[key] for key in ("sha256", "nash_conv", "win_share")
    ]


def test_an_agent_is_no_better_than_itself(training):
    assert compare(training, training, "random", games=200).to_dict()["difference"] == 0
    assert compare("random+search:4", "random+search:4", "random", MICRO, 20).to_dict()["difference"] == 0


def test_a_factory_whose_file_changes_stops_the_run(training, tmp_path, monkeypatch):
    (tmp_path / "reading.py").write_text(
        f"from donburiko_agents import load\ndef make(rules, seed): return load({training!r}, rules)"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ValueError, match="reading:make now makes another agent from the same seed"):
        tournament(["reading:make", "random"], MICRO, 2)
    del sys.modules["reading"]


def stamped(rules, seed):
    return Holding(made=time.perf_counter_ns())


def test_a_factory_whose_agents_differ_each_time_by_no_file_plays_on():
    assert tournament([f"{__name__}:stamped", "random"], MICRO, 2).to_dict()["games"] == 2


TABLE = {}


def from_a_table(rules, seed):
    return Holding(table=dict(TABLE), seed=seed, random=random.Random(seed))


def test_a_factory_of_actors_is_identified_once_unless_what_it_reads_changes(monkeypatch):
    def change(done, total):
        if done:
            monkeypatch.setitem(TABLE, "position", 1)

    agents = [f"{__name__}:from_a_table", "random"]
    with mock.patch("donburiko_agents.entrants.identity.own_state", wraps=own_state) as reading:
        tournament(agents, MICRO, 200)
    assert reading.call_count == 1
    with pytest.raises(ValueError, match=r"now makes another agent.*other contents in table"):
        tournament(agents, MICRO, 200, progress=change)


def test_any_label_can_be_typed_in_a_group(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = ["lr=1,seed=2", "a+honest", "x#2"]
    for seed, label in enumerate(labels):
        some_row_network("micro", seed).save(label)
    run = donburiko("tournament", *labels, "--group", f"g={','.join(labels)}", "--games", 2, "--json")
    assert json.loads(run.out)["groups"]["g"]["members"] == labels


def test_a_group_that_holds_the_same_agent_twice_is_refused(tmp_path):
    path = saved(tmp_path, "micro")
    with pytest.raises(ValueError, match="the group 'g' holds the same agent twice, as 'a' and 'c'"):
        tournament({"a": path, "b": saved(tmp_path, "micro", 1), "c": load(path)}, groups={"g": ["a", "b", "c"]})
    with pytest.raises(ValueError, match="same agent twice"):
        tournament(["search:2", "search:2"], MICRO, groups={"g": ["search:2", "search:2#2"]})
    with pytest.raises(ValueError, match="the group holds the same agent twice"):
        benchmark(["bluffer", "bluffer:0.7"], "micro")


@pytest.mark.parametrize("players", [3, 4])
def test_resolving_is_refused_above_two_players(players):
    with pytest.raises(ValueError, match=r"\+resolve is for two players"):
        load("honest+resolve", Rules(players=players))


@pytest.mark.parametrize("suffix", ["+search:20", "+resolve", "+oracle:2"])
def test_honest_holds_wherever_it_stands(suffix):
    def hidden(name):
        figures = tournament([name], "mini", 60).to_dict()["bluffing"]["agents"][name]
        return figures["hide_rate"]["value"]

    assert hidden(f"random+honest{suffix}") == hidden(f"random{suffix}+honest") == 0
    assert suffix == "+oracle:2" or hidden(f"random{suffix}") > 0  # an oracle gains nothing from hiding
