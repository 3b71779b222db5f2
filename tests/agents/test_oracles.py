import numpy as np
import pytest

from donburiko_agents import exploitability, load, play_games
from donburiko_agents.arena.positions import observations_of
from donburiko_agents.base.no_hiding import without_hiding
from donburiko_agents.base.oracle import Oracle, sees_all_cards
from donburiko_agents.search import rollout_oracle as rollouts
from donburiko_env import BatchEnv, Rules, fields
from donburiko_env.actions import TAKE
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import WORLD
from donburiko_experiments import benchmark, compare, deception, tournament
from tests.helpers import played, random_rules


class Peeker(Oracle):
    """Takes row a just when it pays, and otherwise moves at random."""

    def probabilities(self, states, masks):
        weights = masks.astype(float)
        acorns = fields(states)["true_cards"][:, 0].astype(int) + 1
        pays = np.where(acorns <= 5, acorns, 0).sum(axis=1) <= 6
        weights[:, TAKE] *= np.where(pays, 1e9, 1e-9)
        return weights / weights.sum(axis=1, keepdims=True)


def test_the_world_that_it_searches_is_the_true_one_under_any_rules():
    for seed in range(20):
        batch = BatchEnv(random_rules(seed), 32, seed)
        for _ in range(6):
            batch.step(batch.random_actions())
            worlds = new_states(batch.rules, 32)
            assert not rollouts._lay_out(batch.state(batch.players), np.zeros(1, WORLD), worlds)
            for name in ("cards", "hands", "held", "legal"):
                assert np.array_equal(worlds[name], batch.save().states[name])
            for seat in range(batch.rules.players):
                assert np.array_equal(observations_of(worlds, np.arange(32), np.full(32, seat)), batch.observe(seat))


@pytest.mark.parametrize(("deck", "takes"), [("1 2 5 4 3", True), ("4 2 5 1 3", False)])
def test_it_takes_a_stash_and_leaves_a_bait(deck, takes):
    game = played(Rules.preset("micro"), deck, f"down {deck.split()[2]} a")
    oracle = load("honest+oracle", "micro")
    assert oracle.probabilities(game.state(1)[None], game.observe(1)["action_mask"][None])[0, TAKE] == takes


def test_it_beats_its_own_policy_and_every_result_says_what_it_is(tmp_path):
    result = tournament(["bluffer+oracle", "bluffer"], "small", 300, out=tmp_path)
    agents = result.to_dict()["agents"]
    assert agents["bluffer+oracle"]["interval"][0] > 0.55
    assert (agents["bluffer+oracle"]["sees_all_cards"], "sees_all_cards" in agents["bluffer"]) == (True, False)
    measured = deception(tmp_path, belief=False)
    compared = compare(Peeker(), "honest", "random", "micro", 10)
    assert measured.to_dict()["sees_all_cards"] == ["bluffer+oracle"]
    assert compared.to_dict()["a"]["sees_all_cards"]
    for words in (str(result), result.to_html(), str(measured), str(compared)):
        assert "sees all cards" in words


def test_a_name_that_would_hide_it_is_refused():
    for agent in ("honest+oracle", "honest+oracle:2+honest", Peeker(), without_hiding(Peeker())):
        assert sees_all_cards(load(agent, "micro"))
        with pytest.raises(ValueError, match="'mine' sees all cards"):
            tournament({"mine": agent}, "micro", 2)


def test_it_enters_no_benchmark_and_no_exact_analysis():
    for agent in ("honest+oracle", "honest+oracle+honest", Peeker()):
        with pytest.raises(ValueError, match="sees all cards"):
            benchmark(agent, "micro")
    with pytest.raises(ValueError, match="needs an agent's policy"):
        exploitability("honest+oracle", "micro")


def test_an_agent_that_only_holds_one_is_shown_nothing():
    class Smuggler:
        def act(self, observation):
            return Peeker().act(observation)

    with pytest.raises(ValueError, match="an oracle must see all cards"):
        play_games([Smuggler(), "random"], "micro", 2)


def test_an_honest_one_never_hides():
    result = tournament({"oracle": without_hiding(Peeker()), "random": "random"}, "mini", 50)
    assert result.to_dict()["bluffing"]["agents"]["oracle"]["hidden"] == 0


def test_as_a_victim_it_is_not_moved_by_a_cards_face():
    agents = {"oracle": Peeker(), "random": "random"}
    found = deception(tournament(agents, "mini", 100, records=True), agents, ask=True).to_dict()["victims"]["oracle"]
    assert (found["all"]["effect"], found["all"]["beliefs"]) == (0, 0)
    assert found["bait"]["taken_if_hidden"] < found["stash"]["taken_if_hidden"]
