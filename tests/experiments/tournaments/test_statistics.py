import numpy as np
import pytest
from scipy import stats

from donburiko_env import Rules
from donburiko_experiments import tournament
from donburiko_experiments.runs.estimates import Moments, group_interval, mean_interval, p_value, share_interval
from donburiko_experiments.tournaments.plan import Plan
from donburiko_experiments.tournaments.standings import Standings


def standings(points, names="ab", groups=None):
    points = np.asarray(points, np.int8)
    plan = Plan(Rules(players=points.shape[2]), tuple(names), False, 0, len(points), 4096)
    return Standings(plan, points, groups or {}).to_dict()


def simulated(probs, deals, seed=0):
    """Two-player games in which entrant i beats j with `probs[i][j]`."""
    pairs = [(one, other) for one in range(len(probs)) for other in range(len(probs)) if one != other]
    wins = np.random.default_rng(seed).random((deals, len(pairs))) < [probs[one][other] for one, other in pairs]
    return np.stack([wins, ~wins], axis=2)


@pytest.mark.slow
@pytest.mark.parametrize("players", [2, 4])
def test_intervals_cover_the_fair_share_between_copies(players):
    results = (tournament(["greedy", "greedy"], Rules(players=players), 200, seed).to_dict() for seed in range(200))
    intervals = [result["agents"]["greedy"]["interval"] for result in results]
    assert 181 <= sum(low <= 1 / players <= high for low, high in intervals) <= 197


def test_figures_worked_out_by_hand():
    result = standings([[[9, 1], [2, 8]], [[5, 5], [7, 3]], [[6, 2], [4, 2]]])
    a = result["agents"]["a"]  # by deal it scores 1, 1/4 and 1/2, by margins of 7, -2 and 1
    assert (a["games"], a["win_share"], a["margin"]) == (6, pytest.approx(7 / 12), pytest.approx(2))
    assert a["margin_interval"] == pytest.approx(stats.ttest_1samp([7, -2, 1], 0).confidence_interval())
    assert [seat["win_share"] for seat in a["by_seat"]] == pytest.approx([5 / 6, 1 / 3])
    assert result["seats"][0]["win_share"] == pytest.approx(3 / 4)
    assert result["differences"][0]["p"] == pytest.approx(stats.ttest_rel([1, 0.25, 0.5], [0, 0.75, 0.5]).pvalue)
    assert a["rating"] == pytest.approx(200 * np.log10((3.5 + 0.5) / (2.5 + 0.5)))
    independent = (np.var([1, 0.5, 1], ddof=1) + np.var([1, 0, 0], ddof=1)) / 4
    assert result["duplicate"]["efficiency"] == pytest.approx(independent / np.var([1, 0.25, 0.5], ddof=1))


def test_moments_in_blocks_equal_those_of_the_whole():
    values, moments = np.random.default_rng(0).normal(5, 2, (100, 3)), Moments()
    for block in np.split(values, [1, 40]):
        moments.add(block)
    assert moments.mean == pytest.approx(values.mean(axis=0))
    assert moments.variance == pytest.approx(values.var(axis=0, ddof=1))


def test_no_interval_claims_certainty():
    assert share_interval(1, 0, 100) == pytest.approx(stats.binomtest(100, 100).proportion_ci())
    assert share_interval(0.5, 0, 1) == [0, 1]
    assert mean_interval(0, 0, 100, -1, 1)[1] > 0.03
    assert p_value(1, 0, 3, 1) == 0.25


def test_an_unbeaten_entrant_has_a_finite_rating_with_a_wide_interval():
    best = standings(simulated([[0, 1], [0, 0]], 500))["agents"]["a"]
    assert best["rating"] == pytest.approx(200 * np.log10(1000.5 / 0.5))
    assert 100 < best["rating_interval"][1] - best["rating"] < 1000


def test_rating_intervals_cover_the_true_ratings():
    true = np.array([150, 0, -150])
    probs = 1 / (1 + 10 ** ((true - true[:, None]) / 400))
    intervals = [standings(simulated(probs, 80, seed), "abc")["agents"]["a"]["rating_interval"] for seed in range(200)]
    assert 181 <= sum(low <= 150 <= high for low, high in intervals) <= 197


def test_a_cycle_is_shown_but_noise_is_not():
    assert standings(simulated([[0, 0.8, 0.2], [0.2, 0, 0.8], [0.8, 0.2, 0]], 100), "abc")["cycles"] == [
        ["a", "b", "c"]
    ]
    equals = [standings(simulated(np.full((5, 5), 0.5), 40, seed), "abcde") for seed in range(100)]
    assert not any(result["cycles"] for result in equals)
    assert sum(any(gap["significant"] for gap in result["differences"]) for result in equals) <= 10


def test_a_groups_interval_covers_the_spread_between_its_members():
    draw = np.random.default_rng(0)
    intervals = [group_interval(draw.normal(0.5, 0.05, 3), 0.1, 100_000, 0, 1) for _ in range(400)]
    assert 368 <= sum(low <= 0.5 <= high for low, high in intervals) <= 392
    result = standings(simulated([[0, 0.6, 0.9], [0.4, 0, 0.7], [0.1, 0.3, 0]], 2000), "abc", {"method": ["a", "b"]})
    low, high = result["groups"]["method"]["interval"]
    assert low < result["agents"]["b"]["win_share"] < result["agents"]["a"]["win_share"] < high
