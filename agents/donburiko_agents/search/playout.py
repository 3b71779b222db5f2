"""How players move beyond the tree: quick rules of thumb, each from what that player can see."""

import numpy as np

from donburiko_agents.reading import BEST_PAYOUT
from donburiko_env.actions import FIVES, PLACES, TAKE
from donburiko_env.cards import COPIES, HIDDEN, KINDS, NONE
from donburiko_env.chance import Key, branch, fraction
from donburiko_env.compiler import Record, kernel
from donburiko_env.engine import next_player
from donburiko_env.primitives import count_bits
from donburiko_env.rules import MAX_HAND, MAX_ROW_LIMIT, MAX_ROWS
from donburiko_env.scoring import DONBURIKO, TALLIES, TALLY, payout, row_total, tally_of, wild_acorns

# A row as one player sees it: the tally of the cards that they know, plus TALLIES for each that they don't.
_SIGHT = TALLY.astype(np.int32)
_SIGHT[HIDDEN] = TALLIES


def _guessed_payouts() -> np.ndarray:
    """The mean payout of each sight, with unknown cards drawn from a full deck: no counting, so it is a look-up."""
    means = [BEST_PAYOUT.astype(np.float32)]
    for _ in range(MAX_ROW_LIMIT):
        means.append(np.average([np.roll(means[-1], -TALLY[kind]) for kind in range(KINDS)], axis=0, weights=COPIES))
    return np.concatenate(means).astype(np.float32)


_PAYOUT = _guessed_payouts()

PLAYOUT = np.dtype(
    [
        ("sight", "i8", (MAX_ROWS,)),
        ("worth", "f8", (MAX_ROWS,)),
        ("hand", "i8", (MAX_HAND,)),
        ("subsets", "i8", (1 << MAX_HAND,)),
        ("planned", "i8"),  # moves left in a solo plan, which are made from the end of `plan`
        ("plan", "i8", (MAX_HAND + 1,)),
    ],
    align=True,
)
_WORST = -99.0

# In points, chosen by play against the scripted agents. Taking a row costs the cards still in all hands.
_LEAVING, _RIVAL_CARD, _OWN_CARD = 0.8, 1.05, 0.3
_CURIOSITY = 1.4  # at most this much is added to a row with an unknown card
_OFFERED, _OFFERED_SIX, _OFFERED_WIN = 0.1, 10.0, 7.0
_OFFERED_LAST, _LEFT_FOR_US = 1.15, 0.6  # with our last card
_STASH, _STASH_RATE = -0.9, 0.05
_NOISE = 0.15


@kernel
def quick_action(state: Record, key: Key, playout: Record) -> int:
    mover, rules = state["mover"], state["rules"]
    if state["took"][mover] != NONE:
        return _best_fives(tally_of(state["cards"][state["took"][mover]]))
    if playout["planned"]:
        playout["planned"] -= 1
        return playout["plan"][playout["planned"]]
    best_row, best = NONE, _WORST
    for row in range(rules["rows"]):
        sight = 0
        for slot in range(MAX_ROW_LIMIT):
            sight += _SIGHT[state["seen"][mover, row, slot]]
        takeable = state["takeable_rows"] >> row & 1
        if takeable and sight < TALLIES and BEST_PAYOUT[sight] == DONBURIKO and not _is_alone(state):
            return TAKE + row
        playout["sight"][row] = sight
        playout["worth"][row] = _PAYOUT[sight] + state["stakes"][row] if takeable else _WORST
        if playout["worth"][row] > best:
            best_row, best = row, playout["worth"][row]
    if not state["held"][mover] or not state["open_rows"]:
        return TAKE + best_row
    if _is_alone(state):
        _plan_alone(state, playout)
        playout["planned"] -= 1
        return playout["plan"][playout["planned"]]
    cards = 0
    for kind in range(KINDS):
        cards += state["hands"][mover, kind]
    if best_row != NONE:
        unknown = playout["sight"][best_row] >= TALLIES
        if state["points"][mover] + best >= rules["goal"] and not unknown:
            return TAKE + best_row
        cost = (_LEAVING + _RIVAL_CARD * cards) / (rules["players"] - 1) + _OWN_CARD * cards
        if best + unknown * _CURIOSITY * fraction(branch(key, 0)) > cost:
            return TAKE + best_row
    return _quick_play(state, cards, key, playout)


