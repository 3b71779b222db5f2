"""A toy learner: plain REINFORCE (Williams, 1992) by self-play. Run it as `python toy_learner.py [steps]`."""

import sys
from typing import Any

import numpy as np
import torch

import donburiko_agents as agents
from donburiko_agents.training import pack, unpack
from donburiko_env import NUM_ACTIONS, Rules


class Reinforce:
    class Settings(agents.Settings):
        learning_rate: float = 0.01
        games: int = 128  # per update: with no baseline, only averaging tames the gradient's noise

    def __init__(self, rules: Rules, settings: Settings, seed: int, device: torch.device) -> None:
        self.rules, self.settings, self.device = rules, settings, device  # no use for `seed`: torch is already seeded
        self.policy = torch.nn.Sequential(
            torch.nn.Linear(agents.NUM_FEATURES, 64), torch.nn.ReLU(), torch.nn.Linear(64, NUM_ACTIONS)
        ).to(device)
        self.optimizer = torch.optim.Adam(self.policy.parameters(), settings.learning_rate)

    def update(self) -> dict[str, float]:
        seed = int(torch.randint(2**62, ()))  # drawn from torch, so that a resumed run plays the same games
        seats = [self.agent()] * self.rules.players
        played = agents.collect_trajectories(seats, self.rules, self.settings.games, seed, self.settings.reward)
        # A move earns only what its own seat gets from then on.
        returns = np.concatenate([seat.rewards[::-1].cumsum()[::-1] for seat in played], dtype=np.float32)
        arrays = agents.featurize(played.observations, self.rules), played.masks, played.actions, returns
        features, masks, actions, returns = (torch.as_tensor(array, device=self.device) for array in arrays)
        # Masked as in play, or the gradient would be that of another policy.
        choice = torch.distributions.Categorical(logits=self.policy(features).masked_fill(masks == 0, -torch.inf))
        self.optimizer.zero_grad()
        (-choice.log_prob(actions) * returns).mean().backward()
        self.optimizer.step()
        return {"env_steps": len(actions), "entropy": choice.entropy().mean().item()}

    def agent(self) -> agents.Network:
        # Copied, so that later updates leave this agent as it is.
        arrays = [tensor.cpu().numpy().copy() for tensor in self.policy.state_dict().values()]
        return agents.Network(list(zip(arrays[::2], arrays[1::2], strict=True)), self.rules)

    def state_dict(self) -> dict[str, Any]:
        return pack(policy=self.policy, optimizer=self.optimizer)  # Adam's moments shape the next update too

    def load_state_dict(self, state: dict[str, Any]) -> None:
        unpack(state, policy=self.policy, optimizer=self.optimizer)


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
    print(agents.train("duel", steps, method=Reinforce, out="runs/reinforce"))
