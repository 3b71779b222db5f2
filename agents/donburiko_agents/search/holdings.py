"""The compiled part of beliefs: every holding that a player could have, and its weight.

A *holding* is one player's cards that the observer can't see: those still face down, in the order of play, and then
the hand. A player's moves depend on no other's holding, so the likelihood of what was seen has a factor for each
player. Holdings are therefore listed for each player apart, and only their sets of cards are combined. That keeps
the posterior exact under any rules.
"""

from typing import NamedTuple

import numpy as np

from donburiko_env.actions import FIVES, TAKE, play_action, row_of
from donburiko_env.cards import COPIES, HIDDEN, KINDS, NONE
from donburiko_env.core import engine
from donburiko_env.core.observation import OBSERVATION, observe
from donburiko_env.core.state import TOOK
from donburiko_env.core.turns import TURNS, read_turns
from donburiko_env.core.worlds import count_unseen, fit, open_round
from donburiko_env.jit import Array, Record, as_record, copy_into, count_bits, entry_point, kernel, record_type
from donburiko_env.rules import MAX_HAND, MAX_PLAYERS

OTHERS = MAX_PLAYERS - 1
# A set of cards is one number, with 4 bits for each kind. The top bit of each shows whether a subtraction fits.
_GUARDS, _TWOS = (sum(bits << 4 * kind for kind in range(KINDS)) for bits in (8, 2))
_COPIES_IN_SETS = np.indices(np.add(COPIES, 1)).reshape(KINDS, -1)
_ALL_SETS = 16 ** np.arange(KINDS) @ _COPIES_IN_SETS
_SETS = tuple(np.sort(_ALL_SETS[_COPIES_IN_SETS.sum(axis=0) == size]) for size in range(MAX_HAND + 1))  # by size
_LOG_2 = float(np.log(2))
_TINY = 1e-300

# Holdings with the same `cards` stand together, and `alike` counts those from this one on.
HOLDING = record_type(weight="f8", cards="i8", alike="i4", kinds=("i1", MAX_HAND))
# What an observation leaves unknown. The other players count from the next seat, and absent ones hold nothing.
UNKNOWN = record_type(
    starts=("i8", OTHERS + 1),  # of each player's holdings
    unseen="i8",
    hidden=("i1", OTHERS),  # cards face down on the table
    size=("i1", OTHERS),  # those and the hand
    moves=("i1", OTHERS),
    turns=TURNS,
    seat="i1",
    players="i1",
)
# A set of cards for each other player, as the first of their holdings with it.
JOINT = record_type(cumulative="f8", firsts=("i8", OTHERS))


class Scratch(NamedTuple):
    """Working space for going through one observation's worlds."""

    sums: Array  # as `combine` leaves them, like the next two
    shares: Array
    joints: Array
    chosen: Array  # each other player's holding in the world at hand
    used: Array  # and how many of its cards are placed


class Moves(NamedTuple):
    """The moves of each holding's player, as they would have seen them."""

    observations: Array
    legal: Array
    actions: Array
    holdings: Array  # to which each belongs


@entry_point
def survey(observations: Array, states: Array, worlds: Array, unknowns: Array, holdings: Array, counts: Array) -> None:
    """Fill in all of `unknowns` but `starts`, and count each player's holdings. `holdings` must be empty."""
    rules = states[0]["rules"]
    world = worlds[0]
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        unknown = unknowns[index]
        unknown["seat"] = observation["seat"]
        unknown["players"] = rules["players"]
        turns = unknown["turns"]
        count_unseen(rules, observation, world["unseen"])
        for kind in range(KINDS):
            unknown["unseen"] += int(world["unseen"][kind]) << 4 * kind
        unknown["size"][: rules["players"] - 1] = rules["hand_size"]
        read_turns(observation, rules["players"], turns)
        for turn in turns["list"][: turns["count"]]:
            if turn["player"]:
                other = turn["player"] - 1
                is_take = turn["move"] == TOOK
                unknown["moves"][other] += 1 + (is_take and observation["fives"][turn["row"]] != NONE)
                unknown["hidden"][other] += turn["kind"] == HIDDEN
                unknown["size"][other] -= not is_take and turn["kind"] != HIDDEN
        for other in range(OTHERS):
            counts[index, other] = _list_holdings(unknown, other, world["pool"], holdings)


@kernel
def _list_holdings(unknown: Record, other: int, kinds: Array, holdings: Array) -> int:
    """Each set of cards in each order of its hidden ones, weighted by counting. With no room it only counts them."""
    size = int(unknown["size"][other])
    hidden = int(unknown["hidden"][other])
    count = 0
    for cards in _SETS[size]:
        if not _fits(unknown["unseen"], cards):
            continue
        first = count
        _spell(cards, kinds, 0)
        while True:
            if len(holdings):
                holding = holdings[count]
                holding["cards"] = cards
                holding["weight"] = 1.0
                copy_into(holding["kinds"], kinds[:MAX_HAND])
                for card in range(hidden + 1, size):
                    holding["weight"] /= 1 + (kinds[card] == kinds[card - 1])
            count += 1
            if not _next_order(kinds[:size], hidden):
                break
        for index in range(first, count if len(holdings) else 0):
            holdings[index]["alike"] = count - index
    return count


