"""PPO in one file, on the trajectory collector, with a recurrent model of the opponent.

A GRU reads the seat's history, across rounds. Its state goes to the policy, and also learns to name the opponent.

python experiments/examples/recurrent_ppo.py [GAMES]
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

from donburiko_agents import NUM_FEATURES, Trajectories, collect_trajectories, featurize
from donburiko_env import NUM_ACTIONS, Rules
from donburiko_env.agent import Observation
from donburiko_env.history import Deal, Event, Play, Showdown, Take
from donburiko_experiments import tournament

RULES = Rules(players=2)
OPPONENTS = ["greedy", "honest", "bluffer"]
GAMES_PER_UPDATE, EPOCHS, MINIBATCHES = 96, 4, 4
GAMMA, LAMBDA, CLIP = 0.9, 0.7, 0.2
EVENT_SIZE, MEMORY_SIZE = 14, 16


def encode(events: Sequence[Event], seat: int) -> torch.Tensor:
    """A row for each event, in the left half if it is this seat's own and in the right half otherwise."""
    rows = np.zeros((len(events), 2, EVENT_SIZE // 2), np.float32)
    for row, event in zip(rows, events, strict=True):
        kind = [isinstance(event, one) for one in (Deal, Play, Take, Showdown)]
        facts = [getattr(event, "face_down", 0), getattr(event, "stakes", 0), getattr(event, "change", 0) / 3]
        row[int(getattr(event, "player", seat) != seat)] = kind + facts
    return torch.from_numpy(rows).flatten(1)


class Learner(nn.Module):
    """Both the network and, through `new_memory` and `decide`, an agent with memory."""

    def __init__(self) -> None:
        super().__init__()
        self.reader, self.guess = nn.GRU(EVENT_SIZE, MEMORY_SIZE), nn.Linear(MEMORY_SIZE, len(OPPONENTS))
        self.body = nn.Sequential(nn.Linear(NUM_FEATURES + MEMORY_SIZE, 128), nn.ReLU())
        self.actor, self.critic = nn.Linear(128, NUM_ACTIONS), nn.Linear(128, 1)
        self.reseed(0)

    def forward(self, observations: Any, masks: Any, beliefs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        hidden = self.body(torch.cat([torch.from_numpy(featurize(observations, RULES)), beliefs], -1))
        return self.actor(hidden).masked_fill(torch.from_numpy(masks == 0), -1e9), self.critic(hidden).squeeze(-1)

    def reseed(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def new_memory(self, seat: int) -> dict[str, Any]:
        return {"seat": seat, "state": None}

    @torch.inference_mode()
    def decide(self, memory: dict[str, Any], events: Sequence[Event], observation: Observation) -> int:
        beliefs, memory["state"] = self.reader(encode(events, memory["seat"]), memory["state"])
        logits, _ = self(observation["observation"], observation["action_mask"], beliefs[-1])
        return int(np.argmax(logits.numpy() + self.random.gumbel(size=NUM_ACTIONS)))  # a draw from the softmax


class Rollout:
    """Some of the learner's trajectories, end to end, with the history that it had seen at each decision."""

    def __init__(self, played: Trajectories, indices: np.ndarray, opponents: np.ndarray) -> None:
        lengths = np.diff(played.starts)[indices]
        rows = np.concatenate([np.arange(played.starts[index], played.starts[index + 1]) for index in indices])
        self.observations, self.masks = played.observations[rows], played.masks[rows]
        self.actions, self.rewards, self.dones = (
            torch.tensor(played.actions[rows]),
            played.rewards[rows],
            played.dones[rows],
        )
        self.opponents = torch.tensor(opponents[played.games[indices]].repeat(lengths))
        news = [played.history_by_decision(index) for index in indices]
        histories = [[event for events in each for event in events] for each in news]
        self.events = nn.utils.rnn.pad_sequence(list(map(encode, histories, played.seats[indices])))
        self.latest = np.concatenate([np.cumsum(list(map(len, each))) - 1 for each in news])
        self.columns = np.arange(len(indices)).repeat(lengths)

    def evaluate(self, learner: Learner) -> tuple[Categorical, torch.Tensor, torch.Tensor]:
        beliefs = learner.reader(self.events)[0][self.latest, self.columns]
        logits, values = learner(self.observations, self.masks, beliefs)
        return Categorical(logits=logits), values, learner.guess(beliefs)

    @torch.no_grad()
    def estimate_advantages(self, learner: Learner) -> None:
        policy, values, _ = self.evaluate(learner)
        advantages, ahead = np.zeros(len(values), np.float32), 0.0
        for row, value in reversed(list(enumerate(values.tolist()))):
            advantages[row] = self.rewards[row] + (0 if self.dones[row] else GAMMA * ahead) - value
            ahead = value + LAMBDA * advantages[row]
        self.advantages = torch.from_numpy((advantages - advantages.mean()) / (advantages.std() + 1e-8))
        self.returns, self.log_chances = values + torch.from_numpy(advantages), policy.log_prob(self.actions)

    def loss(self, learner: Learner) -> torch.Tensor:
        policy, values, guesses = self.evaluate(learner)
        ratio = (policy.log_prob(self.actions) - self.log_chances).exp()
        gain = torch.min(ratio * self.advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * self.advantages)
        ppo = (-gain + 0.05 * (values - self.returns) ** 2 - 0.01 * policy.entropy()).mean()
        return ppo + nn.functional.cross_entropy(guesses, self.opponents)


def play(learner: Learner, games: int, seed: int, parts: int) -> list[Rollout]:
    """One `BatchEnv` of whole games, with the learner in each seat against each opponent in turn."""
    opponents, seats = np.divmod(np.arange(games) % (2 * len(OPPONENTS)), 2)
    seating = np.where(seats[:, None] == [0, 1], 0, 1 + opponents[:, None])
    played = collect_trajectories([learner, *OPPONENTS], RULES, games, seed, "margin", seating=seating)
    return [Rollout(played, part, opponents) for part in np.array_split(np.flatnonzero(played.agents == 0), parts)]


def train(games: int) -> Learner:
    torch.manual_seed(0)
    learner = Learner()
    optimizer = torch.optim.Adam(learner.parameters(), lr=5e-3)
    for update in range(max(1, games // GAMES_PER_UPDATE)):
        rollouts = play(learner, GAMES_PER_UPDATE, seed=1000 + update, parts=MINIBATCHES)
        for rollout in rollouts:
            rollout.estimate_advantages(learner)
        for rollout in rollouts * EPOCHS:
            optimizer.zero_grad()
            rollout.loss(learner).backward()
            optimizer.step()
    return learner


if __name__ == "__main__":
    games = int(sys.argv[1]) if len(sys.argv) > 1 else 2400
    learner = train(games)
    [fresh] = play(learner, min(games, 600), seed=1, parts=1)
    named = (fresh.evaluate(learner)[2].argmax(-1) == fresh.opponents)[fresh.dones]
    print(f"By its last move it told which of {len(OPPONENTS)} it faced in {named.sum()} of {len(named)} new games.\n")
    print(tournament({"recurrent": learner, "greedy": "greedy"}, RULES, games=min(games, 1000), seed=1))