@kernel
def _is_alone(state: Record) -> bool:
    playing = 0
    for player in range(state["rules"]["players"]):
        playing += state["took"][player] == NONE
    return playing == 1


@kernel
def _best_fives(tally: int) -> int:
    best = 0
    for fives in range(1, wild_acorns(tally) + 1):
        if payout(row_total(tally, fives)) > payout(row_total(tally, best)):
            best = fives
    return FIVES + best


@kernel
def _quick_play(state: Record, cards: int, key: Key, playout: Record) -> int:
    """Leave nothing good for the next player, and with the last card something for ourselves; or else stash a six."""
    mover, rules = state["mover"], state["rules"]
    rival = next_player(state["took"], mover, rules["players"])
    needs = rules["goal"] - state["points"][rival]
    may_hide = state["points"][mover] > 0 and fraction(branch(key, 1)) < _STASH_RATE
    noise = np.int64(branch(key, 2) >> np.uint64(1))
    best, choice = _WORST * 9, 0
    for row in range(rules["rows"]):
        if not state["open_rows"] >> 2 * row & 1:
            continue
        first = second = _WORST
        for other in range(rules["rows"]):
            worth = playout["worth"][other] if other != row else _WORST
            first, second = max(first, worth), max(second, min(first, worth))
        held = int(state["held"][mover])
        while held:
            kind = count_bits((held & -held) - 1)
            held &= held - 1
            paid = _PAYOUT[playout["sight"][row] + TALLY[kind]]
            worth = paid + state["stakes"][row]
            offered, left = max(first, worth), max(second, min(first, worth))
            score = (
                -_OFFERED * max(offered, 0.0) - _OFFERED_SIX * (paid == DONBURIKO) - _OFFERED_WIN * (offered >= needs)
            )
            if cards == 1:
                score += _LEFT_FOR_US * max(left, -3.0) - _OFFERED_LAST * offered
            score += _NOISE * ((noise >> 7 * kind) * (2 * row + 37) & 127) / 128
            hides = may_hide and paid == DONBURIKO
            if hides:
                score = _STASH - _OFFERED_WIN * (first >= needs)
            if score > best:
                best, choice = score, kind * PLACES + 2 * row + hides
    return choice


@kernel
def _plan_alone(state: Record, playout: Record) -> None:
    """The last player left builds the best row that they can, and plays the other cards off where there is room."""
    mover, limit = state["mover"], state["rules"]["row_limit"]
    cards = playout["subsets"][0] = room = 0
    for kind in range(KINDS):
        for _ in range(state["hands"][mover, kind]):
            playout["hand"][cards] = kind
            for subset in range(1 << cards):
                playout["subsets"][1 << cards | subset] = playout["subsets"][subset] + TALLY[kind]
            cards += 1
    for row in range(MAX_ROWS):
        room += (state["open_rows"] >> 2 * row & 1) * (limit - state["sizes"][row])
    best, target, chosen = _WORST, 0, 0
    for row in range(MAX_ROWS):
        if not (state["open_rows"] >> 2 * row | state["takeable_rows"] >> row) & 1:
            continue
        size = state["sizes"][row]
        for subset in range(size < 2, 1 << cards):
            added = count_bits(subset)
            points = min(cards, added + room - limit + size) + state["stakes"][row]
            points += _PAYOUT[playout["sight"][row] + playout["subsets"][subset]]
            if points > best and size + added <= limit:
                best, target, chosen = points, row, subset
    playout["plan"][0], playout["planned"] = TAKE + target, 1
    spare = filled = 0
    for card in range(cards):
        row = target
        if not chosen >> card & 1:
            while spare < MAX_ROWS and (
                spare == target or not state["open_rows"] >> 2 * spare & 1 or state["sizes"][spare] + filled == limit
            ):
                spare, filled = spare + 1, 0
            row, filled = spare, filled + 1
        if row < MAX_ROWS:
            playout["plan"][playout["planned"]] = playout["hand"][card] * PLACES + 2 * row
            playout["planned"] += 1
