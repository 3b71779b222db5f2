"""Self-play that draws what both players see, and follows every hand that fits it.

In single games the noise of hidden cards swamps the small edges that decide how often to bluff. Here it cancels.

A *node* is one state. It has a weight for each seat: how many games would come to it if that seat explored and the
other kept to the policy. A *line* is all the nodes whose moves look alike to an onlooker. A move that less than one
game would make is followed only by chance, with its weights raised to match, so the estimates stay fair.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from donburiko_agents.base.repeats import distinct
from donburiko_agents.solver.deals import deals, openings
from donburiko_env import Rules
from donburiko_env.actions import FACE_DOWN, NUM_ACTIONS, as_seen
from donburiko_env.cards import NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import count_actions, face_up_only, masks_of, nth_action
from donburiko_env.core.observation import OBSERVATION_SIZE, observe
from donburiko_env.core.rewards import reward_code, step_and_pay
from donburiko_env.core.state import STATE, new_states
from donburiko_env.jit import Array, Record, copy_into, entry_point, kernel, record_type

_TREMBLE = 0.01  # the other seat's share of random moves, so that there is an answer to a move that it has given up
_LIGHT = 0.15  # of a game: a node with less is kept only by chance, even in a line that is followed
_TINY = 1e-300  # with no exploration, an information state may have no weight

# `drawn` is the probability that the move was followed, and `reward` seat 0's, up to the next choice.
_BRANCH = record_type(parent="i4", action="i4", child="i8", drawn="f8", reward="f8")

_openings = functools.lru_cache(4)(openings)
_deals = functools.lru_cache(256)(deals)


class InfoStates(NamedTuple):
    """Different observations, and what came of them for the mover."""

    seen: np.ndarray
    masks: np.ndarray
    weights: np.ndarray  # about how many games came to each
    action_values: np.ndarray  # (n, actions): unbiased estimates, under the policy from then on
    log_probs: np.ndarray


class _Level(NamedTuple):
    infostates: InfoStates
    which: np.ndarray  # each node's information state
    signs: np.ndarray  # 1 where seat 0 moves, and otherwise -1
    weights: np.ndarray  # the mover's
    branches: np.ndarray


class _Nodes(NamedTuple):
    """The nodes of one depth."""

    states: Array
    weights: Array  # (n, seats)
    lines: Array


class _Behaviour(NamedTuple):
    """How the movers of those nodes play."""

    which: Array  # each node's information state
    probs: Array  # by information state
    exploration: float
    honest: bool


class _Draws(NamedTuple):
    """Which of their moves are followed. The first two are (lines, actions as an onlooker sees them)."""

    probs: Array
    next_lines: Array  # NONE where a move is not followed
    uniforms: Array  # for each node


class Branches:
    """About `games` games, of one round for two. Call `grow` for each of `plies()`, and then `infostates`.

    Rewards are divided by `unit`. With `sorted_rows`, for a policy that favours no row, one order stands for all.
    """

    def __init__(
        self,
        rules: Rules,
        games: int,
        seed: int,
        reward: str,
        unit: float,
        exploration: float,
        honest: bool = False,
        sorted_rows: bool = False,
    ) -> None:
        self._reward = reward_code(reward)
        self._unit = unit
        self._exploration = exploration
        self._honest = honest
        self._random = np.random.default_rng(seed)
        self._grown = list[_Level]()
        starts = _openings(rules, sorted_rows)
        probs = np.array([opening.prob for opening in starts])
        drawn = np.minimum(probs * max(games / len(_deals(rules, starts[0])[0]), 1), 1)
        chosen = np.flatnonzero(self._choose(drawn[None]))
        dealt = [_deals(rules, starts[index]) for index in chosen]
        states = new_states(rules, sum(len(decks) for decks, _ in dealt))
        _deal(np.concatenate([decks for decks, _ in dealt]), states)
        lines = np.arange(len(dealt)).repeat([len(decks) for decks, _ in dealt])
        shares = np.concatenate([ways / ways.sum() for _, ways in dealt])
        self._nodes = _Nodes(states, (games * shares * (probs / drawn)[chosen][lines]).repeat(2).reshape(-1, 2), lines)

    def _choose(self, probs: np.ndarray) -> np.ndarray:
        """Each with its probability. One draw serves a whole row, so that the number chosen varies least."""
        return np.diff(np.floor(probs.cumsum(axis=1) + self._random.random((len(probs), 1))), prepend=0) > 0

    def plies(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The different observations at each depth, and their masks."""
        while len(states := self._nodes.states):
            seen = np.empty((len(states), OBSERVATION_SIZE), np.int8)
            _observe(states, seen)
            first, self._which = distinct(seen)
            masks = masks_of(states["legal"][first])
            masks[:, FACE_DOWN] *= not self._honest
            self._asked = seen[first], masks.view(np.bool_)
            yield self._asked

    def grow(self, log_probs: np.ndarray, estimates: np.ndarray) -> int:
        """Move on by the policy. `estimates` of action values stand in where a move is not followed; any will do.

        Returns the number of moves that were followed.
        """
        states, weights, lines = self._nodes
        which = self._which
        behaviour = _Behaviour(which, np.exp(log_probs), self._exploration, self._honest)
        drawn = np.zeros((lines.max() + 1, NUM_ACTIONS))
        _weigh_moves(self._nodes, behaviour, drawn)
        chosen = self._choose(drawn)
        next_lines = np.where(chosen, chosen.cumsum().reshape(chosen.shape) - 1, NONE)
        draws = _Draws(drawn, next_lines, self._random.random(len(states)))
        most = self._asked[1].sum(axis=1)[which].sum()
        room = np.empty(most * STATE.itemsize, np.uint8).view(STATE)
        children = _Nodes(room, np.empty((most, 2)), np.empty(most, np.int64))
        branches = np.empty(most, _BRANCH)
        nodes, count = _grow(self._nodes, behaviour, draws, self._reward, np.zeros(2), children, branches)
        branches["reward"][:count] /= self._unit
        movers = states["mover"]
        own = np.maximum(weights[np.arange(len(states)), movers], _TINY)
        infostates = InfoStates(*self._asked, np.bincount(which, own), estimates, log_probs)
        self._grown.append(_Level(infostates, which, 1.0 - 2 * movers, own, branches[:count]))
        self._nodes = _Nodes(*(part[:nodes] for part in children))
        return count

    def infostates(self) -> InfoStates:
        found = []
        values = np.zeros(0)  # seat 0's, at the nodes one ply deeper
        for level in reversed(self._grown):
            estimated = level.infostates
            probs = np.exp(estimated.log_probs)
            action_values = estimated.action_values.copy()
            later = values
            values = np.einsum("ij,ij->i", probs, action_values)[level.which] * level.signs
            _back_up(level, probs, later, values, action_values)
            found.append(estimated._replace(action_values=action_values))
        return InfoStates(*map(np.concatenate, zip(*found, strict=True)))


