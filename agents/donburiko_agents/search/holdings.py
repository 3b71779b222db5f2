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
from donburiko_env.core.state import MAX_TURNS, TOOK
from donburiko_env.core.turns import TURNS, read_turns
from donburiko_env.core.worlds import count_unseen, fit, open_round
from donburiko_env.jit import Array, Record, as_record, copy_into, count_bits, entry_point, kernel, record_type
from donburiko_env.rules import MAX_HAND, MAX_PLAYERS

OTHERS = MAX_PLAYERS - 1
# A set of cards is one number, with 4 bits for each kind. The top bit of each shows whether a subtraction fits.
_GUARDS, _TWOS = (sum(bits << 4 * kind for kind in range(KINDS)) for bits in (8, 2))
_COPIES_IN_SETS = np.indices([copies + 1 for copies in COPIES]).reshape(KINDS, -1)
_ALL_SETS = 16 ** np.arange(KINDS) @ _COPIES_IN_SETS
_SETS = tuple(np.sort(_ALL_SETS[_COPIES_IN_SETS.sum(axis=0) == size]) for size in range(MAX_HAND + 1))  # by size
_LOG_2 = float(np.log(2))
_TINY = 1e-300

HOLDING = record_type(weight="f8", kinds=("i1", MAX_HAND))
# The holdings from `first` to `stop` have the same `cards`. `weight` is the sum of theirs, and `share` the posterior's.
SET = record_type(cards="i8", first="i8", stop="i8", weight="f8", share="f8")
JOINT = record_type(cumulative="f8", sets=("i8", OTHERS))  # a set of cards for each other player
_FACE_DOWN = np.dtype([(name, "i1") for name in ("other", "card", "row", "slot")])  # `card` is its place in a holding
# What an observation leaves unknown. The other players count from the next seat, and absent ones hold nothing.
UNKNOWN = record_type(
    starts=("i8", OTHERS + 1),  # of each player's sets
    holdings=("i8", OTHERS),  # how many each could have
    joints="i8",  # that have any weight
    unseen="i8",
    hidden=("i1", OTHERS),  # cards face down on the table
    size=("i1", OTHERS),  # those and the hand
    moves=("i1", OTHERS),
    face_down=(_FACE_DOWN, MAX_TURNS),  # in the order of play
    face_down_count="i1",
    turns=TURNS,
    seat="i1",
    players="i1",
)


class Listing(NamedTuple):
    """For some observations, all that the other players could hold."""

    unknowns: Array
    sets: Array
    holdings: Array


class Moves(NamedTuple):
    """The moves of each holding's player, as they would have seen them."""

    observations: Array
    legal: Array
    actions: Array
    holdings: Array  # to which each belongs


@entry_point
def survey(observations: Array, states: Array, worlds: Array, listing: Listing) -> tuple[int, int]:
    """Fill in a blank listing, and return its numbers of sets and holdings. With no room, it only counts them."""
    rules = states[0]["rules"]
    world = worlds[0]
    sets = holdings = 0
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        unknown = listing.unknowns[index]
        count_unseen(rules, observation, world["unseen"])
        for kind in range(KINDS):
            unknown["unseen"] += int(world["unseen"][kind]) << 4 * kind
        _follow_turns(rules, observation, unknown)
        for other in range(OTHERS):
            unknown["starts"][other] = sets
            for cards in _SETS[unknown["size"][other]]:
                if _fits(unknown["unseen"], cards):
                    _spell(cards, world["pool"], 0)
                    count = _list_holdings(unknown, other, world["pool"], listing.holdings[holdings:])
                    if len(listing.sets):
                        listing.sets[sets]["cards"] = cards
                        listing.sets[sets]["first"] = holdings
                        listing.sets[sets]["stop"] = holdings + count
                    unknown["holdings"][other] += count
                    holdings += count
                    sets += 1
        unknown["starts"][OTHERS] = sets
    return sets, holdings


@kernel
def _follow_turns(rules: Record, observation: Record, unknown: Record) -> None:
    unknown["seat"] = observation["seat"]
    unknown["players"] = rules["players"]
    unknown["size"][: rules["players"] - 1] = rules["hand_size"]
    turns = unknown["turns"]
    read_turns(observation, rules["players"], turns)
    for turn in turns["list"][: turns["count"]]:
        other = turn["player"] - 1
        if other < 0:
            continue
        unknown["moves"][other] += 1
        if turn["move"] == TOOK:
            unknown["moves"][other] += observation["fives"][turn["row"]] != NONE
        elif turn["kind"] != HIDDEN:
            unknown["size"][other] -= 1
        else:
            place = unknown["face_down"][unknown["face_down_count"]]
            place["other"], place["card"] = other, unknown["hidden"][other]
            place["row"], place["slot"] = turn["row"], turn["slot"]
            unknown["face_down_count"] += 1
            unknown["hidden"][other] += 1


