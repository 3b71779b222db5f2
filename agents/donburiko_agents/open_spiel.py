"""Our agents as OpenSpiel policies, and OpenSpiel's policies and bots as our agents."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.base.policy import PolicyAgent, checked, draw, trusting
from donburiko_agents.entrants import AgentLike, enter
from donburiko_env import NUM_ACTIONS, Game
from donburiko_env.adapters.open_spiel import DonburikoGame, load_game, pyspiel
from donburiko_env.agent import Agent, AnyAgent, Observation, has_policy
from donburiko_env.core.random_keys import as_seed
from donburiko_env.history import Event
from donburiko_env.utils import require

__all__ = ["from_open_spiel", "load_game", "to_open_spiel"]

_policies = require("open_spiel.python.policy", "openspiel")
_rl_agents = require("open_spiel.python.rl_agent", "openspiel")
_rl_environment = require("open_spiel.python.rl_environment", "openspiel")


def to_open_spiel(agent: AgentLike, game: DonburikoGame, seed: int | None = 0) -> Any:
    """An `open_spiel.python.policy.Policy` for every seat, from anything that `load` takes and that has a policy."""
    entrant = enter(agent, _checked(game).rules, seed)
    if not has_policy(entrant.agent):
        raise ValueError(
            f"an OpenSpiel policy needs probabilities, and {entrant.name} has no policy(observations, masks)"
        )
    return _Exported(game, entrant.agent)


def from_open_spiel(policy: Any, game: DonburikoGame, seed: int | None = 0) -> AnyAgent:
    """An agent from a policy with `action_probabilities(state)`, an `rl_agent`, or a bot with `step(state)`.

    Many of these are made for one seat, so `policy` may also be a list with one for each seat, or a function that
    makes one for a seat. It is shown a state that fits what its seat knows, never the true one. Under one-round rules
    a policy becomes an agent with a `policy`; otherwise the agent has memory, since an information state spans the
    whole game. An `rl_agent` is given observations or information states, whichever has the size of its input.
    """
    seats = range(_checked(game).rules.players)
    if isinstance(policy, list | tuple):
        players = list(policy)
    elif callable(policy) and not _is_player(policy):
        players = list(map(policy, seats))
    else:
        players = [policy] * len(seats)
    if len(players) != len(seats):
        raise ValueError(f"give one for each of the {len(seats)} seats, not {len(players)}")
    players = [_RLPolicy(one, game) if isinstance(one, _rl_agents.AbstractAgent) else one for one in players]
    for player in players:
        if not _is_player(player):
            raise ValueError(f"{player!r} is neither an OpenSpiel policy nor a bot")
        if isinstance(player, pyspiel.ISMCTSBot):
            raise ValueError(
                "OpenSpiel's C++ ISMCTSBot crashes on a Python game: use open_spiel.python.algorithms.ismcts"
            )
    if game.rules.rounds == 1 and all(hasattr(player, "action_probabilities") for player in players):
        return _Imported(players, game, seed)
    return _Remembering(players, game, seed)


def _is_player(given: Any) -> bool:
    return hasattr(given, "action_probabilities") or hasattr(given, "step")


class _RLPolicy:
    """An `rl_agent` answers only under its own player's number, so it is shown any seat's state under that."""

    def __init__(self, agent: Any, game: DonburikoGame) -> None:
        self._agent = agent
        size = _input_size(agent)
        observed, recalled = game.observation_tensor_size(), game.information_state_tensor_size()
        if size not in (None, observed, recalled):
            raise ValueError(
                f"{type(agent).__name__} takes {size} inputs, but this game's observation has {observed}, "
                f"and its information state {recalled}: did it learn under other rules?"
            )
        self._observes = size == observed

    def action_probabilities(self, state: Any) -> dict[int, float]:
        legal = state.legal_actions()
        seats = state.num_players()
        own = getattr(self._agent, "player_id", getattr(self._agent, "_player_id", state.current_player()))
        tensor = state.observation_tensor() if self._observes else state.information_state_tensor()
        seen = {"info_state": [tensor] * seats, "legal_actions": [legal] * seats}
        step = _rl_environment.TimeStep(seen | {"current_player": own}, None, None, _rl_environment.StepType.MID)
        probs = self._agent.step(step, is_evaluation=True).probs
        return {action: float(probs[action]) for action in legal}


def _input_size(agent: Any) -> int | None:
    """Each of OpenSpiel's agents declares it in its own way. NFSP leaves that to the DQN inside it."""
    agent = getattr(agent, "_rl_agent", agent)
    declared = getattr(agent, "_kwargs", {})
    for name in ("state_representation_size", "info_state_size", "input_shape"):
        size = declared.get(name, getattr(agent, name, getattr(agent, f"_{name}", None)))
        if size is not None:
            return int(np.prod(size))
    if (table := getattr(agent, "_q_values", None)) and not getattr(agent, "_centralized", False):
        return len(next(iter(table)).split(","))  # a Q-learner's keys are tensors, as text
    return None


