"""`deep_cfr`: deep counterfactual regret minimisation (Brown et al., 2019, arXiv:1811.00164), for any rules.

Each update is one iteration of linear CFR. It samples regrets into a reservoir, whose mean an advantage network learns,
and the next iteration plays by regret matching on that network. The agent is the average of those policies.

It departs from the paper in four ways. All seats share the networks, and traverse in the same iteration. The networks
go on from their last weights, a few steps in each of many small iterations. The average policy is fitted by
cross-entropy. And where a traversal would be too large, regrets come from ESCHER's estimator (McAleer et al., 2023,
arXiv:2206.04122): a critic that sees every card values each action along one sampled round. It is the critic of `mmd`.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
import torch

from donburiko_agents import RowNetwork
from donburiko_agents.training import common
from donburiko_env.batch import BatchEnv
from donburiko_env.rules import Rules

_MOST_BRANCHES = 2000  # of one traversal


class DeepCFRSettings(common.BufferSettings):
    """For `deep_cfr`. Each move of a traversal is a step, in every branch.

    Attributes:
        sampling: `external`, in which the traverser tries every action; `escher`; or `auto`, which is `external` for
            one round with small hands.
        exploration: under `escher`, the share of the traverser's moves that are made at random.
        trace_decay: under `escher`, λ, or how far a return looks ahead before it trusts the critic.
    """

    sampling: Literal["auto", "external", "escher"] = "auto"
    exploration: common.Share = 1.0
    trace_decay: common.Share = 0.5


class Samples(NamedTuple):
    """A row for each state in which a seat moved."""

    observations: np.ndarray
    masks: np.ndarray
    probs: np.ndarray
    regrets: np.ndarray  # in wins, or in sixes of points; they have a meaning only where the mover traverses
    traverses: np.ndarray


class _Level(NamedTuple):
    """One depth of a traversal. The last three have a row for each branch that leaves it."""

    samples: Samples
    is_live: np.ndarray
    parents: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray


class Advantages(common.ReservoirModel):
    def errors(
        self, scores: torch.Tensor, masks: torch.Tensor, targets: torch.Tensor
    ) -> tuple[torch.Tensor, common.Metrics]:
        errors = ((scores - targets) * masks).square().sum(1)
        return errors, {"advantage_loss": errors.mean().item()}


class RegretMatching(RowNetwork):
    """The policy of an iteration."""

    def __init__(self, advantages: common.RowModel) -> None:
        super().__init__(common.arrays_of(advantages.layers), advantages.rules)
        self._model = advantages

    @torch.no_grad()
    def from_features(self, features: common.RowFeatures, masks: np.ndarray) -> np.ndarray:
        model = self._model
        inputs = common.as_tensors([features], model.device)
        _, moves = common.embed(model.layers, inputs)
        advantages = common.logits_of(model.layers, inputs, moves)
        return match_regrets(advantages, model.tensor(masks).bool()).cpu().numpy()


class DeepCFR(common.BaseLearner):
    Settings = DeepCFRSettings
    settings: DeepCFRSettings

    def set_up(self) -> None:
        rules = self.rules
        settings = self.settings
        branches = math.prod(rules.rows * (2 * cards + 1) for cards in range(rules.hand_size + 1))
        is_small = rules.rounds == 1 and branches <= _MOST_BRANCHES
        if settings.sampling == "external" and not is_small:
            raise ValueError("external sampling is for one round with small hands, such as mini: use sampling escher")
        self.is_external = is_small and settings.sampling != "escher"
        self.advantages = Advantages(rules, settings, self.device)
        self.average = common.AveragePolicy(rules, settings, self.device)
        self.policy = self.average.layers
        if not self.is_external:
            self.values = common.RowModel(
                rules, settings, self.device, critic=common.Critic(rules, settings.reward, settings.width)
            )
            moves_a_round = rules.players * (rules.hand_size + 1)
            self.ongoing = common.OngoingGames(rules, max(settings.rollout // moves_a_round, 2))

    def learn(self, random: np.random.Generator) -> common.Metrics:
        policy = RegretMatching(self.advantages)
        if self.is_external:
            traversers = np.arange(self.games) % self.rules.players
            samples, env_steps = traverse(self.rules, self.settings.reward, policy.probabilities, traversers, random)
        else:
            samples = self._escher(policy, int(random.integers(2**62)))
            env_steps = len(samples.masks)

        iteration = self.updates + 1
        has_choice = samples.masks.sum(axis=1) > 1
        own = has_choice & samples.traverses
        others = has_choice & ~samples.traverses
        observations = samples.observations
        self.advantages.remember(observations[own], samples.masks[own], samples.regrets[own], random, iteration)
        self.average.remember(observations[others], samples.masks[others], samples.probs[others], random, iteration)
        metrics = self.advantages.learn(random, self.done) | self.average.learn(random, self.done)
        return metrics | {"env_steps": env_steps}

    def _escher(self, policy: RegretMatching, seed: int) -> Samples:
        """One round of each game, from which the critic then learns."""
        model = self.values
        played = self.ongoing.play_round(policy, seed, self.settings.exploration)
        moves = played.moves
        features = common.as_tensors([played.features], self.device)
        probs = model.tensor(moves.probs)
        vectors = common.embed(model.layers, features)
        values, _, loss = model.layers["critic"](played, features, vectors, probs, self.settings.trace_decay)
        model.descend(loss, self.done)
        regrets = (values - (probs * values).sum(1, keepdim=True)).cpu().numpy() * moves.masks
        traverses = moves.seats == played.explorers[moves.games]
        return Samples(moves.observations, moves.masks, moves.probs, regrets, traverses)

    def parts(self) -> dict[str, Any]:
        parts = self.advantages.parts("advantages") | self.average.parts("average")
        if self.is_external:
            return parts
        return parts | self.values.parts("values") | self.ongoing.parts()


def match_regrets(advantages: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """In proportion to the positive advantages. With none, the paper takes the best action."""
    legal = common.masked(advantages, masks)
    positive = legal.clamp(min=0)
    most = legal.amax(1, keepdim=True)
    weights = torch.where(most > 0, positive, legal == most)
    return weights / weights.sum(1, keepdim=True)


def traverse(
    rules: Rules, reward: str, policy: common.Policy, traversers: np.ndarray, random: np.random.Generator
) -> tuple[Samples, int]:
    """External sampling of a new deal for each of `traversers`, breadth first. It also returns the moves made."""
    batch = BatchEnv(rules, len(traversers), int(random.integers(2**62)), reward, autoreset=False, threads=1)
    levels = []
    while not batch.is_over.all():
        is_live = ~batch.is_over
        live = np.flatnonzero(is_live)
        observations = batch.observations[live]
        masks = batch.masks[live]
        traverses = (batch.players == traversers)[live]
        has_choice = masks.sum(axis=1) > 1
        probs = masks.astype(np.float64)
        probs[has_choice] = policy(observations[has_choice], masks[has_choice])

        followed = masks * traverses[:, None]
        followed[np.arange(len(live)), common.draw(probs, random.random(len(live)))] = 1
        parents, actions = np.nonzero(followed)
        batch = batch.select(live[parents])
        traversers = traversers[live[parents]]
        rewards = batch.step(actions)[0][np.arange(len(actions)), traversers] / common.reward_unit(reward)
        samples = Samples(observations, masks, probs, np.zeros(masks.shape), traverses)
        levels.append(_Level(samples, is_live, parents, actions, rewards))

    values = np.zeros(batch.num_games)  # the traverser's, one level deeper
    for samples, is_live, parents, actions, rewards in reversed(levels):
        action_values = rewards + values
        weights = np.where(samples.traverses[parents], samples.probs[parents, actions], 1)
        means = np.bincount(parents, weights * action_values)
        samples.regrets[parents, actions] = action_values - means[parents]
        values = np.zeros(len(is_live))
        values[is_live] = means
    joined = Samples(*map(np.concatenate, zip(*(level.samples for level in levels), strict=True)))
    return joined, sum(len(level.actions) for level in levels)
