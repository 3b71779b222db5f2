"""`mmd`: magnetic mirror descent (Sokota et al., 2023) by self-play, for any rules.

Each update plays one round of some games, and takes one gradient step on every legal move at once. It departs from the
paper in three ways. The action values come from a critic that sees every card, and not from sampled returns alone. The
magnet is a moving average of the weights, beside the entropy bonus. And one seat explores, so that the policy has an
answer to moves that it would never make itself.
"""

import copy
import functools
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from donburiko_agents.networks.row_features import RowFeatures
from donburiko_agents.networks.row_network import LookaheadNetwork, layer_sizes
from donburiko_agents.search.round_values import batch_from
from donburiko_agents.settings import AgentSetting, Settings, Share, Weight
from donburiko_agents.training.checkpoint import pack, unpack
from donburiko_agents.training.critic import Critic
from donburiko_agents.training.learner import DivergedError, Metrics, State
from donburiko_agents.training.optimizer import MuonWithAdam
from donburiko_agents.training.rounds import Rounds, play_rounds
from donburiko_agents.training.row_layers import NEVER, arrays_of, as_tensors, embed, logits_of, make_layers
from donburiko_agents.training.start import identity, row_pairs, start_from
from donburiko_env.rules import Rules

_WARM_UP, _MAGNET_UPDATES = 20, 50  # updates in which the learning rate rises, and that the magnet is an average of
_GIVEN_UP = -6.0  # a log probability below which a move is pushed no lower
_FLOOR = -10.0  # and one below which all moves are alike
_RARE = 0.1  # shared among the legal moves, and added to their probabilities in the gradient


class MMDSettings(Settings):
    """For `mmd`. A step is one move of any seat, and `entropy` and `magnet` are in wins, or in sixes of points.

    One move matters less at a larger table, so both are divided by the square of the number of opponents.

    Attributes:
        honest: bar the learner from hiding cards.
        start: an agent to begin from, of the same width: one from `mmd`, or one with the policy `rows` or `lookahead`.
        width: of the network's layers; some are twice as wide.
        games: each update learns from one round of this many.
        learning_rate: of Muon, at the start. It falls to zero in a straight line.
        weight_decay: each step shrinks the weights by this times the learning rate.
        entropy: the weight of the entropy bonus at the start.
        final_entropy: its weight at the end, which it reaches by a constant ratio.
        magnet: the weight of a pull toward the recent average of the policy.
        exploration: in each round, one seat draws this share of its moves from a flattened copy of the policy.
        trace_decay: λ, or how far a return looks ahead before it trusts the critic.
        correction: how far the critic's value of the move that was made gives way to its return. At 1, the critic
            adds no bias of its own to that move, but the step is noisier.
        average: the agent is a moving average of the weights, over about this part of the steps so far.
    """

    honest: bool = False
    start: AgentSetting = None
    width: Annotated[int, Field(ge=8, le=1024)] = 64
    games: Annotated[int, Field(ge=4, le=1 << 16)] = 192
    learning_rate: Share = 0.02
    weight_decay: Share = 0.02
    entropy: Weight = 0.08
    final_entropy: Weight = 0.03
    magnet: Weight = 0.1
    exploration: Share = 0.4
    trace_decay: Share = 0.4
    correction: Share = 0.5
    average: Share = 0.05


