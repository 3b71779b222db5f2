"""The scores that a version of the benchmark must keep. For a new version, store them with:

python -m tests.experiments.benchmarks.held
"""

import dataclasses
from unittest import mock

from donburiko_agents.entrants import SCRIPTED
from donburiko_env.utils import json_text
from donburiko_experiments import benchmark
from donburiko_experiments.benchmarks import suite
from tests.helpers import STORED

HELD = STORED / f"benchmark-scores-{suite.VERSION}.json"
EARLIER = [STORED / f"benchmark-scores-{version}.json" for version in suite.VERSIONS[:-1]]
_KEYS = "nash_conv", "win_share", "interval", "margin", "round_exploitability", "ev_loss", "locked_loss"


def definition():
    tracks = {
        name: {"rules": track.rules.to_dict(), "field": list(track.field), **vars(track.size)}
        for name, track in suite.TRACKS.items()
    }
    return {"seed": suite.SEED, "tracks": tracks}


def flat(figures):
    """A track's scores in one level, which `pytest.approx` needs."""
    scores = {key: figures[key] for key in _KEYS if key in figures}
    scores["low"], scores["high"] = scores.pop("interval")
    scores["hide_rate"] = figures["bluffing"]["hide_rate"]["value"]
    for name, cell in figures["field"].items():
        scores |= {f"{name} win_share": cell["win_share"], f"{name} sha256": cell["sha256"]}
    return scores


def scores(agent):
    """On every track as it is, except that the responder plays only two deals, for it takes nearly all the time."""
    short = {
        name: dataclasses.replace(track, size=dataclasses.replace(track.size, rounds=2 * track.rules.players))
        for name, track in suite.TRACKS.items()
    }
    with mock.patch.dict(suite.TRACKS, short):
        return {name: flat(figures) for name, figures in benchmark(agent).to_dict()["tracks"].items()}


if __name__ == "__main__":
    content = json_text({"suite": definition(), "scores": {agent: scores(agent) for agent in SCRIPTED}})
    with HELD.open("x", encoding="utf-8") as file:  # a version's scores are never replaced
        file.write(content)
