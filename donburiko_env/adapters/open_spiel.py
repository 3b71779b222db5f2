"""Donburiko as an OpenSpiel game. Importing this module registers it with `pyspiel` as `donburiko`."""

import functools
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_env.actions import ACTION_TEXTS, NUM_ACTIONS
from donburiko_env.adapters.dealt_game import DealtGame
from donburiko_env.adapters.imagined import imagine
from donburiko_env.cards import HIDDEN, KINDS, LABELS, kinds_of
from donburiko_env.core.observation import OBSERVATION_SIZE, fields
from donburiko_env.core.rewards import reward_code
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS
from donburiko_env.history import Event
from donburiko_env.render.scene import PUBLIC, scene_of
from donburiko_env.render.text import table_text
from donburiko_env.render.words import observation_in_words
from donburiko_env.rules import MAX_PLAYERS, Rules, RulesLike, as_rules
from donburiko_env.utils import require
from donburiko_env.view import decode

pyspiel = require("pyspiel", "openspiel")

# OpenSpiel fixes each parameter's type by its default, so these values stand for "as in the preset".
_UNSET: dict[str, Any] = dict.fromkeys(Rules.__dataclass_fields__, -1) | {"deck": "", "finish_round": False}
_HIDE_COSTS = "hide_costs"  # a price for each seat, as in "0 3", since `hide_cost` can hold only one number

GAME_TYPE = pyspiel.GameType(
    short_name="donburiko",
    long_name="Donburiko",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=MAX_PLAYERS,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification={"rules": "standard", "reward": "win", _HIDE_COSTS: "", **_UNSET},
)


def load_game(rules: RulesLike = "standard", reward: str = "win") -> Any:
    """The same as `pyspiel.load_game("donburiko", {"rules": preset, "reward": reward, field: value, ...})`."""
    given = as_rules(rules).to_dict()
    if isinstance(given.get("hide_cost"), list):
        given[_HIDE_COSTS] = " ".join(map(str, given.pop("hide_cost")))
    return pyspiel.load_game("donburiko", given | {"deck": " ".join(given["deck"]), "reward": reward})


class DonburikoGame(pyspiel.Game):  # type: ignore[name-defined]
    """Chance deals one card at a time, by kind. Returns come at the end: for `margin`, the whole game's."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        params = params or {}
        changes = {name: params[name] for name, unset in _UNSET.items() if params.get(name, unset) != unset}
        if params.get(_HIDE_COSTS):
            changes["hide_cost"] = [int(cost) for cost in params[_HIDE_COSTS].split()]
        rules, reward = Rules.preset(params.get("rules", "standard"), **changes), params.get("reward", "win")
        most = float((1, rules.total_points)[reward_code(reward)])
        info = pyspiel.GameInfo(
            num_distinct_actions=NUM_ACTIONS,
            max_chance_outcomes=KINDS,
            num_players=rules.players,
            min_utility=-most,
            max_utility=most,
            utility_sum=0.0,
            max_game_length=rules.rounds * MAX_ROUND_ACTIONS,
        )
        super().__init__(GAME_TYPE, info, params)
        self.rules, self.reward = rules, reward

    def __reduce__(self) -> tuple[Any, ...]:
        return load_game, (self.rules, self.reward)

    def new_initial_state(self) -> "DonburikoState":
        return DonburikoState(self)

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> "Observer | None":
        if isinstance(iig_obs_type, dict):  # pyspiel leaves out the type, for the default observer
            iig_obs_type, params = None, iig_obs_type
        if params:
            raise ValueError("Donburiko's observers take no parameters")
        if iig_obs_type is None:
            return Observer(1)
        own = iig_obs_type.private_info == pyspiel.PrivateInfoType.SINGLE_PLAYER
        public = iig_obs_type.public_info and iig_obs_type.private_info == pyspiel.PrivateInfoType.NONE
        if not (own or public):
            return None  # which is how OpenSpiel is told that a game has no such observer
        rounds = self.rules.rounds if iig_obs_type.perfect_recall else 1
        return Observer(rounds, public) if iig_obs_type.public_info else PrivateObserver(rounds)

    def state_of(self, decks: Sequence[Sequence[str]], actions: Sequence[int]) -> "DonburikoState":
        """The state after these actions on these decks, such as a `Game`'s or a record's."""
        state, rounds = self.new_initial_state(), iter(decks)
        for action in (*actions, None):
            if state.is_chance_node():
                for kind in kinds_of(next(rounds, ()))[: state.game.cards_a_round]:
                    state.apply_action(kind)
            if action is not None:
                state.apply_action(action)
        return state

    def state_seen(self, events: Sequence[Event], seat: int, seed: int | None = 0) -> "DonburikoState":
        """A state that fits one seat's history, with the cards that it never saw placed at random."""
        return self.state_of(*imagine(self.rules, events, seat, random.Random(seed)))