class MMD:
    Settings = MMDSettings

    def __init__(self, rules: Rules, settings: MMDSettings, seed: int, device: torch.device) -> None:
        self.rules, self.settings, self.seed, self.device = rules, settings, seed, device
        self.policy = make_layers(layer_sizes(settings.width, LookaheadNetwork.MOVE_FEATURES)).to(device)
        pair = functools.partial(row_pairs, self.policy, LookaheadNetwork)
        self.start = None if settings.start is None else start_from(settings.start, rules, seed, pair)
        self.critic = Critic(rules, settings.reward, settings.width).to(device)
        self.average, self.magnet = copy.deepcopy(self.policy), copy.deepcopy(self.policy)
        self.weights = [*self.policy.parameters(), *self.critic.parameters()]
        self.optimizer = MuonWithAdam(self.weights, settings.learning_rate, settings.weight_decay)
        # Between updates, each game is no more than its points and its number of rounds.
        self.points = np.full((settings.games, rules.players), rules.start_points)
        self.rounds = np.zeros(settings.games, np.int64)
        self.steps = self.updates = 0

    def update(self) -> Metrics:
        settings, done, seed = self.settings, self.steps / self.settings.steps, int(torch.randint(2**62, ()))
        actor, batch = (
            LookaheadNetwork(arrays_of(self.policy), self.rules),
            batch_from(self.rules, self.points, self.rounds, seed),
        )
        played = play_rounds(actor, batch, seed, settings.exploration, settings.honest, torch.get_num_threads())
        loss, metrics = self._loss(played, done)
        self.optimizer.zero_grad()
        loss.backward()
        if not sum(weight.grad.sum() for weight in self.weights if weight.grad is not None).isfinite():  # type: ignore[union-attr]
            raise DivergedError(f"the gradient became NaN or infinite in update {self.updates + 1}")
        self.steps, self.updates = self.steps + len(played.moves.games), self.updates + 1
        self.optimizer.param_groups[0]["lr"] = settings.learning_rate * (1 - done) * min(self.updates / _WARM_UP, 1)
        self.optimizer.step()
        self._follow(self.average, settings.average * self.updates)
        self._follow(self.magnet, min(self.updates / 3, _MAGNET_UPDATES))
        self.points, self.rounds = played.next_openings(self.rules)
        return metrics | {"env_steps": len(played.moves.games)}

    def regularisation(self, done: float) -> tuple[float, float]:
        """The weights of the entropy and of the magnet, once this part of the run is over."""
        settings, scale = self.settings, (self.rules.players - 1) ** 2
        return settings.entropy ** (1 - done) * settings.final_entropy**done / scale, settings.magnet / scale

    def _loss(self, played: Rounds, done: float) -> tuple[torch.Tensor, Metrics]:
        moves, features = played.moves, as_tensors(played.features, self.device)
        arrays = moves.masks.view(np.bool_), moves.actions, moves.ratios.astype("f4"), moves.weights.astype("f4")
        masks, actions, ratios, weights = (torch.from_numpy(array).to(self.device) for array in arrays)
        log_probs, vectors = _log_probs(self.policy, features, masks)
        probs = log_probs.detach().softmax(1)
        action_values, errors, critic_loss = self.critic(played, features, vectors, probs, self.settings.trace_decay)
        with torch.no_grad():
            magnet = _log_probs(self.magnet, features, masks)[0] if self.settings.magnet else log_probs
            pushes = mirror_step(log_probs, magnet, action_values, masks, *self.regularisation(done))
            pushes.scatter_add_(1, actions[:, None], (self.settings.correction * ratios * errors)[:, None])
            metrics = {"entropy": -(probs * log_probs).sum(1).mean(), "value_loss": errors.square().mean()}
        loss = critic_loss - (weights * (pushes * log_probs).sum(1)).mean()
        return loss, {name: value.item() for name, value in metrics.items()}

    @torch.no_grad()
    def _follow(self, average: torch.nn.Module, updates: float) -> None:
        for slow, weight in zip(average.parameters(), self.policy.parameters(), strict=True):
            slow.lerp_(weight, 1 / (1 + updates))

    def agent(self) -> LookaheadNetwork:
        training = {"method": "mmd", **self.settings.model_dump(), "seed": self.seed, "steps_done": self.steps}
        agent = LookaheadNetwork(arrays_of(self.average), self.rules, self.seed, training)
        agent.weights["score.bias"][1] += NEVER * self.settings.honest
        return agent

    def known_by_hash(self, config: dict[str, Any]) -> dict[str, Any]:
        return {"start": identity(self.start, config["start"])}

    def _parts(self) -> State:
        return {name: getattr(self, name) for name in ("policy", "critic", "average", "magnet", "optimizer")}

    def state_dict(self) -> State:
        games = {"points": torch.from_numpy(self.points), "rounds": torch.from_numpy(self.rounds)}
        return pack(**self._parts()) | games | {"steps": self.steps, "updates": self.updates}

    def load_state_dict(self, state: State) -> None:
        unpack(state, **self._parts())
        self.points, self.rounds = state["points"].cpu().numpy(), state["rounds"].cpu().numpy()
        self.steps, self.updates = state["steps"], state["updates"]


def mirror_step(
    log_probs: torch.Tensor,
    magnet: torch.Tensor,
    action_values: torch.Tensor,
    masks: torch.Tensor,
    entropy: float,
    pull: float,
) -> torch.Tensor:
    """How hard to push each log probability up. It is zero at the regularised best response to `action_values`."""
    probs, now = log_probs.softmax(1), log_probs.clamp(min=_FLOOR)
    advantages = action_values - entropy * now - pull * (now - magnet.clamp(min=_FLOOR))
    advantages -= (probs * advantages).sum(1, keepdim=True)
    # A policy gradient moves each action in step with its probability, so a rare one would never come back.
    is_alive = masks & ((advantages > 0) | (log_probs > _GIVEN_UP))
    return advantages * (probs + _RARE * is_alive / masks.sum(1, keepdim=True))


def _log_probs(
    layers: torch.nn.ModuleDict, features: RowFeatures, masks: torch.Tensor
) -> tuple[torch.Tensor, tuple[torch.Tensor, torch.Tensor]]:
    vectors = embed(layers, features)
    return torch.where(masks, logits_of(layers, features, vectors[1]), NEVER).log_softmax(1), vectors
