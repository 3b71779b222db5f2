import dataclasses

import pytest

from donburiko_experiments.benchmarks.suite import TRACKS, Size


@pytest.fixture
def small(monkeypatch):
    for name, track in TRACKS.items():
        size = Size(games=48, rounds=12, rollouts=10, grade_calls=100)
        monkeypatch.setitem(TRACKS, name, dataclasses.replace(track, size=size))