@kernel
def _spell(cards: int, kinds: Array, start: int) -> None:
    for kind in range(KINDS):
        for _ in range(cards >> 4 * kind & 15):
            kinds[start] = kind
            start += 1


@kernel
def _next_order(kinds: Array, ordered: int) -> bool:
    """Step to the next distinct choice of the first `ordered` kinds, with the rest rising. False after the last."""
    _reverse(kinds[ordered:])
    pivot = len(kinds) - 2
    swap = len(kinds) - 1
    while pivot >= 0 and kinds[pivot] >= kinds[pivot + 1]:
        pivot -= 1
    if pivot < 0:
        return False
    while kinds[swap] <= kinds[pivot]:
        swap -= 1
    kinds[pivot], kinds[swap] = kinds[swap], kinds[pivot]
    _reverse(kinds[pivot + 1 :])
    return True


@kernel
def _reverse(kinds: Array) -> None:
    for low in range(len(kinds) // 2):
        kinds[low], kinds[-1 - low] = kinds[-1 - low], kinds[low]


@entry_point
def list_holdings(unknowns: Array, kinds: Array, holdings: Array) -> None:
    for unknown in unknowns:
        for other in range(OTHERS):
            _list_holdings(unknown, other, kinds, holdings[unknown["starts"][other] :])


@entry_point
def replay(observations: Array, unknowns: Array, holdings: Array, states: Array, worlds: Array, moves: Moves) -> None:
    """Fill in `moves`, and make each holding's weight the log of its prior.

    Given a policy, what counts is the hand that was dealt, so a pair counts as one even if half of it was played.
    """
    world = worlds[0]
    state = states[1]
    count = 0
    for index in range(len(observations)):
        unknown = unknowns[index]
        fit(states[0], observations[index], np.uint64(0), world)
        for other in range(unknown["players"] - 1):
            player = (unknown["seat"] + other + 1) % unknown["players"]
            for place in range(unknown["starts"][other], unknown["starts"][other + 1]):
                kinds = holdings[place]["kinds"]
                turns = unknown["turns"]
                _redeal(states, as_record(observations[index], OBSERVATION), turns, other, player, kinds)
                holdings[place]["weight"] = 0.0
                for kind in range(KINDS):
                    holdings[place]["weight"] -= _LOG_2 * (state["hands"][player, kind] == 2)
                made = turn = hidden = 0
                for step_number in range(world["action_count"]):
                    action = int(world["actions"][step_number])
                    if made == unknown["moves"][other]:
                        break
                    if state["mover"] == player:
                        if action < TAKE and turns["list"][turn]["kind"] == HIDDEN:
                            action = play_action(int(kinds[hidden]), row_of(action), 1)
                            hidden += 1
                        observe(state, player, moves.observations[count])
                        moves.legal[count] = state["legal"]
                        moves.actions[count] = action
                        moves.holdings[count] = place
                        count += 1
                        made += 1
                    turn += action < FIVES
                    engine.step(state, action)


@kernel
def _redeal(states: Array, observation: Record, turns: Record, other: int, player: int, kinds: Array) -> None:
    """Deal the round of `states[0]` again in `states[1]`, with this holding. The others' cards don't matter to it."""
    state = states[1]
    rules = states[1]["rules"]
    open_round(state, observation, np.uint64(0))
    copy_into(state["deck"], states[0]["deck"])
    hand = state["deck"][rules["rows"] + player * rules["hand_size"] :]
    dealt = 0
    for turn in turns["list"][: turns["count"]]:
        if turn["player"] == other + 1 and turn["move"] != TOOK and turn["kind"] != HIDDEN:
            hand[dealt] = turn["kind"]
            dealt += 1
    for card in range(rules["hand_size"] - dealt):
        hand[dealt + card] = kinds[card]
    engine.deal(state)


@kernel
def _fits(unseen: int, cards: int) -> bool:
    return ((unseen | _GUARDS) - cards) & _GUARDS == _GUARDS


@entry_point
def combine(unknowns: Array, holdings: Array, sums: Array, shares: Array, joints: Array) -> int:
    """List the ways to share out the unseen cards that have any weight, and return how many there are.

    `sums` and `shares` get each set's own weight and its posterior weight, at its first holding. With no room in
    `joints` the ways are only counted.
    """
    unknown = unknowns[0]
    count = 0
    total = 0.0
    starts = unknown["starts"]
    first = unknown["starts"][0]
    while first < starts[OTHERS]:
        sums[first] = shares[first] = 0.0
        for index in range(first, first + holdings[first]["alike"]):
            sums[first] += holdings[index]["weight"]
        first += holdings[first]["alike"]
    one = starts[0]
    while one < starts[1]:
        left = unknown["unseen"] - holdings[one]["cards"]
        two = starts[1]
        while two < starts[2]:
            three = starts[2] if _fits(left, holdings[two]["cards"]) else starts[3]
            while three < starts[3]:
                weight = sums[one] * sums[two] * sums[three]
                if weight > 0 and _fits(left - holdings[two]["cards"], holdings[three]["cards"]):
                    aside = left - holdings[two]["cards"] - holdings[three]["cards"]
                    weight /= 1 << count_bits(aside & _TWOS)
                    shares[one] += weight
                    shares[two] += weight
                    shares[three] += weight
                    total += weight
                    if len(joints):
                        joint = joints[count]
                        joint["cumulative"] = total
                        joint["firsts"][0] = one
                        joint["firsts"][1] = two
                        joint["firsts"][2] = three
                    count += 1
                three += holdings[three]["alike"]
            two += holdings[two]["alike"]
        one += holdings[one]["alike"]
    return count


@entry_point
def count_joints(unknowns: Array, holdings: Array, sums: Array, shares: Array, joints: Array, counts: Array) -> None:
    for index in range(len(unknowns)):
        counts[index] = combine(unknowns[index : index + 1], holdings, sums, shares, joints[:0])


@entry_point
def add_marginals(unknowns: Array, holdings: Array, sums: Array, shares: Array, cards: Array, hands: Array) -> None:
    """Add the others' hidden cards and hands, after `count_joints`."""
    for index in range(len(unknowns)):
        unknown = unknowns[index]
        for other in range(OTHERS):
            first = unknown["starts"][other]
            stop = unknown["starts"][other + 1]
            total = 0.0
            while first < stop:
                total += shares[first]
                first += holdings[first]["alike"]
            first = unknown["starts"][other]
            for place in range(first, stop):
                first = place if place == first + holdings[first]["alike"] else first
                if not shares[first]:
                    continue
                kinds = holdings[place]["kinds"]
                card = 0
                prob = shares[first] / total * (holdings[place]["weight"] / sums[first])
                for turn in unknown["turns"]["list"][: unknown["turns"]["count"]]:
                    if turn["player"] == other + 1 and turn["kind"] == HIDDEN:
                        cards[index, turn["row"], turn["slot"], kinds[card]] += prob
                        card += 1
                for held in range(card, unknown["size"][other]):
                    hands[index, other + 1, kinds[held]] += prob


@entry_point
def draw_orders(unknowns: Array, holdings: Array, scratch: Scratch, uniforms: Array, orders: Array) -> None:
    """A world for each of each observation's `uniforms`: the unseen cards in the order in which `fit` places them.

    One number picks the whole world by its cumulative weight, so evenly spaced numbers give a stratified sample.
    """
    sums, shares, joints, chosen, used = scratch
    for index in range(len(unknowns)):
        unknown = unknowns[index]
        count = combine(unknowns[index : index + 1], holdings, sums, shares, joints)
        at = 0
        for draw in range(uniforms.shape[1]):
            threshold = uniforms[index, draw] * joints[count - 1]["cumulative"]
            at = at if draw and uniforms[index, draw] >= uniforms[index, draw - 1] else 0
            while at < count - 1 and joints[at]["cumulative"] <= threshold:
                at += 1
            below = joints[at - 1]["cumulative"] if at else 0.0
            rest = (threshold - below) / max(joints[at]["cumulative"] - below, _TINY)
            aside = unknown["unseen"]
            for other in range(OTHERS):
                first = joints[at]["firsts"][other]
                threshold = rest * sums[first]
                aside -= holdings[first]["cards"]
                for place in range(first, first + holdings[first]["alike"]):
                    if holdings[place]["weight"] > 0:
                        chosen[other] = place
                        rest = threshold / holdings[place]["weight"]
                        threshold -= holdings[place]["weight"]
                        if threshold < 0:
                            break
            _write_order(unknown, holdings, chosen, used, aside, orders[index, draw])


@kernel
def _write_order(unknown: Record, holdings: Array, chosen: Array, used: Array, aside: int, order: Array) -> None:
    order[:] = NONE
    used[:] = 0
    placed = 0
    for turn in unknown["turns"]["list"][: unknown["turns"]["count"]]:
        if turn["kind"] == HIDDEN:
            other = turn["player"] - 1
            order[placed] = holdings[chosen[other]]["kinds"][used[other]]
            placed += 1
            used[other] += 1
    for player in range(unknown["players"]):
        other = (player - unknown["seat"]) % unknown["players"] - 1
        for card in range(used[other], unknown["size"][other] if other >= 0 else 0):
            order[placed] = holdings[chosen[other]]["kinds"][card]
            placed += 1
    _spell(aside, order, placed)
