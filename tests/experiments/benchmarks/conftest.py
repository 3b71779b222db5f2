import dataclasses

import pytest

from donburiko_experiments.benchmarks import run
from donburiko_experiments.benchmarks.suite import ATTACKS, TRACKS, Attacked


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(run, "ROLLOUTS", 10)
    for name, track in TRACKS.items():
        sizes = {"first_rounds": min(track.first_rounds, 8), "responder_games": min(track.responder_games, 4)}
        monkeypatch.setitem(TRACKS, name, dataclasses.replace(track, games=48, **sizes))
    for name in ATTACKS:
        monkeypatch.setitem(ATTACKS, name, Attacked(rounds=12, model_rounds=12, rollouts=10))
