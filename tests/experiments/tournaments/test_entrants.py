"""Telling entrants apart: by name, by their play on a resume, and by rating."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from donburiko_experiments import TournamentError, read_config, tournament
from tests.experiments.tournaments.test_statistics import standings


class Leaning:
    """Puts `share` of its probability on the first legal action. A frail one fails on a large batch."""

    def __init__(self, share, frail=False):
        self.share, self.frail, self.calls = share, frail, 0

    def policy(self, observations, masks):
        self.calls += 1
        if self.frail and len(masks) > 500:
            raise RuntimeError("too many")
        probs = (1 - self.share) * masks / masks.sum(axis=1, keepdims=True)
        probs[np.arange(len(masks)), masks.argmax(axis=1)] += self.share
        return probs


def run(agent, out, **settings):
    return tournament({"a": agent, "b": "random"}, "micro", 2000, out=out, **settings).to_dict()


def test_a_resume_knows_a_live_agent_by_its_probabilities(tmp_path):
    first = run(Leaning(0.1), tmp_path)
    with pytest.raises(ValueError, match="its 'a' has other probabilities"):
        run(Leaning(0.9), tmp_path, resume=True)
    assert run(Leaning(0.1), tmp_path, resume=True) == first


def test_an_agent_that_failed_may_be_mended_once(tmp_path):
    with pytest.raises(TournamentError, match="too many"):
        run(Leaning(0.1, frail=True), tmp_path)
    assert run(Leaning(0.9), tmp_path, resume=True)["games"] == 2000
    with pytest.raises(ValueError, match="has other probabilities"):
        run(Leaning(0.5), tmp_path, resume=True)


def test_an_executor_of_threads_plays_copies_and_gets_the_same_result():
    here, there = Leaning(0.1), Leaning(0.1)
    with ThreadPoolExecutor(2) as pool:
        assert run(there, None, executor=pool) == run(here, None)
    assert here.calls > there.calls == 0


@pytest.mark.parametrize(("one", "other"), [("a", "a "), ("a b", "a  b")])
def test_names_that_differ_only_in_spaces_are_a_repeat(tmp_path, one, other):
    (path := tmp_path / "c.toml").write_text(f'[agents]\n"{one}" = "honest"\n"{other}" = "random"')
    with pytest.raises(ValueError, match="gives a name twice"):
        read_config(path)
    with pytest.raises(ValueError, match="is given twice"):
        tournament({one: "honest", other: "random"}, "micro", 2)


@pytest.mark.parametrize("deals", [5, 50, 500])
def test_the_rating_after_nothing_but_ties_allows_for_wins_unseen(deals):
    low, high = standings(np.full((deals, 2, 2), 5))["agents"]["a"]["rating_interval"]
    unseen = 1 - 0.05 ** (1 / deals)  # a share of won deals that one sample in twenty would miss
    rating = 200 * np.log10((1 + unseen) / (1 - unseen))
    assert low == pytest.approx(-high)
    assert rating < high < 2 * rating
