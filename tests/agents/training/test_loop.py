import json

import pytest

pytest.importorskip("sb3_contrib", reason="needs the [train] extra")

from donburiko_agents import load, train
from donburiko_agents.training import loop
from experiments.examples.toy_learner import Reinforce
from tests.helpers import ROOT, donburiko

RUN = {"rules": "micro", "steps": 12_000, "method": Reinforce, "reward": "margin"}


def test_the_toy_learner_gets_checkpoints_resuming_and_curves(tmp_path, monkeypatch):
    def interrupt(done, total, note):
        if done > total / 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(**RUN, out=tmp_path, progress=interrupt)
    halfway, whole = load(tmp_path, "micro").sha256, train(**RUN)
    with pytest.raises(ValueError, match=r"differs in learning_rate: it has 0\.01, not 0\.5"):
        train(**RUN, out=tmp_path, resume=True, learning_rate=0.5)
    resumed = json.loads(donburiko("train", "--resume", "--out", tmp_path, "--json").out)
    assert halfway != resumed["sha256"] == whole.agent.sha256
    assert resumed["curves"][-1]["nash_conv"] < 5  # 6.3 for random play
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert whole.model is None
    assert len((ROOT / "experiments" / "examples" / "toy_learner.py").read_text().splitlines()) < 60


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"entropy": 0.1}, "unknown setting 'entropy'"),
        ({"games": "many"}, "games must be a valid integer"),
        ({"callback": print}, "for ppo and mirror"),
        ({"method": dict}, "no learner: it lacks agent, state_dict"),
        ({"method": "nowhere:Learner"}, "can't import the method"),
    ],
)
def test_what_a_learner_cannot_take_is_refused(more, cause):
    with pytest.raises(ValueError, match=cause):
        train(**RUN | more)
