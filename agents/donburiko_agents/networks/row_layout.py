"""The names and sizes of what a `RowNetwork` is shown: the table as a whole, each row, and each move."""

from typing import Any

import numpy as np

from donburiko_env.actions import NUM_ACTIONS
from donburiko_env.cards import KINDS
from donburiko_env.rules import MAX_HAND, MAX_PLAYERS, MAX_ROW_LIMIT

FEATURES_VERSION = 1  # stored weights name it: a change here is a new version beside this one
COLUMNS = NUM_ACTIONS + 1  # each move has two scores; the last column takes the second where there is no face down

NEEDS = 10  # steps of points short of the goal
TOTALS = 12  # that are told apart
LOWEST_TOTAL = -2


def layout(**shapes: Any) -> np.dtype:
    return np.dtype([(name, "f4", shape) for name, shape in shapes.items()])


TABLE = layout(
    hand=(KINDS,),
    unseen=(KINDS,),
    own_hidden=(KINDS,),
    rivals_shown=(KINDS,),
    points=(MAX_PLAYERS,),
    near_goal=(MAX_PLAYERS, 2),
    within_reach=(MAX_PLAYERS,),  # of the goal, by playing every card and taking a six
    broke=(MAX_PLAYERS,),
    in_round=(MAX_PLAYERS,),
    cards_left=(MAX_PLAYERS,),
    starts_next=(MAX_PLAYERS,),
    needs=(2, NEEDS),  # ours, and the next rival's
    hand_size=(2, MAX_HAND + 1),
    rivals=(MAX_PLAYERS,),
    lead=(),
    bank=(2,),
    last_round=(),
    choosing_fives=(),
    turns=(),
)
ROW = layout(
    size=(MAX_ROW_LIMIT,),
    total=(TOTALS,),
    stakes=(),
    hidden=(2,),
    hidden_by=(MAX_PLAYERS,),
    last_player=(MAX_PLAYERS,),
    latest=(2, 2),  # the last two turns were played on it, face up or down
    loach=(),
    ponds=(),
    wilds=(),
    open_total=(),
    hidden_at=(),
    judged=(6,),  # payout and probability of a six: by our count, on suspicion, and to an onlooker
    finishers=(2,),  # in our hand, and unseen
    wins=(2,),  # taking it would bring us to the goal, or the next rival
)
MOVE = layout(
    kind=(KINDS,),
    take=(),
    fives=(),
    pair=(),
    fills=(),
    total=(TOTALS,),
    judged=(6,),
    looks_if_down=(2,),
    finishers=(2,),
    wins=(2,),
    offered=(2,),  # the values of the best two rows left to take
    offered_six=(),
    solo_gap=(),  # how far it falls short of the best plan, for the last player left
)
SIZES = {name: dtype.itemsize // 4 for name, dtype in {"table": TABLE, "row": ROW, "move": MOVE}.items()}
