"""Training one seat with MaskablePPO against given opponents."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Space
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from donburiko_agents.features import NUM_FEATURES, expand
from donburiko_agents.network import Network
from donburiko_agents.policy import check_fit
from donburiko_agents.registry import name_of
from donburiko_agents.tensor_files import WEIGHTS_NAME
from donburiko_agents.training.vec_env import SeatVecEnv
from donburiko_env.chance import TRAINING, as_seed, streams
from donburiko_env.checks import whole_number
from donburiko_env.files import PathLike, new_folder
from donburiko_env.observation import as_observations
from donburiko_env.rules import Rules, RulesLike, as_rules

NUM_ENVS = 1024
ROLLOUT_STEPS = 16
LAYERS = [128, 128]
LEARNING_RATE = 3e-3  # falls to zero in a straight line
PPO_SETTINGS: dict[str, Any] = {"batch_size": 1024, "n_epochs": 2, "gamma": 1.0, "gae_lambda": 0.6, "ent_coef": 0.02}


@dataclass(frozen=True)
class TrainingResult:
    agent: Network
    model: MaskablePPO
    path: Path | None  # of the weights, if they were written
    steps: int
    seconds: float
    game_seconds: float  # of those, in the game and the opponents

    def to_dict(self) -> dict[str, Any]:
        return self.agent.training | {
            "version": 1,
            "rules": self.agent.rules.to_dict(),
            "weights": None if self.path is None else str(self.path),
            "sha256": self.agent.sha256,
            "seconds": self.seconds,
            "game_time_share": self.game_seconds / self.seconds,
        }


class Features(BaseFeaturesExtractor):
    """The features that `Network` plays on, so that the model itself takes plain observations."""

    def __init__(self, observation_space: Space, rules: Rules) -> None:
        super().__init__(observation_space, NUM_FEATURES)
        self.rules = rules

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        array = as_observations(observations.to("cpu", torch.int8).numpy())
        check_fit(self.rules, array)
        return torch.from_numpy(expand(self.rules, array)).to(observations.device)


class _AfterEachUpdate(BaseCallback):
    def __init__(self, report: Callable[[], None]) -> None:
        super().__init__()
        self._report = report

    def _on_rollout_start(self) -> None:
        if self.num_timesteps:
            self._report()

    def _on_training_end(self) -> None:
        self._report()

    def _on_step(self) -> bool:
        return True


def train(
    rules: RulesLike = "standard",
    opponents: Any = ("honest", "bluffer"),
    steps: int = 2_000_000,
    seed: int | None = 0,
    reward: str = "win",
    out: PathLike | None = None,
    progress: Callable[[int, int, float], None] | None = None,
) -> TrainingResult:
    """Train a network against `opponents`, in a random seat of each game.

    Args:
        steps: the learner's decisions, rounded up to whole rollouts.
        out: a new folder for `agent.safetensors`, which is rewritten after each update.
        progress: called after each update with the steps done, the steps in all, and the recent mean return.
    """
    rules, seed = as_rules(rules), as_seed(seed)
    opponents = list(opponents) if isinstance(opponents, list | tuple) else [opponents]
    rollout = NUM_ENVS * ROLLOUT_STEPS
    steps = -(-whole_number("steps", steps, 1) // rollout) * rollout
    env = SeatVecEnv(rules, opponents, NUM_ENVS, reward=reward, threads=1)
    path = None if out is None else new_folder(out) / WEIGHTS_NAME
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=ROLLOUT_STEPS,
        # SB3 counts a rollout as done before it learns from it, which would leave the last update a rate of zero.
        learning_rate=lambda remaining: LEARNING_RATE * (remaining + rollout / steps),
        policy_kwargs={
            "net_arch": LAYERS,
            "activation_fn": torch.nn.ReLU,
            "features_extractor_class": Features,
            "features_extractor_kwargs": {"rules": rules},
        },
        stats_window_size=2000,
        seed=seed % 2**32,
        device="cpu",
        **PPO_SETTINGS,
    )
    model.set_logger(Logger(None, []))
    model.predict(env.reset(), deterministic=True)  # compiles now, so that it is not timed as training
    # Training has deals of its own, so that a tournament with the same seed still plays new ones.
    env.seed(int(streams(seed, TRAINING, 0)[0]))
    recipe = {"opponents": list(map(name_of, opponents)), "reward": reward, "seed": seed}

    def export() -> Network:
        modules = [*model.policy.mlp_extractor.policy_net, model.policy.action_net]
        dense = [module for module in modules if isinstance(module, torch.nn.Linear)]
        layers = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in dense]
        return Network(layers, rules, seed, recipe | {"steps": model.num_timesteps})

    def report() -> None:
        if path is not None:
            export().save(path)
        if progress is not None:
            returns = [episode["r"] for episode in model.ep_info_buffer or ()]
            progress(model.num_timesteps, steps, float(np.mean(returns)) if returns else 0.0)

    started = time.perf_counter()
    model.learn(steps, _AfterEachUpdate(report))
    return TrainingResult(export(), model, path, steps, time.perf_counter() - started, env.seconds)
