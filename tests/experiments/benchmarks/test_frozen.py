"""If one of these fails, a change has moved the benchmark's scores. Undo it, or make a new version of the benchmark."""

import json
import runpy

import pytest

from donburiko_agents import round_values
from donburiko_agents.entrants import SCRIPTED
from donburiko_experiments import benchmark
from donburiko_experiments.benchmarks.suite import TRACKS
from tests.experiments.benchmarks import held
from tests.helpers import ROOT

RESULTS = ROOT / "experiments" / "results" / "benchmark"


def test_the_tracks_are_as_they_were_and_name_generations():
    assert held.definition() == json.loads(held.HELD.read_text())["suite"]
    assert not any("champion" in track.field for track in TRACKS.values())


@pytest.mark.slow
@pytest.mark.parametrize("agent", SCRIPTED)
def test_a_scripted_agent_keeps_its_scores(agent):
    stored = json.loads(held.HELD.read_text())["scores"][agent]
    assert held.scores(agent) == {track: pytest.approx(scores, abs=1e-6) for track, scores in stored.items()}


@pytest.mark.parametrize("path", held.EARLIER, ids=lambda path: path.stem)
def test_a_measure_that_an_earlier_version_had_keeps_its_figures(path):
    now = json.loads(held.HELD.read_text())["scores"]
    for agent, tracks in json.loads(path.read_text())["scores"].items():
        for track, scores in tracks.items():
            kept = {
                key: score for key, score in scores.items() if key not in ("first_round_gain", "responder_win_share")
            }
            assert {key: now[agent][track][key] for key in kept} == pytest.approx(kept, abs=1e-6)


@pytest.mark.parametrize(
    ("agent", "track"), [("bluffer", "micro"), pytest.param("greedy", "duel", marks=pytest.mark.slow)]
)
def test_a_whole_track_repeats_the_leaderboard(agent, track):
    stored = json.loads((RESULTS / f"{agent}.json").read_text())["tracks"][track]
    assert held.flat(benchmark(agent, track).to_dict()["tracks"][track]) == pytest.approx(held.flat(stored), abs=1e-6)


def test_every_entry_was_played_on_these_tracks():
    stored = json.loads(held.HELD.read_text())["scores"]["random"]
    for path in RESULTS.glob("*.json"):
        entry = json.loads(path.read_text())
        assert not entry["quick"]
        for name, figures in entry["tracks"].items():
            track = TRACKS[name]
            if not entry.get("calls"):
                assert 0 <= figures["games"] - track.size.games < len(track.field) * track.rules.players  # whole deals
            if figures.get("round_exploitability") is not None:
                assert (figures["attack"], figures["rounds"]) == ("policy", track.size.rounds)
                assert figures["values_sha256"] == round_values(track.rules).sha256
            weights = {one: cell["sha256"] for one, cell in figures["field"].items()}
            assert weights == {one: stored[name][f"{one} sha256"] for one in track.field}


def test_the_manuals_leaderboard_is_that_of_the_committed_results():
    script = runpy.run_path(str(ROOT / "experiments" / "scripts" / "leaderboard.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
