"""`mmd`: magnetic mirror descent (Sokota et al., 2023, arXiv:2206.05825) by self-play, for any rules.

Each update plays one round of some games, and takes one gradient step on every legal move at once. It departs from the
paper in three ways. The action values come from a critic that sees every card, and not from sampled returns alone. The
magnet is a moving average of the weights, beside the entropy bonus. And one seat explores, so that the policy has an
answer to moves that it would never make itself.

For small games, `mirror` takes the same step from values that it works out by branching, with no such critic.
"""

import copy
import functools
import math
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field

from donburiko_agents import LookaheadNetwork, Settings
from donburiko_agents.training.common import (
    LOG_FLOOR,
    NEVER,
    AgentSetting,
    AgentsSetting,
    Critic,
    Metrics,
    MuonWithAdam,
    OngoingGames,
    Opponents,
    Rounds,
    RowFeatures,
    Share,
    State,
    Weight,
    arrays_of,
    as_tensor,
    as_tensors,
    descend,
    embed,
    entropy_of,
    layer_sizes,
    logits_of,
    make_layers,
    masked,
    mirror_step,
    pack,
    row_pairs,
    start_from,
    unpack,
    update_average,
)
from donburiko_env import Rules

_WARM_UP = 20  # updates in which the learning rate rises
_MAGNET_UPDATES = 50  # that the magnet is an average of
# An exploring seat draws from this power of the policy. Most legal moves are plain blunders, which teach little.
_FLATTENING = 0.3


class MMDSettings(Settings):
    """For `mmd`. A step is one move of any seat, and `entropy` and `magnet` are in wins, or in sixes of points.

    One move matters less at a larger table, so both are divided by the square of the number of opponents.

    Attributes:
        honest: bar the learner from hiding cards.
        start: an agent to begin from, which is no wider: one from `mmd`, or one with the policy `rows` or `lookahead`.
        opponents: agents to train against too; each is anything that `load` takes.
        opponent_share: of the rounds, those where the learner faces a table of `opponents`, if there are any.
        width: of the network's layers; some are twice as wide.
        games: each update learns from one round of this many.
        learning_rate: of Muon, at the start. It falls to zero in a straight line.
        momentum: of Muon. With the usual 0.9, each side overshoots in its answer to the other.
        weight_decay: each step shrinks the weights by this times the learning rate.
        entropy: the weight of the entropy bonus at the start.
        final_entropy: its weight at the end, which it reaches by a constant ratio.
        magnet: the weight of the divergence from the recent average of the policy.
        exploration: in each round, one seat draws this share of its moves from a flattened copy of the policy.
        solo_share: it learns from this share of the moves that are forced, or made by the last player left. They are
            a quarter of all moves, and soon learnt.
        trace_decay: λ, or how far a return looks ahead before it trusts the critic.
        correction: how far the critic's value of the move that was made gives way to its return. At 1, the critic
            adds no bias of its own to that move, but the step is noisier.
        average: the agent is a moving average of the weights, over about this part of the steps so far.
    """

    honest: bool = False
    start: AgentSetting = None
    opponents: AgentsSetting = ()
    opponent_share: Share = 0.5
    width: Annotated[int, Field(ge=8, le=1024)] = 64
    games: Annotated[int, Field(ge=4, le=1 << 16)] = 192
    learning_rate: Share = 0.02
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.7
    weight_decay: Share = 0.02
    entropy: Weight = 0.08
    final_entropy: Weight = 0.03
    magnet: Weight = 0.2
    exploration: Share = 0.4
    solo_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    trace_decay: Share = 0.4
    correction: Share = 0.5
    average: Share = 0.05


