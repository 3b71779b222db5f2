"""Features of each move from a short search: over a few worlds for a policy, and in the true one for a critic.

The search is against the next rival alone. Stored weights depend on every number here, as on those of `row_layout`.
"""

import itertools
import math

import numpy as np

from donburiko_agents.counting.card_counting import BEST_PAYOUT, READING, read
from donburiko_agents.networks import minimax
from donburiko_agents.networks.minimax import POSITION, WON
from donburiko_agents.networks.row_features import RowFeatures
from donburiko_agents.networks.row_layout import COLUMNS, layout
from donburiko_env.actions import FIVES, TAKE, kind_played, row_of
from donburiko_env.cards import KINDS, MAX_CARDS, NONE
from donburiko_env.core.observation import FULL_STATE, OBSERVATION
from donburiko_env.core.scoring import TALLY, tally_of
from donburiko_env.core.state import new_states
from donburiko_env.jit import Array, Record, as_record, entry_point, kernel
from donburiko_env.rules import Rules

_UNIT = 4  # points
# Steps through each number of unseen cards that visit every card once, and leave neighbours far apart.
_STRIDES = np.array(
    [next(s for s in itertools.count(n // 3 + 1) if math.gcd(s, n or 1) == 1) for n in range(MAX_CARDS)]
)

# What a move is worth if the rival replies at best, takes its row, takes the best row, or plays a card; what we could
# take after it; and what its row then pays.
_VALUES = 6
LOOKAHEAD = layout(
    mean=(_VALUES,),
    suspected=(_VALUES,),  # the mean over the worlds in which a rival's hidden card made a Donburiko
    suspicion=(),  # their share of the worlds
    worst=(),
    best=(2,),  # the value of the best move, in each of those two means
    gap=(2,),  # how far this one falls short
)
NUM_LOOKAHEAD = LOOKAHEAD.itemsize // 4


def look_ahead(rules: Rules, observations: np.ndarray, features: RowFeatures, privileged: bool = False) -> np.ndarray:
    """(moves, NUM_LOOKAHEAD) for the moves in `features`. With `privileged`, it reads whole states' hidden cards."""
    found = np.zeros((len(features.moves), NUM_LOOKAHEAD), np.float32)
    work = np.empty(1, READING), np.empty(1, POSITION), np.empty(MAX_CARDS, np.int64), np.empty(_VALUES, np.int64)
    _look(new_states(rules), observations, features.columns, minimax.additions(rules.target), privileged, work, found)
    return found


@entry_point
def _look(
    states: Array, observations: Array, columns: Array, table: Array, privileged: bool, work: tuple, found: Array
) -> None:
    rules = states[0]["rules"]
    reading = work[0][0]
    position = work[1][0]
    pool = work[2]
    values = work[3]
    stop = 0
    for index in range(len(observations)):
        start = stop
        observation = as_record(observations[index], OBSERVATION)
        while stop < len(columns) and columns[stop, 0] // COLUMNS == index:
            stop += 1
        rival = 0
        for player in range(rules["players"] - 1, 0, -1):
            rival = player if observation["took"][player] == NONE else rival
        if not rival or start == stop or columns[start, 0] % COLUMNS >= FIVES:
            continue
        read(rules, observation, reading)
        unseen = 0
        for kind in range(KINDS):
            for _ in range(reading["own"]["unseen"][kind]):
                pool[unseen] = kind
                unseen = unseen + 1
        worlds = 1 if privileged else max(unseen, 1)
        suspected = 0
        for world in range(worlds):
            _lay_out(rules, observation, reading, rival, position)
            is_suspected = False
            if privileged:
                _reveal(as_record(observations[index], FULL_STATE), rival, position)
            else:
                is_suspected = _suppose(reading, rival, pool[:unseen], world, position)
            suspected += is_suspected
            for move in range(start, stop):
                _value_move(position, table, columns[move, 0] % COLUMNS, values)
                features = as_record(found[move], LOOKAHEAD)
                for part in range(_VALUES):
                    features["mean"][part] += values[part]
                    features["suspected"][part] += values[part] * is_suspected
                features["worst"] = min(features["worst"], values[0]) if world else values[0]
        _summarise(found[start:stop], worlds, suspected)


@kernel
def _lay_out(rules: Record, observation: Record, reading: Record, rival: int, position: Record) -> None:
    """What the observer sees."""
    position["rows"] = rules["rows"]
    position["row_limit"] = rules["row_limit"]
    position["goal"] = rules["goal"]
    position["target"] = rules["target"]
    position["show_reward"] = rules["show_reward"]
    position["points"][0] = observation["points"][0]
    position["points"][1] = observation["points"][rival]
    position["hand"][:] = 0
    position["cards"][:] = 0
    for row in range(rules["rows"]):
        position["tally"][row] = reading["tally"][row]
        position["size"][row] = reading["size"][row]
        position["stakes"][row] = observation["stakes"][row]
    for kind in range(KINDS):
        for _ in range(observation["hand"][kind]):
            minimax.add_card(position, 0, kind)


@kernel
def _reveal(state: Record, rival: int, position: Record) -> None:
    for row in range(position["rows"]):
        position["tally"][row] = tally_of(state["true_cards"][row])
    for kind in range(KINDS):
        for _ in range(state["hands"][rival, kind]):
            minimax.add_card(position, 1, kind)


@kernel
def _suppose(reading: Record, rival: int, pool: Array, place: int, position: Record) -> bool:
    """Deal the unseen cards from a place in their order, so that over all the worlds each has each role once."""
    target = position["target"]
    is_suspected = False
    stride = _STRIDES[len(pool)]
    for row in range(position["rows"]):
        if reading["size"][row] and reading["hidden"][row]:
            hidden = 0
            for _ in range(reading["hidden"][row]):
                hidden = hidden + TALLY[pool[place]]
                place = (place + stride) % len(pool)
            position["tally"][row] += hidden
            is_suspected |= BEST_PAYOUT[target, reading["hidden_at"][row] + hidden] == target
    for _ in range(reading["cards_left"][rival]):
        minimax.add_card(position, 1, pool[place])
        place = (place + stride) % len(pool)
    return is_suspected


@kernel
def _value_move(position: Record, table: Array, action: int, values: Array) -> None:
    row = row_of(action)
    reward = position["show_reward"]
    if action >= TAKE:
        values[:] = 0
        minimax.best_take(position, table, 0)
        values[0] = position["takes"][row]
        values[5] = BEST_PAYOUT[position["target"], position["tally"][row]]
        return
    minimax.play(position, 0, kind_played(action), row)
    taken = minimax.best_take(position, table, 1)
    this = position["takes"][row]
    cards = position["cards"][0] + position["cards"][1]
    depth = cards if cards <= minimax.MAX_DEPTH else 1  # to the end when that is cheap, and otherwise one reply
    played = minimax.best_play(position, table, 1, depth, -WON, WON) if minimax.can_play(position, 1) else taken
    values[0] = WON if position["points"][0] >= position["goal"] else reward - max(taken, played)
    values[1] = reward - this
    values[2] = reward - taken
    values[3] = reward - played
    values[4] = minimax.best_take(position, table, 0)
    values[5] = BEST_PAYOUT[position["target"], position["tally"][row]]
    minimax.take_back(position, 0, kind_played(action), row)


@kernel
def _summarise(moves: Array, worlds: int, suspected: int) -> None:
    """Turn one observation's sums into means, and set each move beside the best."""
    best = best_suspected = -np.inf
    for move in range(len(moves)):
        features = as_record(moves[move], LOOKAHEAD)
        for part in range(_VALUES):
            features["mean"][part] /= worlds * _UNIT
            features["suspected"][part] /= max(suspected, 1) * _UNIT
        features["suspicion"] = 3 * suspected / worlds
        features["worst"] /= _UNIT
        best = max(best, features["mean"][0])
        best_suspected = max(best_suspected, features["suspected"][0])
    for move in range(len(moves)):
        features = as_record(moves[move], LOOKAHEAD)
        features["best"][0] = best
        features["best"][1] = best_suspected
        features["gap"][0] = np.sqrt(best - features["mean"][0])
        features["gap"][1] = np.sqrt(best_suspected - features["suspected"][0])
