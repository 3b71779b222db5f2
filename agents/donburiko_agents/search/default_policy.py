"""The default policy of IS-MCTS, which moves beyond the tree: quick rules of thumb, from what each player can see."""

import functools

import numpy as np

from donburiko_agents.scripted.solo import SOLO, list_plans
from donburiko_env.actions import FIVES, TAKE, play_action
from donburiko_env.cards import COPIES, HIDDEN, KINDS, NONE
from donburiko_env.core.best_payouts import best_fives, best_payout
from donburiko_env.core.engine import next_player
from donburiko_env.core.random_keys import Key, branch, fraction
from donburiko_env.core.scoring import TALLIES, TALLY, donburiko_payout, tally_of
from donburiko_env.core.state import hide_cost_of, rules_record
from donburiko_env.jit import Record, count_bits, kernel, record_type
from donburiko_env.rules import MAX_HAND, MAX_ROW_LIMIT, MAX_ROWS, Rules

# A row as one player sees it: the tally of the cards that they know, plus TALLIES for each that they don't.
_SIGHT = TALLY.astype(np.int32)
_SIGHT[HIDDEN] = TALLIES


@functools.lru_cache(maxsize=32)
def estimated_payouts(rules: Rules) -> np.ndarray:
    """The mean payout of each sight, with unknown cards drawn from a full deck: no counting, so it is a look-up."""
    means = [best_payout(rules_record(rules), np.arange(TALLIES)).astype(np.float32)]
    for _ in range(MAX_ROW_LIMIT):
        means.append(np.average([np.roll(means[-1], -TALLY[kind]) for kind in range(KINDS)], axis=0, weights=COPIES))
    return np.concatenate(means).astype(np.float32)


WORKSPACE = record_type(
    payouts=("f4", (MAX_ROW_LIMIT + 1) * TALLIES),  # by sight: the caller puts `estimated_payouts` here
    sight=("i8", MAX_ROWS),
    value=("f8", MAX_ROWS),
    sizes=("i8", MAX_ROWS),
    solo=SOLO,
    planned="i8",  # moves left in a solo plan, which are made from the end of `plan`
    plan=("i8", MAX_HAND + 1),
)
_WORST = -99.0

# In points, chosen by play against the scripted agents. Taking a row costs the cards still in all hands.
_LEAVING = 0.8
_RIVAL_CARD = 1.05
_OWN_CARD = 0.3
_CURIOSITY = 1.4  # at most this much is added to a row with an unknown card
_OFFERED = 0.1
_OFFERED_SIX = 10.0
_OFFERED_WIN = 7.0
_OFFERED_LAST = 1.15  # this and the next hold with our last card
_LEFT_FOR_US = 0.6
_STASH = -0.9
_STASH_RATE = 0.05
_NOISE = 0.15


@kernel
def default_action(state: Record, key: Key, workspace: Record) -> int:
    mover = state["mover"]
    rules = state["rules"]
    if state["took"][mover] != NONE:
        return FIVES + best_fives(rules, tally_of(state["cards"][state["took"][mover]]))
    if workspace["planned"]:
        return _next_planned(workspace)
    best_row = NONE
    best = _WORST
    for row in range(rules["rows"]):
        sight = 0
        for slot in range(MAX_ROW_LIMIT):
            sight += _SIGHT[state["seen"][mover, row, slot]]
        takeable = state["takeable_rows"] >> row & 1
        paid = workspace["payouts"][sight]
        if takeable and sight < TALLIES and paid == donburiko_payout(rules) and not _is_alone(state):
            return TAKE + row
        workspace["sight"][row] = sight
        workspace["value"][row] = paid + state["stakes"][row] if takeable else _WORST
        if workspace["value"][row] > best:
            best_row = row
            best = workspace["value"][row]
    if not state["held"][mover] or not state["open_rows"]:
        return TAKE + best_row
    if _is_alone(state):
        _plan_alone(state, workspace)
        return _next_planned(workspace)
    cards = 0
    for kind in range(KINDS):
        cards += state["hands"][mover, kind]
    if best_row != NONE:
        unknown = workspace["sight"][best_row] >= TALLIES
        if state["points"][mover] + best >= rules["goal"] and not unknown:
            return TAKE + best_row
        cost = (_LEAVING + _RIVAL_CARD * cards) / (rules["players"] - 1) + _OWN_CARD * cards
        if best + unknown * _CURIOSITY * fraction(branch(key, 0)) > cost:
            return TAKE + best_row
    return _quick_play(state, cards, key, workspace)


