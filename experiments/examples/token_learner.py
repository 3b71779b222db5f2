"""A learner over `tokens`: PPO by self-play, with a GRU that reads the round in the order of play.

python experiments/examples/token_learner.py [STEPS]
donburiko tournament trusted:runs/tokens honest --rules duel

With `network = "rows"`, the same update trains the row network instead.
"""

import copy
import sys
from typing import Any, Literal

import numpy as np
import torch
from torch import nn

import donburiko_agents as agents
from donburiko_agents.training import common
from donburiko_env import NUM_ACTIONS, Rules

CLIP = 0.2


class TokenNetwork(nn.Module):
    def __init__(self, rules: Rules, width: int) -> None:
        super().__init__()
        self.rules = rules
        self.embedding = nn.Embedding(len(agents.VOCABULARY), width // 2)
        self.gru = nn.GRU(width // 2, width, batch_first=True)
        self.body = nn.Sequential(nn.Linear(2 * width, 2 * width), nn.ReLU())
        self.heads = common.make_layers({"score": (2 * width, NUM_ACTIONS), "value": (2 * width, 1)})

    def forward(self, observations: np.ndarray, masks: np.ndarray) -> tuple[torch.Tensor, torch.Tensor]:
        """Log probabilities, and values."""
        device = self.embedding.weight.device
        sequences = common.as_tensor(agents.tokens(self.rules, observations), device)
        lengths = (sequences > 0).sum(1)
        sequences = sequences[:, : int(lengths.max())]
        states, _ = self.gru(self.embedding(sequences))
        last = states[torch.arange(len(states)), lengths - 1]
        mean = (states * (sequences > 0)[:, :, None]).sum(1) / lengths[:, None]
        hidden = self.body(torch.cat([last, mean], 1))
        logits = common.masked(self.heads["score"](hidden), common.as_tensor(masks, device))
        return logits.log_softmax(1), self.heads["value"](hidden)[:, 0]


class TokenAgent(agents.PolicyAgent):
    def __init__(self, network: TokenNetwork) -> None:
        super().__init__(network.rules)
        self.network = copy.deepcopy(network)  # so that later updates leave this agent as it is

    @torch.no_grad()
    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.empty(masks.shape)
        for start in range(0, len(masks), 1024):  # an exact analysis asks about millions at once
            rows = slice(start, start + 1024)
            log_probs, _ = self.network(observations[rows], masks[rows])
            probabilities[rows] = log_probs.softmax(1).cpu().numpy()
        return probabilities


class TokenPPO(common.BaseLearner):
    class Settings(common.BaseSettings):
        network: Literal["tokens", "rows"] = "tokens"
        learning_rate: common.Share = 0.01
        batch_size: common.Count = 512
        entropy: common.Weight = 0.03
        trace_decay: common.Share = 0.7

    def set_up(self) -> None:
        settings = self.settings
        self.evaluate: Any
        if settings.network == "tokens":
            self.policy = TokenNetwork(self.rules, settings.width).to(self.device)
            self.evaluate = self.policy
        else:
            model = common.RowActorCritic(self.rules, settings, self.device)
            self.policy = model.layers
            self.evaluate = model.evaluate
        self.optimizer = common.MuonWithAdam(self.policy.parameters(), settings.learning_rate, settings.weight_decay)

    def learn(self, random: np.random.Generator) -> common.Metrics:
        settings = self.settings
        played = common.self_play(self.rules, [self.agent().probabilities], self.games, random, settings.reward)
        count = len(played.actions)
        if not count:  # every move was forced
            return {"env_steps": played.env_steps}
        with torch.no_grad():
            _, old_values = self.evaluate(played.observations, played.masks)
        advantages = common.as_tensor(common.gae(played, old_values.cpu().numpy(), settings.trace_decay), self.device)
        returns = old_values + advantages
        advantages = advantages / (advantages.std(correction=0) + 1e-6)
        actions = common.as_tensor(played.actions, self.device)
        old_probs = common.as_tensor(played.probs[np.arange(count), played.actions], self.device)

        for rows in np.array_split(random.permutation(count), max(count // settings.batch_size, 1)):
            log_probs, values = self.evaluate(played.observations[rows], played.masks[rows])
            ratios = log_probs.gather(1, actions[rows, None])[:, 0].exp() / old_probs[rows]
            gain = torch.min(ratios * advantages[rows], ratios.clamp(1 - CLIP, 1 + CLIP) * advantages[rows]).mean()
            entropy = common.entropy_of(log_probs)
            loss = 0.5 * (values - returns[rows]).square().mean() - gain - settings.entropy * entropy
            common.descend(self.optimizer, loss, settings.learning_rate * (1 - self.done))
        return {"env_steps": played.env_steps, "entropy": entropy.item()}

    def agent(self) -> Any:
        return TokenAgent(self.policy) if isinstance(self.policy, TokenNetwork) else super().agent()

    def parts(self) -> dict[str, Any]:
        return {"policy": self.policy, "optimizer": self.optimizer}


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    print(agents.train("duel", steps, method=TokenPPO, out="runs/tokens"))