def _checked(game: Any) -> DonburikoGame:
    if not isinstance(game, DonburikoGame):
        raise ValueError(f"game must be Donburiko's, as load_game(rules) gives, not {game!r}")
    return game


class _Exported(_policies.Policy):  # type: ignore[name-defined]
    def __init__(self, game: DonburikoGame, agent: Agent) -> None:
        super().__init__(game, list(range(game.rules.players)))
        self.agent = agent

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        legal = state.legal_actions()
        masks = np.zeros((1, NUM_ACTIONS), np.int8)
        masks[0, legal] = 1
        observations = np.frombuffer(bytearray(state.game.tables(state.current_player(), 1)[0]), np.int8)[None]
        ask = trusting(self.agent, state.game.rules)
        weights = checked(ask(observations, masks.copy()), masks)[0, legal]
        return dict(zip(legal, (weights / weights.sum()).tolist(), strict=True))


def _weights(policy: Any, state: Any) -> np.ndarray:
    weights = np.zeros(NUM_ACTIONS)
    for action, probability in policy.action_probabilities(state).items():
        weights[action] = probability
    # Deep CFR's network spreads its softmax over illegal actions too, and then lists only the legal ones.
    return weights / weights.sum() if 0 < weights.sum() < 1 else weights


class _Imported(PolicyAgent):
    def __init__(self, players: list[Any], game: DonburikoGame, seed: int | None) -> None:
        super().__init__(game.rules, seed)
        self._players = players
        self._game = game

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        distinct, places = np.unique(observations, axis=0, return_inverse=True)
        worlds = (Game.sample(self.rules, observation) for observation in distinct)
        rows = [
            _weights(self._players[world.current_player], self._game.state_of(world.decks, world.actions))
            for world in worlds
        ]
        return np.reshape(rows, (-1, NUM_ACTIONS))[places.ravel()]


class _Remembering:
    def __init__(self, players: list[Any], game: DonburikoGame, seed: int | None) -> None:
        self._players = players
        self._game = game
        self.reseed(seed)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(as_seed(seed))

    def new_memory(self, seat: int) -> tuple[int, list[Event]]:
        return seat, []

    def finish(self, memory: tuple[int, list[Event]], events: Sequence[Event]) -> None:
        memory[1].clear()  # an OpenSpiel state holds one game

    def decide(self, memory: tuple[int, list[Event]], events: Sequence[Event], observation: Observation) -> int:
        seat, history = memory
        history += events
        state = self._game.state_seen(history, seat, int(self._random.integers(2**63)))
        player = self._players[seat]
        if not hasattr(player, "action_probabilities"):
            # A C++ bot that was made for another seat finds no legal move, and would crash drawing one.
            if type(player) is pyspiel.Bot and player.provides_policy() and not player.get_policy(state):
                raise ValueError(f"the bot is not one for seat {seat}: give a list of bots, or a function of the seat")
            return player.step(state)
        legal = np.array([state.legal_actions_mask()], np.int8)
        return int(draw(checked(_weights(player, state)[None], legal), self._random.random(1))[0])