class DonburikoState(pyspiel.State):  # type: ignore[name-defined]
    def __init__(self, game: DonburikoGame) -> None:
        super().__init__(game)
        self.game = DealtGame(game.rules, game.reward)

    def current_player(self) -> int:
        if self.game.is_over:
            return pyspiel.PlayerId.TERMINAL
        return pyspiel.PlayerId.CHANCE if self.game.is_dealing else self.game.mover

    def is_terminal(self) -> bool:
        return self.game.is_over

    def chance_outcomes(self) -> list[tuple[int, float]]:
        left: Counter[int] = self.game.undealt()
        return [(kind, copies / left.total()) for kind, copies in sorted(left.items())]

    def _legal_actions(self, player: int) -> list[int]:
        return self.game.legal_actions()

    def _apply_action(self, action: int) -> None:
        (self.game.deal_card if self.game.is_dealing else self.game.step)(action)

    def _action_to_string(self, player: int, action: int) -> str:
        return f"deal {LABELS[action]}" if player == pyspiel.PlayerId.CHANCE else ACTION_TEXTS[action]

    def returns(self) -> list[float]:
        return [earned if self.game.is_over else 0.0 for earned in self.game.earned]

    def resample_from_infostate(self, player: int, sampler: Any) -> "DonburikoState":
        """A state that `player` can't tell from this one. `sampler()` gives numbers from 0 to 1."""
        draw = random.Random(sampler())
        state = self.get_game().state_seen(self.game.history(player), player, draw.getrandbits(63))
        for _ in self.game.dealt:  # nobody sees a deal until it is complete
            state.apply_action(draw.choice(list(state.game.undealt().elements())))
        return state

    def __str__(self) -> str:
        return str(self.game)


class Observer:
    """A player's observation of each of the last `rounds` rounds, in order: of all, for an information state.

    A `public` one is player 0's for everyone, without the hand and the cards that lie face down.
    """

    def __init__(self, rounds: int, public: bool = False) -> None:
        self.tensor = np.zeros(rounds * OBSERVATION_SIZE, np.float32)
        self.dict = {"observations": self.tensor}
        self._rounds, self._public = rounds, public

    def set_from(self, state: DonburikoState, player: int) -> None:
        seen = np.frombuffer(b"".join(self._tables(state, player)), np.int8)
        self.tensor[: len(seen)], self.tensor[len(seen) :] = seen, 0

    def string_from(self, state: DonburikoState, player: int) -> str:
        if not self._public:
            return "\n\n".join(map(_words, self._tables(state, player))) or f"You are player {player}."
        tables = [np.frombuffer(table, np.int8) for table in self._tables(state, player)]
        return "\n\n".join(_public_words(state.game.rules, table) for table in tables) or "Nothing is dealt yet."

    def _tables(self, state: DonburikoState, player: int) -> list[bytes]:
        tables = state.game.tables(0 if self._public else player, self._rounds)
        return list(map(_covered, tables)) if self._public else tables


class PrivateObserver(Observer):
    """What a player's observation adds to the public one: the hand, and its own cards that lie face down."""

    def string_from(self, state: DonburikoState, player: int) -> str:
        return "\n".join(map(_private_words, self._tables(state, player)))

    def _tables(self, state: DonburikoState, player: int) -> list[bytes]:
        return list(map(_secrets, state.game.tables(player, self._rounds)))


def _secrets(table: bytes) -> bytes:
    secrets = np.zeros(OBSERVATION_SIZE, np.int8)
    seen, covered = (fields(np.frombuffer(one, np.int8)) for one in (table, _covered(table)))
    fields(secrets)["hand"][:] = seen["hand"]
    fields(secrets)["cards"][:] = np.where(seen["cards"] == covered["cards"], HIDDEN, seen["cards"])
    return secrets.tobytes()


def _private_words(secrets: bytes) -> str:
    named = fields(np.frombuffer(secrets, np.int8))
    hand, down = np.repeat(range(KINDS), named["hand"]), named["cards"][named["cards"] != HIDDEN]
    return f"Hand: {' '.join(LABELS[kind] for kind in hand)}; face down: {' '.join(LABELS[kind] for kind in down)}"


def _covered(table: bytes) -> bytes:
    observation = np.frombuffer(bytearray(table), np.int8)
    named = fields(observation)
    for place, row in enumerate(decode(observation).rows):
        named["cards"][place, : len(row.cards)][[card.face_down and row.taker is None for card in row.cards]] = HIDDEN
    named["hand"][:] = 0
    return observation.tobytes()


def _public_words(rules: Rules, observation: np.ndarray) -> str:
    turns = "; ".join(f"{turn.player}: {turn.move} {turn.row}" for turn in decode(observation).turns)
    return f"{table_text(scene_of(rules, lambda _: observation, PUBLIC))}\nTurns: {turns}"


@functools.lru_cache(maxsize=1 << 16)
def _words(observation: bytes) -> str:
    return observation_in_words(np.frombuffer(observation, np.int8))


pyspiel.register_game(GAME_TYPE, DonburikoGame)