class MMD:
    Settings = MMDSettings

    def __init__(self, rules: Rules, settings: MMDSettings, seed: int, device: torch.device) -> None:
        self.rules = rules
        self.settings = settings
        self.seed = seed
        self.device = device
        self.policy = make_layers(layer_sizes(settings.width, LookaheadNetwork.MOVE_FEATURES)).to(device)
        pair = functools.partial(row_pairs, self.policy, LookaheadNetwork)
        self.start = None if settings.start is None else start_from(settings.start, rules, seed, pair)
        self.critic = Critic(rules, settings.reward, settings.width).to(device)
        self.average = copy.deepcopy(self.policy)
        self.magnet = copy.deepcopy(self.policy)
        weights = [*self.policy.parameters(), *self.critic.parameters()]
        self.optimizer = MuonWithAdam(weights, settings.learning_rate, settings.weight_decay, settings.momentum)
        self.opponents = Opponents(settings.opponents, rules, seed)
        self.games = OngoingGames(rules, settings.games, self.opponents, settings.opponent_share)
        self.steps = 0
        self.updates = 0

    def update(self) -> Metrics:
        settings = self.settings
        done = self.steps / settings.steps
        seed = int(torch.randint(2**62, ()))
        actor = LookaheadNetwork(arrays_of(self.policy), self.rules)
        threads = torch.get_num_threads()
        played = self.games.play_round(
            actor, seed, settings.exploration, _FLATTENING, settings.honest, threads, settings.solo_share
        )

        loss, metrics = self._loss(played, done)
        warmed_up = min((self.updates + 1) / _WARM_UP, 1)
        descend(self.optimizer, loss, settings.learning_rate * (1 - done) * warmed_up)
        self.steps += played.moves.env_steps
        self.updates += 1

        update_average(self.average, self.policy, 1 / (1 + settings.average * self.updates))
        update_average(self.magnet, self.policy, 1 / (1 + min(self.updates / 3, _MAGNET_UPDATES)))
        return metrics | {"env_steps": played.moves.env_steps}

    def regularisation(self, done: float) -> tuple[float, float]:
        """The weights of the entropy and of the magnet, once this part of the run is over."""
        settings = self.settings
        scale = (self.rules.players - 1) ** 2
        return settings.entropy ** (1 - done) * settings.final_entropy**done / scale, settings.magnet / scale

    def _loss(self, played: Rounds, done: float) -> tuple[torch.Tensor, Metrics]:
        settings = self.settings
        moves = played.moves
        features = as_tensors([played.features], self.device)
        masks = as_tensor(moves.masks, self.device)
        vectors = embed(self.policy, features)
        log_probs = masked(logits_of(self.policy, features, vectors[1]), masks).log_softmax(1)
        probs = log_probs.detach().softmax(1)
        action_values, errors, critic_loss = self.critic(played, features, vectors, probs, settings.trace_decay)

        with torch.no_grad():
            entropy_weight, magnet_weight = self.regularisation(done)
            magnets = [(magnet_weight, self._magnet_log_probs(features, moves.masks))] if magnet_weight else []
            gradient = mirror_step(log_probs, action_values, masks, entropy_weight, magnets)
            corrections = settings.correction * as_tensor(moves.ratios, self.device) * errors
            gradient.scatter_add_(1, as_tensor(moves.actions, self.device)[:, None], corrections[:, None])
            metrics = {"entropy": entropy_of(log_probs).item(), "value_loss": errors.square().mean().item()}
        return critic_loss - (gradient * log_probs).sum(1).mean(), metrics

    def _magnet_log_probs(self, features: RowFeatures, masks: np.ndarray) -> torch.Tensor:
        """With no gradient to keep, the compiled network is faster than torch."""
        magnet = LookaheadNetwork(arrays_of(self.magnet), self.rules)
        probs = magnet.from_features(RowFeatures(*(part.cpu().numpy() for part in features)), masks)
        return as_tensor(probs, self.device).clamp_(min=math.exp(LOG_FLOOR)).log_()

    def agent(self) -> LookaheadNetwork:
        training = {"method": "mmd", **self.settings.model_dump(), "seed": self.seed, "steps_done": self.steps}
        agent = LookaheadNetwork(arrays_of(self.average), self.rules, self.seed, training)
        if self.settings.honest:
            agent.weights["score.bias"][1] += NEVER
        return agent

    def given_agents(self) -> dict[str, Any]:
        return {"start": self.start, "opponents": self.opponents.agents}

    def _parts(self) -> dict[str, Any]:
        networks = {"policy": self.policy, "critic": self.critic, "average": self.average, "magnet": self.magnet}
        return networks | {"optimizer": self.optimizer} | self.games.parts()

    def state_dict(self) -> State:
        return pack(**self._parts()) | {"steps": self.steps, "updates": self.updates}

    def load_state_dict(self, state: State) -> None:
        unpack(state, **self._parts())
        self.steps = state["steps"]
        self.updates = state["updates"]