@kernel
def _is_alone(state: Record) -> bool:
    return next_player(state["took"], state["mover"], state["rules"]["players"]) == state["mover"]


@kernel
def _next_planned(workspace: Record) -> int:
    workspace["planned"] -= 1
    return workspace["plan"][workspace["planned"]]


@kernel
def _quick_play(state: Record, cards: int, key: Key, workspace: Record) -> int:
    """Leave nothing good for the next player, and with the last card something for ourselves; or else stash."""
    mover = state["mover"]
    rules = state["rules"]
    rival = next_player(state["took"], mover, rules["players"])
    needs = rules["goal"] - state["points"][rival]
    cost = hide_cost_of(rules, mover)
    may_hide = state["points"][mover] >= cost and fraction(branch(key, 1)) < _STASH_RATE
    dearer = cost + rules["show_reward"] - 2  # than hiding was where `_STASH` was chosen
    noise = np.int64(branch(key, 2) >> np.uint64(1))
    best = _WORST * 9
    choice = 0
    for row in range(rules["rows"]):
        if not state["open_rows"] >> 2 * row & 1:
            continue
        first = second = _WORST
        for other in range(rules["rows"]):
            value = workspace["value"][other] if other != row else _WORST
            second = max(second, min(first, value))
            first = max(first, value)
        held = int(state["held"][mover])
        while held:
            kind = count_bits((held & -held) - 1)
            held &= held - 1
            paid = workspace["payouts"][workspace["sight"][row] + TALLY[kind]]
            value = paid + state["stakes"][row]
            offered = max(first, value)
            left = max(second, min(first, value))
            completes = paid == donburiko_payout(rules)
            score = -_OFFERED * max(offered, 0.0) - _OFFERED_SIX * completes - _OFFERED_WIN * (offered >= needs)
            if cards == 1:
                score += _LEFT_FOR_US * max(left, -3.0) - _OFFERED_LAST * offered
            score += _NOISE * ((noise >> 7 * kind) * (2 * row + 37) & 127) / 128
            stashes = may_hide and completes
            if stashes:
                score = _STASH - dearer - _OFFERED_WIN * (first >= needs)
            if score > best:
                best = score
                choice = play_action(kind, row, stashes)
    return choice


@kernel
def _plan_alone(state: Record, workspace: Record) -> None:
    """The last player left builds the best row that they can, and plays the other cards off where there is room."""
    mover = state["mover"]
    limit = state["rules"]["row_limit"]
    solo = workspace["solo"]
    best = _WORST
    index_of_best = 0
    for row in range(MAX_ROWS):
        is_in_play = (state["open_rows"] >> 2 * row | state["takeable_rows"] >> row) & 1
        workspace["sizes"][row] = state["sizes"][row] * is_in_play
    for index in range(list_plans(state["rules"], state["hands"][mover], workspace["sizes"], state["stakes"], solo)):
        plan = solo["plans"][index]
        points = np.float64(plan["points"]) + workspace["payouts"][workspace["sight"][plan["row"]] + plan["tally"]]
        if points > best:
            best = points
            index_of_best = index
    target = solo["plans"][index_of_best]["row"]
    chosen = solo["plans"][index_of_best]["subset"]
    workspace["plan"][0] = TAKE + target
    workspace["planned"] = 1
    spare = filled = 0
    for card in range(solo["cards"]):
        row = target
        if not chosen >> card & 1:
            while spare < MAX_ROWS and (
                spare == target or not state["open_rows"] >> 2 * spare & 1 or state["sizes"][spare] + filled == limit
            ):
                spare = spare + 1
                filled = 0
            row = spare
            filled = filled + 1
        if row < MAX_ROWS:
            workspace["plan"][workspace["planned"]] = play_action(solo["hand"][card], row, 0)
            workspace["planned"] += 1
