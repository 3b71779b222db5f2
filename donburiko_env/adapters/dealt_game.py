"""A game whose cards are dealt one at a time by the caller, for frameworks with explicit chance."""

from collections import Counter
from typing import Any

import numpy as np

from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.cards import LABELS, MAX_CARDS, NONE, kinds_of
from donburiko_env.core import engine
from donburiko_env.core.legal import is_legal, masks_of
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE, observe
from donburiko_env.core.refusal import refusal
from donburiko_env.core.rewards import reward_code, step_and_pay
from donburiko_env.core.state import DEALING, OVER, STATE, new_states, unpickled_states
from donburiko_env.history import Event, Witness
from donburiko_env.jit import Array, as_record, entry_point
from donburiko_env.rules import Rules


@entry_point
def _deal(raw: Array, deck: Array) -> None:
    state = as_record(raw, STATE)
    if state["round"] == 0:
        engine.begin(state, np.uint64(0))
    engine.deal_from(state, deck)


@entry_point
def _step(raw: Array, action: int, reward: int, rewards: Array) -> None:
    step_and_pay(as_record(raw, STATE), action, reward, rewards)


@entry_point
def _observe(raw: Array, seat: int, row: Array) -> None:
    observe(as_record(raw, STATE), seat, row)
    if as_record(row, OBSERVATION)["phase"] == DEALING:
        as_record(row, OBSERVATION)["phase"] = OVER


class DealtGame:
    """Every attribute is replaced and never changed, so a copy costs next to nothing."""

    def __init__(self, rules: Rules, reward: str) -> None:
        self.rules, self._reward = rules, reward_code(reward)
        self.cards_a_round = rules.rows + rules.players * rules.hand_size
        self.is_dealing, self.is_over, self.mover = True, False, 0
        self.earned = (0.0,) * rules.players
        self.dealt: tuple[int, ...] = ()  # of the coming round
        self._rounds: tuple[bytes, ...] = ()  # each round's last state, or for this round its present one
        self._openings: tuple[bytes, ...] = ()
        self._actions: tuple[int, ...] = ()

    def __deepcopy__(self, _memo: dict[int, Any]) -> "DealtGame":
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._rounds = tuple(unpickled_states(one).tobytes() for one in self._rounds)
        self._openings = tuple(unpickled_states(one).tobytes() for one in self._openings)

    def undealt(self) -> Counter[int]:
        return Counter(kinds_of(self.rules.deck)) - Counter(self.dealt)

    def deal_card(self, kind: int) -> None:
        if not self.is_dealing or not self.undealt()[kind]:
            raise ValueError(f"no card of kind {kind} can be dealt now")
        self.dealt += (kind,)
        if len(self.dealt) == self.cards_a_round:
            raw = self._raw(self._rounds[-1] if self._rounds else new_states(self.rules).tobytes())
            deck = [*self.dealt, *self.undealt().elements()]
            _deal(raw, np.array(deck + [NONE] * (MAX_CARDS - len(deck)), np.int8))
            self.dealt, self._openings = (), (*self._openings, raw.tobytes())
            self._settle(self._rounds, raw)

    def legal_actions(self) -> list[int]:
        [mask] = masks_of(np.frombuffer(self._rounds[-1], STATE)["legal"])
        return mask.nonzero()[0].tolist()

    def step(self, action: int) -> None:
        state = np.frombuffer(self._rounds[-1], STATE)[0]
        if not is_legal(int(state["legal"]), action):
            raise refusal(state, action)
        raw = self._raw(self._rounds[-1])
        rewards = np.empty(self.rules.players)
        _step(raw, action, self._reward, rewards)
        self.earned, self._actions = tuple((rewards + self.earned).tolist()), (*self._actions, action)
        self._settle(self._rounds[:-1], raw)

    def _settle(self, earlier: tuple[bytes, ...], raw: np.ndarray) -> None:
        state = np.frombuffer(raw, STATE)[0]
        self._rounds = (*earlier, raw.tobytes())
        self.is_dealing, self.is_over = bool(state["phase"] == DEALING), bool(engine.is_over(state))
        self.mover = int(state["mover"])

    @staticmethod
    def _raw(state: bytes) -> np.ndarray:
        return np.frombuffer(bytearray(state), np.uint8)

    def tables(self, seat: int, rounds: int) -> list[bytes]:
        """`seat`'s observation of each of the last `rounds` rounds. One that has ended shows its last table."""
        if not 0 <= seat < self.rules.players:
            raise ValueError(f"player must be from 0 to {self.rules.players - 1}, not {seat}")
        row, tables = np.empty(OBSERVATION_SIZE, np.int8), []
        for state in self._rounds[-rounds:]:
            _observe(self._raw(state), seat, row)
            tables.append(row.tobytes())
        return tables

    def history(self, seat: int) -> list[Event]:
        if not self._rounds:
            return []
        openings = np.frombuffer(b"".join(self._openings), STATE)
        events = Witness(openings[:1], openings["deck"].copy(), seat).events(self._actions)
        return events[:-1] if self.is_dealing else events  # a witness deals the next round for itself

    def __str__(self) -> str:
        decks = [np.frombuffer(state, STATE)[0]["deck"][: self.cards_a_round].tolist() for state in self._openings]
        lines = [f"dealt: {' '.join(LABELS[kind] for kind in deck)}" for deck in (*decks, self.dealt) if deck]
        return "\n".join([*lines, f"actions: {', '.join(ACTION_TEXTS[action] for action in self._actions)}"])
