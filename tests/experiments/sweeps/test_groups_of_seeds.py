import numpy as np
import pytest

from donburiko_experiments import SweepResult, tournament

SEEDS = {"mine-1": "bluffer:0.1", "mine-2": "bluffer:0.5", "mine-3": "bluffer:0.9"}


@pytest.fixture(scope="module")
def played():
    return tournament(SEEDS | {"other-1": "honest"}, "mini", 1200, groups={"mine": list(SEEDS)})


def test_a_variant_has_its_seeds_means_with_intervals_that_cover_their_spread(played):
    gaps = dict(zip([*SEEDS, "other-1"], (1.0, 1.5, 2.6, 3.0), strict=True))
    runs = {name: {"seconds": 1, "curves": [{"nash_conv": gap}]} for name, gap in gaps.items()}
    result = SweepResult(runs, {"mine": list(SEEDS), "other": ["other-1"]}, played)
    mine, other = result.to_dict()["variants"].values()
    rates = [played.to_dict()["bluffing"]["agents"][name]["hide_rate"]["value"] for name in SEEDS]
    low, high = mine["bluffing"]["hide_rate"]["interval"]
    assert mine["bluffing"]["hide_rate"]["value"] == pytest.approx(np.mean(rates))
    assert low < min(rates) < max(rates) < high
    assert (mine["mean_nash_conv"], mine["nash_conv_interval"]) == (pytest.approx(1.7), [0, pytest.approx(3.733, 1e-3)])
    assert mine["interval"] == played.to_dict()["groups"]["mine"]["interval"]
    assert "bluffing" not in other  # one run says nothing of the spread
    assert "Each variant's bluffing" in str(result)


def test_the_latex_table_says_what_a_groups_interval_is_over(played):
    assert "A group's also covers the spread between its members" in played.to_latex()
