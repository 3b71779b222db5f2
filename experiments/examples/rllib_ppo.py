"""RLlib's multi-agent PPO by self-play, with one masked network in every seat, on a local Ray.

python experiments/examples/rllib_ppo.py [STEPS]
"""

import sys
from typing import Any

import numpy as np
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env import PettingZooEnv
from ray.tune import register_env

from donburiko_agents import NUM_FEATURES, PolicyAgent, featurize
from donburiko_env import NUM_ACTIONS, Rules, donburiko_v0
from donburiko_experiments import tournament
from donburiko_experiments.runs.ray_executor import RayExecutor

RULES = Rules(players=2)
BATCH = 2000


class MaskedModule(TorchRLModule, ValueFunctionAPI):
    """RLlib leaves masking to the module."""

    def setup(self) -> None:
        self.body = torch.nn.Sequential(torch.nn.Linear(NUM_FEATURES, 128), torch.nn.ReLU())
        self.actor, self.critic = torch.nn.Linear(128, NUM_ACTIONS), torch.nn.Linear(128, 1)

    def embed(self, batch: dict[str, Any]) -> torch.Tensor:
        return self.body(torch.from_numpy(featurize(batch[Columns.OBS]["observation"], RULES)))

    def _forward(self, batch: dict[str, Any], **_: Any) -> dict[str, Any]:
        logits = self.actor(self.embed(batch)).masked_fill(batch[Columns.OBS]["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: dict[str, Any], embeddings: Any = None) -> torch.Tensor:
        return self.critic(self.embed(batch)).squeeze(-1)


class Trained(PolicyAgent):
    def __init__(self, module: MaskedModule) -> None:
        super().__init__(RULES)
        self.module = module

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        batch = {Columns.OBS: {"observation": torch.tensor(observations), "action_mask": torch.tensor(masks)}}
        return self.module.forward_inference(batch)[Columns.ACTION_DIST_INPUTS].softmax(-1).numpy(force=True)


def train(steps: int) -> Trained:
    register_env("donburiko", lambda _: PettingZooEnv(donburiko_v0.env(rules=RULES, reward="margin")))
    algorithm = (
        PPOConfig()
        .environment("donburiko")
        .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
        .rl_module(rl_module_spec=RLModuleSpec(module_class=MaskedModule))
        .env_runners(num_env_runners=1, num_envs_per_env_runner=20)
        .training(train_batch_size_per_learner=BATCH, minibatch_size=250, num_epochs=4, lr=3e-3, gamma=0.9, lambda_=0.7)
        .training(use_kl_loss=False, vf_loss_coeff=0.05, vf_clip_param=100, entropy_coeff=0.01)
        .debugging(seed=0)
        .build_algo()
    )
    for _ in range(max(1, steps // BATCH)):
        algorithm.train()
    module = algorithm.get_module("shared")
    algorithm.stop()
    return Trained(module)


if __name__ == "__main__":
    with RayExecutor("local", cores=2):  # it talks to no other host, and RLlib uses the Ray that it finds
        agent = train(int(sys.argv[1]) if len(sys.argv) > 1 else 40_000)
    print(tournament({"rllib": agent, "greedy": "greedy"}, RULES, games=2000, seed=1))
