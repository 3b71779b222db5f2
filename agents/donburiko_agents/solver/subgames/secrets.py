"""The cards that a public state leaves unknown, packed small, and how they go into a state or an observation."""

import numpy as np

from donburiko_env.cards import HIDDEN, KINDS, NONE
from donburiko_env.core.legal import pack, unpack
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE
from donburiko_env.core.state import DOWN, MAX_TURNS, TOOK
from donburiko_env.jit import Array, Record, as_record, copy_into, count_bits, entry_point, kernel, record_type
from donburiko_env.rules import MAX_PLAYERS, MAX_ROWS

# One world. `hidden` has four bits for each turn, which hold the kind that it played face down, shown since or not.
# A hand has a bit for each kind that it holds, and above those a bit for each that it holds twice.
SECRETS = record_type(chance="f8", hidden="i8", hands=("i4", MAX_PLAYERS))
# A seat's hand and the face-down cards that it knows, packed in the same way, and the number of its public state.
PRIVATE_STATE = record_type(hidden="i8", hand="i4", public="i4")


@kernel
def held_in(hand: int) -> int:
    return int(hand) & (1 << KINDS) - 1


@kernel
def pairs_in(hand: int) -> int:
    return count_bits(int(hand) >> KINDS)


@kernel
def copies_in(hand: int, kind: int) -> int:
    return (int(hand) >> kind & 1) + (int(hand) >> KINDS + kind & 1)


@kernel
def with_card(hand: int, kind: int) -> int:
    return int(hand) | 1 << kind + KINDS * copies_in(hand, kind)


@kernel
def without_card(hand: int, kind: int) -> int:
    return int(hand) ^ 1 << kind + KINDS * (copies_in(hand, kind) - 1)


@kernel
def hidden_in(hidden: int, turn: int) -> int:
    return int(hidden) >> 4 * turn & 15


@kernel
def legal_with(legal: int, hand: int) -> int:
    """The mover's legal actions, had it held this hand of the same size."""
    _, places, calls = unpack(legal)
    return pack(held_in(hand), places, calls)


@kernel
def place_hand(state: Record, player: int, hand: int) -> None:
    state["held"][player] = held_in(hand)
    for kind in range(KINDS):
        state["hands"][player, kind] = copies_in(hand, kind)


@kernel
def place_hidden(turns: Array, hidden: int, cards: Array) -> None:
    """Write the face-down cards into a table, wherever it shows them."""
    played = 0  # four bits for each row
    for turn in range(MAX_TURNS):
        if turns[turn] == NONE:
            break
        move, row = divmod(int(turns[turn]), MAX_ROWS)
        if move != TOOK:
            played += 1 << 4 * row
        slot = played >> 4 * row & 15
        if move == DOWN and cards[row, slot] != HIDDEN:
            cards[row, slot] = hidden_in(hidden, turn)


@kernel
def place_world(state: Record, secrets: Record) -> None:
    """Turn any world of a public state into this one. `state["deck"]` no longer tells how it was dealt."""
    place_hidden(state["turns"], secrets["hidden"], state["cards"])
    for player in range(state["rules"]["players"]):
        place_hand(state, player, secrets["hands"][player])
        place_hidden(state["turns"], secrets["hidden"], state["seen"][player])
    state["legal"] = legal_with(state["legal"], secrets["hands"][state["mover"]])


@kernel
def place_private_state(row: Array, hand: int, hidden: int) -> None:
    """Turn a seat's observation of any world of a public state into the one that it has with these cards."""
    observation = as_record(row, OBSERVATION)
    place_hidden(observation["turns"], hidden, observation["cards"])
    for kind in range(KINDS):
        observation["hand"][kind] = copies_in(hand, kind)


def observations_of(private_states: np.ndarray, views: np.ndarray) -> np.ndarray:
    """`views` has the seat's observation of any one world of each public state."""
    observations = np.empty((len(private_states), OBSERVATION_SIZE), np.int8)
    _observe(private_states, views, observations)
    return observations


@entry_point
def _observe(private_states: Array, views: Array, observations: Array) -> None:
    for index, private in enumerate(private_states):
        copy_into(observations[index], views[private["public"]])
        place_private_state(observations[index], private["hand"], private["hidden"])
