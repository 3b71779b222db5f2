"""What `train` passes on to Stable-Baselines3: callbacks, and arguments for the policy."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from stable_baselines3.common import callbacks

from donburiko_agents import train

pytestmark = pytest.mark.slow
RUN = {"rules": "micro", "steps": 1000, "method": "ppo", "rollout": 256, "batch_size": 128, "width": 16}


class Watcher(callbacks.BaseCallback):
    def __init__(self):
        super().__init__()
        self.ended, self.logged = 0, set()

    def _on_step(self):
        assert ["episode" in info for info in self.locals["infos"]] == self.locals["dones"].tolist()
        self.ended += np.sum(self.locals["dones"])
        self.logged |= set(self.logger.name_to_value)
        return True


@pytest.mark.parametrize("method", ["ppo", "mirror"])
def test_a_callback_sees_dones_and_losses(method):
    model = train(**RUN | {"method": method}, callback=(watcher := Watcher())).model
    assert "train/loss" in watcher.logged
    assert bool(watcher.ended) == bool(model.ep_info_buffer) == (method == "ppo")


def test_a_progress_bar_counts_the_learners_steps(monkeypatch):
    def bar(total):
        shown = SimpleNamespace(total=total, n=0, refresh=lambda: None, close=lambda: None)
        shown.update = lambda steps: setattr(shown, "n", shown.n + steps)
        return shown

    monkeypatch.setattr(callbacks, "tqdm", bar)
    result = train(**RUN, callback=(progress := callbacks.ProgressBarCallback()))
    assert (progress.pbar.total, progress.pbar.n) == (RUN["steps"], result.steps)


def test_a_resume_with_other_policy_kwargs_names_the_difference(tmp_path):
    def run(activation, **settings):
        return train(**RUN, policy="raw", policy_kwargs={"activation_fn": activation}, out=tmp_path, **settings)

    first = run(torch.nn.ReLU)
    with pytest.raises(ValueError, match=r"differs in policy_kwargs"):
        run(torch.nn.Tanh, resume=True)
    assert run(torch.nn.ReLU, resume=True).steps == first.steps