@kernel
def _open_moves(state: Record, honest: bool) -> int:
    return face_up_only(state["legal"]) if honest else state["legal"]


@entry_point
def _observe(states: Array, seen: Array) -> None:
    for node in range(len(states)):
        observe(states[node], states[node]["mover"], seen[node])


@entry_point
def _deal(decks: Array, states: Array) -> None:
    for node in range(len(states)):
        engine.begin(states[node], np.uint64(0))
        engine.deal_from(states[node], decks[node])


@kernel
def _weights_after(weights: Array, mover: int, prob: float, moves: int, exploration: float) -> tuple[float, float]:
    """The mover's, and the other seat's."""
    toward_random = 1 / moves - prob
    return weights[mover] * (prob + exploration * toward_random), weights[1 - mover] * (prob + _TREMBLE * toward_random)


@entry_point
def _weigh_moves(nodes: _Nodes, behaviour: _Behaviour, drawn: Array) -> None:
    """The probability of following each move of each line, which its heaviest node sets."""
    states, weights, lines = nodes
    which, probs, exploration, honest = behaviour
    for node in range(len(states)):
        legal = _open_moves(states[node], honest)
        mover = states[node]["mover"]
        line = drawn[lines[node]]
        moves = count_actions(legal)
        for move in range(moves):
            action = nth_action(legal, move)
            own, other = _weights_after(weights[node], mover, probs[which[node], action], moves, exploration)
            line[as_seen(action)] = min(max(line[as_seen(action)], own, other), 1.0)


@entry_point
def _grow(
    parents: _Nodes, behaviour: _Behaviour, draws: _Draws, reward: int, rewards: Array, made: _Nodes, branches: Array
) -> tuple[int, int]:
    states, weights, lines = parents
    which, probs, exploration, honest = behaviour
    children, child_weights, child_lines = made
    nodes = count = 0
    for parent in range(len(states)):
        legal = _open_moves(states[parent], honest)
        mover = states[parent]["mover"]
        cumulative = draws.uniforms[parent]
        moves = count_actions(legal)
        for move in range(moves):
            action = nth_action(legal, move)
            line = draws.next_lines[lines[parent], as_seen(action)]
            if line == NONE:
                continue
            own, other = _weights_after(weights[parent], mover, probs[which[parent], action], moves, exploration)
            drawn = draws.probs[lines[parent], as_seen(action)]
            # Systematic sampling: a branch is kept each time the sum of the probabilities passes 1.
            kept = min(max(own, other) / (drawn * _LIGHT), 1.0)
            cumulative += kept
            if cumulative < 1:
                continue
            cumulative = cumulative - 1
            drawn = drawn * kept
            copy_into(children[nodes : nodes + 1], states[parent : parent + 1])
            branch = branches[count]
            branch["parent"] = parent
            branch["action"] = action
            branch["drawn"] = drawn
            branch["child"] = NONE
            branch["reward"] = _play_to_a_choice(children[nodes], action, honest, reward, rewards)
            count += 1
            if not engine.is_over(children[nodes]):
                child_weights[nodes, mover] = own / drawn
                child_weights[nodes, 1 - mover] = other / drawn
                branch["child"] = nodes
                child_lines[nodes] = line
                nodes += 1
    return nodes, count


@kernel
def _play_to_a_choice(state: Record, action: int, honest: bool, reward: int, rewards: Array) -> float:
    """Make the action, and any forced ones after it. Returns what they pay seat 0."""
    paid = 0.0
    while True:
        step_and_pay(state, action, reward, rewards)
        paid += rewards[0]
        if count_actions(_open_moves(state, honest)) != 1:
            return paid
        action = nth_action(_open_moves(state, honest), 0)


@entry_point
def _back_up(level: _Level, probs: Array, later: Array, values: Array, action_values: Array) -> None:
    """Correct the nodes' `values` and the states' `action_values`, which start from the estimates."""
    estimated, which, signs, weights, branches = level
    for index in range(len(branches)):
        branch = branches[index]
        node = branch["parent"]
        action = branch["action"]
        outcome = branch["reward"] + (0.0 if branch["child"] == NONE else later[branch["child"]])
        correction = (signs[node] * outcome - estimated.action_values[which[node], action]) / branch["drawn"]
        values[node] += signs[node] * probs[which[node], action] * correction
        action_values[which[node], action] += weights[node] / estimated.weights[which[node]] * correction
