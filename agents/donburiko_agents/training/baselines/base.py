"""The settings, counters and checkpoint state of every baseline."""

from abc import ABC, abstractmethod
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from pydantic import Field

from donburiko_agents.networks.row_network import RowNetwork
from donburiko_agents.settings import Settings, Share
from donburiko_agents.training.checkpoint import pack, unpack
from donburiko_agents.training.learner import Metrics, State
from donburiko_agents.training.row_layers import arrays_of
from donburiko_env.rules import Rules

Count = Annotated[int, Field(ge=1, le=1 << 24)]
_FEWEST_GAMES, _FIRST_GAMES = 8, 32


class BaselineSettings(Settings):
    """What the baselines and `distill` share. A step is one move of any seat, whatever it was made for.

    Attributes:
        width: of the networks' layers; some are twice as wide.
        rollout: about how many steps each update plays.
        learning_rate: of Muon, at the start. It falls to zero in a straight line.
        weight_decay: each step shrinks the weights by this times the learning rate.
    """

    width: Annotated[int, Field(ge=8, le=1024)] = 48
    rollout: Annotated[int, Field(ge=64, le=1 << 22)] = 4096
    learning_rate: Share = 0.025
    weight_decay: Share = 0.02


class MemorySettings(BaselineSettings):
    """What the baselines that learn from stored samples share.

    Attributes:
        batch_size: samples in each minibatch.
        batches: minibatches for each network in each update.
        capacity: samples in each reservoir. One takes about 320 bytes, in memory and in the checkpoint.
    """

    batch_size: Count = 512
    batches: Annotated[int, Field(ge=1, le=10_000)] = 3
    capacity: Count = 250_000


class Baseline(ABC):
    name: ClassVar[str]
    Settings: ClassVar[Any]
    two_players_only: ClassVar[bool] = False
    policy: torch.nn.Module  # the layers that `agent` ships

    def __init__(self, rules: Rules, settings: Any, seed: int, device: torch.device) -> None:
        if self.two_players_only and rules.players != 2:
            raise ValueError(f"the method {self.name} is for two players, not {rules.players}: use mmd or nfsp")
        self.rules, self.settings, self.seed, self.device = rules, settings, seed, device
        self.steps, self.updates, self.games = 0, 0, _FIRST_GAMES
        self.set_up()

    @abstractmethod
    def set_up(self) -> None: ...

    @abstractmethod
    def learn(self, random: np.random.Generator) -> Metrics:
        """One update, from about `games` games."""

    @abstractmethod
    def parts(self) -> dict[str, Any]:
        """What the next update depends on: all that `pack` takes, and arrays whose shapes never change."""

    @property
    def done(self) -> float:
        """The part of the run that came before this update."""
        return min(self.steps / self.settings.steps, 1.0)

    def update(self) -> Metrics:
        metrics = self.learn(np.random.default_rng(int(torch.randint(2**62, ()))))
        steps, rollout = int(metrics["env_steps"]), self.settings.rollout
        self.steps, self.updates = self.steps + steps, self.updates + 1
        self.games = int(np.clip(self.games * rollout // steps, _FEWEST_GAMES, rollout))
        return metrics

    def agent(self) -> RowNetwork:
        training = {"method": self.name, **self.settings.model_dump(), "seed": self.seed, "steps_done": self.steps}
        return RowNetwork(arrays_of(self.policy), self.rules, self.seed, training)

    def state_dict(self) -> State:
        parts = self.parts()
        arrays = {name: torch.from_numpy(part) for name, part in parts.items() if isinstance(part, np.ndarray)}
        counters = {"steps": self.steps, "updates": self.updates, "games": self.games}
        return pack(**{name: part for name, part in parts.items() if name not in arrays}) | arrays | counters

    def load_state_dict(self, state: State) -> None:
        for name, part in self.parts().items():
            if isinstance(part, np.ndarray):
                part[...] = state[name].cpu().numpy()
            else:
                unpack(state, **{name: part})
        self.steps, self.updates, self.games = state["steps"], state["updates"], state["games"]
