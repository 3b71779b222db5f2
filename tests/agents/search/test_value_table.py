import numpy as np
import pytest

from donburiko_agents import ValueTable, load, round_values
from donburiko_agents.search import value_table
from donburiko_agents.search.fitted_values import play_on
from donburiko_env import Rules
from donburiko_env.core.rewards import final_values
from tests.helpers import STORED

SHIPPED = {
    Rules.preset("duel"): "7f0097c5a6f9f6bd",
    Rules(players=2): "7dfb5e0758021618",
    Rules(players=3): "55af085f1973529d",
    Rules(players=4): "0975f34eda4352ab",
}
SHORT = Rules.preset("micro", rounds=3)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    value_table._table.cache_clear()
    yield tmp_path
    value_table._table.cache_clear()


@pytest.mark.parametrize("rules", SHIPPED)
def test_the_shipped_tables_never_change_and_list_every_round_of_their_games(rules):
    table = round_values(rules)
    assert (table.sha256[:16], table.reference, table.rules) == (SHIPPED[rules], "champion:2", rules)
    games_that_reach = np.bincount(table.opening_rounds)
    assert games_that_reach[0] == 2000
    assert (np.diff(games_that_reach) <= 0).all()
    assert (table.opening_points[table.opening_rounds == 0] == rules.start_points).all()
    assert table(table.opening_points, table.opening_rounds).sum(axis=1) == pytest.approx(1)


def test_the_table_foretells_the_champions_games():
    rules = Rules.preset("duel")
    scores = np.array([[4, 4], [12, 6], [8, 16], [17, 17], [17, 17]])
    rounds = np.array([0, 1, 2, 3, 4])
    played = play_on(rules, load("champion:2", rules).probabilities, scores.repeat(1000, 0), rounds.repeat(1000), 5)
    real = final_values(played.final_points, "win").reshape(5, -1, 2).mean(axis=1)
    assert round_values(rules)(scores, rounds) == pytest.approx(real, abs=0.06)


def test_scores_that_end_the_game_are_worth_its_result():
    assert round_values("duel")([[20, 3], [5, 6], [7, 7]], [2, 100, 100]).tolist() == [[1, 0], [0, 1], [0.5, 0.5]]
    assert round_values(Rules(players=3))([[19, 19, 12]], 4).tolist() == [[0.5, 0.5, 0]]  # the bank is empty
    assert round_values("mini")([[5, 4]], 1).tolist() == [[1, 0]]


def test_other_rules_get_a_table_that_is_named_cached_and_mended(cache, monkeypatch):
    first = round_values(SHORT)
    (path,) = cache.glob("donburiko/values-*")
    assert first.reference == "honest"
    value_table._table.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(ValueTable, "fit", None)
        assert round_values(SHORT).sha256 == first.sha256
    value_table._table.cache_clear()
    path.write_bytes(path.read_bytes()[:-9])
    assert round_values(SHORT).sha256 == first.sha256 == ValueTable.load(path).sha256


def test_a_stored_table_still_opens():
    table = ValueTable.load(STORED / "value-table-1.safetensors")
    assert (table.rules, table.reference) == (SHORT, "honest")
    assert table([[9, 4]], 2)[0, 0] == pytest.approx(0.963, abs=1e-3)


@pytest.mark.parametrize(
    ("points", "rounds", "cause"),
    [
        ([4, 4], 1, r"shape \(n, 2\)"),
        ([[4, -1]], 1, "points must be from 0"),
        ([[4.5, 4]], 1, "whole numbers"),
        ([[40, 40]], 1, "more than the 50"),
        ([[4, 4]], [1, 2], r"rounds must have shape \(1,\)"),
        ([[4, 4]], 101, "rounds must be"),
    ],
)
def test_bad_scores_are_refused(points, rounds, cause):
    with pytest.raises(ValueError, match=cause):
        round_values("duel")(points, rounds)
