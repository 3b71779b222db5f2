"""The record that holds one whole game, rules included, so that a variant compiles nothing."""

import functools

import numpy as np

from donburiko_env.cards import KINDS, MAX_CARDS, NONE, kinds_of
from donburiko_env.jit import Record, kernel, record_type
from donburiko_env.rules import MAX_PLAYERS, MAX_ROW_LIMIT, MAX_ROWS, RESEARCH_FIELDS, Rules

# Phases. DEALING lasts from the end of a round to the next deal, and no seat ever observes it.
TURN, CHOOSING_FIVES, OVER, FORFEITED, DEALING = range(5)

# A turn is logged as `move * MAX_ROWS + row`.
UP, DOWN, TOOK = range(3)
MAX_TURNS = 16  # no rules allow more than 12 plays, and 4 takes

_NUMBERS = ("players", "rows", "hand_size", "start_points", "total_points", "goal", "row_limit", "rounds")
RULES = record_type(
    **dict.fromkeys((*_NUMBERS, "finish_round", "deck_size"), "i1"),
    deck=("i1", MAX_CARDS),
    **dict.fromkeys(RESEARCH_FIELDS, "i1"),  # last, in what was padding, so that pickled states keep their layout
    # Two bits a seat: its price XOR `hide_cost`, which is seat 0's. The zeros of older pickles mean one price for all.
    hide_cost_bits="u1",
)

STATE = record_type(
    key="u8",  # the decks of all rounds follow from it
    legal="i4",  # the mover's legal actions, packed as `legal.py` describes
    round="i1",  # from 1
    phase="i1",
    mover="i1",
    last_round="i1",  # the end is due, and `finish_round` plays this round out
    bank="i1",
    turn_count="i1",
    open_rows="i1",  # bit 2 * row: it has room for a card
    takeable_rows="i1",  # bit row: it has two cards or more
    points=("i1", MAX_PLAYERS),
    opening_points=("i1", MAX_PLAYERS),
    took=("i1", MAX_PLAYERS),  # the row that each player took, or NONE
    held=("i2", MAX_PLAYERS),  # bit kind: the hand has one
    hands=("i1", (MAX_PLAYERS, KINDS)),  # copies of each kind
    sizes=("i1", MAX_ROWS),
    stakes=("i1", MAX_ROWS),  # points lying on each row
    fives=("i1", MAX_ROWS),  # the taker's choice for wild acorns, or NONE
    turns=("i1", MAX_TURNS),
    cards=("i1", (MAX_ROWS, MAX_ROW_LIMIT)),
    seen=("i1", (MAX_PLAYERS, MAX_ROWS, MAX_ROW_LIMIT)),  # `cards` as each seat sees them
    deck=("i1", MAX_CARDS),  # this round's, in dealing order
    rules=RULES,
)


@kernel
def hide_cost_of(rules: Record, seat: int) -> int:
    return int(rules["hide_cost"]) ^ (int(rules["hide_cost_bits"]) >> 2 * int(seat) & 3)


def new_states(rules: Rules, count: int = 1) -> np.ndarray:
    """States that hold `rules` and await `engine.begin`."""
    return np.frombuffer(bytearray(_blank(rules)) * count, STATE)


def rules_record(rules: Rules) -> Record:
    """The rules as kernels read them."""
    return new_states(rules)[0]["rules"]


def copy_states(states: np.ndarray) -> np.ndarray:
    """`states.copy()`, but as bytes: NumPy copies records field by field, some 20 times slower."""
    return np.frombuffer(bytearray(states.tobytes()), STATE)


def unpickled_states(states: np.ndarray | bytes) -> np.ndarray:
    """A copy of states from a pickle. The first release left zeros where the research fields now lie."""
    copied = np.frombuffer(bytearray(states if isinstance(states, bytes) else states.tobytes()), STATE)
    if not copied["rules"]["target"].any():
        for name, default in RESEARCH_FIELDS.items():
            copied["rules"][name] = default
    return copied


@functools.lru_cache(maxsize=256)
def _blank(rules: Rules) -> bytes:
    state = np.zeros(1, STATE)
    for name in (*_NUMBERS, "finish_round", "show_reward", "target"):
        state["rules"][name] = getattr(rules, name)
    costs = rules.hide_costs
    state["rules"]["hide_cost"] = costs[0]
    state["rules"]["hide_cost_bits"] = sum((cost ^ costs[0]) << 2 * seat for seat, cost in enumerate(costs))
    state["rules"]["deck_size"] = len(rules.deck)
    state["rules"]["deck"] = kinds_of(rules.deck) + [NONE] * (MAX_CARDS - len(rules.deck))
    return state.tobytes()