@kernel
def _list_holdings(unknown: Record, other: int, kinds: Array, holdings: Array) -> int:
    """These cards in each order of the hidden ones, weighted by counting. Returns how many, even with no room."""
    size = int(unknown["size"][other])
    hidden = int(unknown["hidden"][other])
    count = 0
    while True:
        if len(holdings):
            holding = holdings[count]
            holding["weight"] = 1.0
            copy_into(holding["kinds"], kinds[:MAX_HAND])
            for card in range(hidden + 1, size):
                holding["weight"] /= 1 + (kinds[card] == kinds[card - 1])
        count += 1
        if not _next_order(kinds[:size], hidden):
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
def replay(observations: Array, listing: Listing, states: Array, worlds: Array, moves: Moves) -> None:
    """Fill in `moves`, and make each holding's weight the log of its prior.

    Given a policy, what counts is the hand that was dealt, so a pair counts as one even if half of it was played.
    """
    unknowns, sets, holdings = listing
    world = worlds[0]
    state = states[1]
    count = 0
    for index in range(len(observations)):
        unknown = unknowns[index]
        fit(states[0], observations[index], np.uint64(0), world)
        for other in range(unknown["players"] - 1):
            player = (unknown["seat"] + other + 1) % unknown["players"]
            first = sets[unknown["starts"][other]]["first"]
            for place in range(first, first + unknown["holdings"][other]):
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


@kernel
def combine(unknown: Record, sets: Array, joints: Array) -> int:
    """List the ways to share out the unseen cards that have any weight, and return how many there are.

    With no room in `joints`, their weights are added to their sets' shares instead.
    """
    starts = unknown["starts"]
    count = 0
    total = 0.0
    for one in range(starts[0], starts[1]):
        for two in range(starts[1], starts[2]):
            if not _fits(unknown["unseen"] - sets[one]["cards"], sets[two]["cards"]):
                continue
            left = unknown["unseen"] - sets[one]["cards"] - sets[two]["cards"]
            for three in range(starts[2], starts[3]):
                weight = sets[one]["weight"] * sets[two]["weight"] * sets[three]["weight"]
                if weight > 0 and _fits(left, sets[three]["cards"]):
                    weight /= 1 << count_bits((left - sets[three]["cards"]) & _TWOS)
                    total += weight
                    for other, chosen in enumerate((one, two, three)):
                        if len(joints):
                            joints[count]["cumulative"] = total
                            joints[count]["sets"][other] = chosen
                        else:
                            sets[chosen]["share"] += weight
                    count += 1
    return count


@entry_point
def weigh(listing: Listing, no_joints: Array) -> None:
    """From the holdings' weights, work out the sets' weights and shares, and count each observation's joints."""
    unknowns, sets, holdings = listing
    for index in range(len(sets)):
        cards = sets[index]
        cards["weight"] = cards["share"] = 0.0
        for place in range(cards["first"], cards["stop"]):
            cards["weight"] += holdings[place]["weight"]
    for index in range(len(unknowns)):
        unknowns[index]["joints"] = combine(unknowns[index], sets, no_joints)


@entry_point
def add_marginals(listing: Listing, cards: Array, hands: Array) -> None:
    """Add the probabilities of the others' hidden cards and hands."""
    for index, unknown in enumerate(listing.unknowns):
        for other in range(OTHERS):
            sets = listing.sets[unknown["starts"][other] : unknown["starts"][other + 1]]
            total = 0.0
            for one in sets:
                total += one["share"]
            for one in sets:
                if not one["share"]:
                    continue
                for holding in listing.holdings[one["first"] : one["stop"]]:
                    prob = one["share"] / total * (holding["weight"] / one["weight"])
                    for place in unknown["face_down"][: unknown["face_down_count"]]:
                        if place["other"] == other:
                            cards[index, place["row"], place["slot"], holding["kinds"][place["card"]]] += prob
                    for held in range(unknown["hidden"][other], unknown["size"][other]):
                        hands[index, other + 1, holding["kinds"][held]] += prob


@entry_point
def draw_orders(listing: Listing, joints: Array, chosen: Array, uniforms: Array, orders: Array) -> None:
    """A world for each of each observation's `uniforms`: the unseen cards in the order in which `fit` places them.

    One number picks the whole world by its cumulative weight, so evenly spaced numbers give a stratified sample.
    """
    unknowns, sets, holdings = listing
    for index in range(len(unknowns)):
        unknown = unknowns[index]
        count = combine(unknown, sets, joints)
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
                one = sets[joints[at]["sets"][other]]
                threshold = rest * one["weight"]
                aside -= one["cards"]
                for place in range(one["first"], one["stop"]):
                    if holdings[place]["weight"] > 0:
                        chosen[other] = place
                        rest = threshold / holdings[place]["weight"]
                        threshold -= holdings[place]["weight"]
                        if threshold < 0:
                            break
            _write_order(unknown, holdings, chosen, aside, orders[index, draw])


@kernel
def _write_order(unknown: Record, holdings: Array, chosen: Array, aside: int, order: Array) -> None:
    order[:] = NONE
    placed = 0
    for place in unknown["face_down"][: unknown["face_down_count"]]:
        order[placed] = holdings[chosen[place["other"]]]["kinds"][place["card"]]
        placed += 1
    for player in range(unknown["players"]):
        other = (player - unknown["seat"]) % unknown["players"] - 1
        for card in range(unknown["hidden"][other], unknown["size"][other] if other >= 0 else 0):
            order[placed] = holdings[chosen[other]]["kinds"][card]
            placed += 1
    _spell(aside, order, placed)
