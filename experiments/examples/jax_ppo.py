"""PPO by self-play in the style of PureJaxRL: all of training is one jitted function, under `vmap` over seeds.

It needs the [jax] extra, optax and pgx. The agents then play `honest`, and the first is graded.

python experiments/examples/jax_ppo.py [STEPS FOR EACH SEED]
"""

import itertools
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from pgx.experimental import auto_reset
from scipy.special import softmax

import donburiko_agents
from donburiko_agents import NUM_FEATURES, PolicyAgent
from donburiko_agents.jax import featurize
from donburiko_env import NUM_ACTIONS
from donburiko_env.jax import Donburiko
from donburiko_experiments import grade, tournament

ENV = Donburiko("duel", reward="margin")
SEEDS, GAMES, ROLLOUT = 3, 256, 32
WIDTHS = (NUM_FEATURES, 128, 128, NUM_ACTIONS + 1)  # the last output is the value
MINIBATCHES, LEARNING_RATE = 16, 3e-3
DISCOUNT, LAMBDA, CLIP, ENTROPY, REWARD_SCALE = 0.97, 0.8, 0.2, 0.02, 0.2


class Transition(NamedTuple):
    features: jax.Array
    mask: jax.Array
    player: jax.Array
    action: jax.Array
    log_probability: jax.Array
    value: jax.Array
    rewards: jax.Array
    terminated: jax.Array


def new_network(key):
    network = []
    for layer, shape in enumerate(itertools.pairwise(WIDTHS)):
        gain = 0.01 if layer == len(WIDTHS) - 2 else 2**0.5  # the first policy is nearly uniform
        weights = jax.random.normal(jax.random.fold_in(key, layer), shape) * gain / shape[0] ** 0.5
        network.append((weights, jnp.zeros(shape[1])))
    return network


def forward(network, features, masks):
    """The log-probability of each action, and the value for the mover."""
    hidden = features
    for weights, bias in network[:-1]:
        hidden = jax.nn.relu(hidden @ weights + bias)
    weights, bias = network[-1]
    outputs = hidden @ weights + bias
    return jax.nn.log_softmax(jnp.where(masks, outputs[:, :-1], -1e9)), outputs[:, -1]


def collect(network, states, key):
    def move(states, key):
        choices, deals = jax.random.split(key)
        features, masks = featurize(states.observation, ENV.rules), states.legal_action_mask
        log_policy, values = forward(network, features, masks)
        actions = jax.random.categorical(choices, log_policy)
        after = jax.vmap(auto_reset(ENV.step, ENV.init))(states, actions, jax.random.split(deals, GAMES))
        chosen = log_policy[jnp.arange(GAMES), actions]
        players = states.current_player
        return after, Transition(features, masks, players, actions, chosen, values, after.rewards, after.terminated)

    return jax.lax.scan(move, states, jax.random.split(key, ROLLOUT))


def lambda_returns(network, transitions, states):
    """Each move's return for the seat that made it. Seats don't simply alternate, so each has a sum of its own."""

    def go_back(ahead, transition):
        ahead = REWARD_SCALE * transition.rewards + DISCOUNT * jnp.where(transition.terminated[:, None], 0, ahead)
        mover = jnp.arange(GAMES), transition.player
        returns = ahead[mover]
        return ahead.at[mover].set(LAMBDA * returns + (1 - LAMBDA) * transition.value), returns

    _, values = forward(network, featurize(states.observation, ENV.rules), states.legal_action_mask)
    last = jnp.where(states.current_player[:, None] == jnp.arange(2), values[:, None], -values[:, None])
    return jax.lax.scan(go_back, last, transitions, reverse=True)[1]


def loss(network, transitions, returns):
    log_policy, values = forward(network, transitions.features, transitions.mask)
    advantages = jax.nn.standardize(returns - transitions.value)
    ratios = jnp.exp(log_policy[jnp.arange(len(returns)), transitions.action] - transitions.log_probability)
    gains = jnp.minimum(ratios * advantages, jnp.clip(ratios, 1 - CLIP, 1 + CLIP) * advantages)
    entropies = -(jnp.exp(log_policy) * log_policy).sum(axis=1)
    return jnp.mean(0.5 * (values - returns) ** 2 - gains - ENTROPY * entropies)


def train(key, updates):
    schedule = optax.linear_schedule(LEARNING_RATE, 0, updates * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule))

    def descend(learner, minibatch):
        network, moments = learner
        changes, moments = optimizer.update(jax.grad(loss)(network, *minibatch), moments)
        return (optax.apply_updates(network, changes), moments), None

    def update(carry, key):
        learner, states = carry
        playing, shuffling = jax.random.split(key)
        states, transitions = collect(learner[0], states, playing)
        batch = transitions, lambda_returns(learner[0], transitions, states)
        order = jax.random.permutation(shuffling, ROLLOUT * GAMES).reshape(MINIBATCHES, -1)
        minibatches = jax.tree.map(lambda array: jax.lax.collapse(array, 0, 2)[order], batch)
        learner, _ = jax.lax.scan(descend, learner, minibatches)
        return (learner, states), None

    weights, deals, playing = jax.random.split(key, 3)
    network = new_network(weights)
    start = (network, optimizer.init(network)), jax.vmap(ENV.init)(jax.random.split(deals, GAMES))
    ((network, _), _), _ = jax.lax.scan(update, start, jax.random.split(playing, updates))
    return network


class Trained(PolicyAgent):
    """It plays in NumPy, since JAX would compile again for each number of observations."""

    def __init__(self, networks, seed: int) -> None:
        super().__init__(ENV.rules)
        self.network = jax.tree.map(lambda array: np.array(array[seed]), networks)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        hidden = donburiko_agents.featurize(observations, self.rules)
        for weights, bias in self.network[:-1]:
            hidden = np.maximum(hidden @ weights + bias, 0)
        weights, bias = self.network[-1]
        return softmax(np.where(masks, (hidden @ weights + bias)[:, :-1], -np.inf), axis=1)


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000
    keys = jax.vmap(jax.random.key)(jnp.arange(SEEDS))
    networks = jax.jit(jax.vmap(lambda key: train(key, max(1, steps // (ROLLOUT * GAMES)))))(keys)
    agents = {f"seed{seed}": Trained(networks, seed) for seed in range(SEEDS)}
    print(tournament({"honest": "honest", **agents}, ENV.rules, games=6000, versus=True))
    print(grade(agents["seed0"]))
