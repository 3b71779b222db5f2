"""One opening's game tree, walked by the engine into flat arrays, in sequence form.

A seat's *sequence* is an information set with one of its actions; sequence 0 is the empty one. Information sets with a
single action are counted but not stored. Each end of the game adds its payoff to the pair of sequences that led there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from donburiko_agents.solver.deals import Opening, deals
from donburiko_agents.solver.keys import key_of
from donburiko_env.cards import NONE
from donburiko_env.core import engine
from donburiko_env.core.legal import count_actions, face_up_only, nth_action
from donburiko_env.core.observation import OBSERVATION_SIZE, observe
from donburiko_env.core.rewards import reward_code, step_and_pay
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS
from donburiko_env.jit import Array, Record, copy_into, entry_point, kernel, record_type
from donburiko_env.rules import Rules

# `payoff` is seat 0's payoff times `ways`, the ways to deal the hands: a whole number, so float32 holds it exactly.
END = record_type(sequences=("i4", 2), payoff="f4", ways="f4")
_INFOSET = record_type(key="u8", parent="i4", first="i4", legal="i4")
_SLOT = record_type(key="u8", first="i8")  # of the hash table; 0 for free, NONE for a forced move
_FRAME = record_type(legal="i8", count="i8", next="i8", first="i8", sequences=("i4", 2), payoff="f8")
_TALLY = record_type(nodes="i8", ends="i8", infosets="i8", choices=("i8", 2), sequences=("i8", 2))
_CERTAIN = Opening((), 1.0, 1)  # what a subgame has in place of an opening


class Choices(NamedTuple):
    """One seat's information sets that have a choice, each after its parent's."""

    parents: Array  # the sequence that leads to each
    starts: Array  # set `i` has the sequences from `starts[i]` to `starts[i + 1]`
    legal: Array  # packed; the sequences are its actions in rising order
    keys: Array = np.empty(0, np.uint64)
    observations: Array = np.empty((0, OBSERVATION_SIZE), np.int8)  # with no rows unless they were asked for

    @property
    def sequences(self) -> int:
        return int(self.starts[-1])


@dataclass(frozen=True, kw_only=True)
class Tree:
    seats: tuple[Choices, ...]
    ends: np.ndarray
    nodes: int  # decisions and ends
    infosets: int
    opening: Opening = _CERTAIN
    scale: float = 1.0  # the probability of one way to deal the hands, given the opening
    # A subgame's first sets are no decisions: a seat's private state `i` at the roots has the one sequence `i + 1`.
    root_sets: tuple[int, ...] = (0, 0)

    def observations(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        return self.seats[seat].observations.take(infosets, axis=0)

    def keys(self, seat: int, infosets: np.ndarray) -> np.ndarray:
        """By which a `TabularPolicy` knows these sets."""
        return self.seats[seat].keys[infosets]


class _Found(NamedTuple):
    """What a walk writes. With no `slots`, it only counts."""

    tallies: Array
    slots: Array
    infosets: Array  # by seat
    observations: Array  # by seat
    ends: Array


def build(rules: Rules, opening: Opening, reward: str, honest: Sequence[int] = (), observations: bool = False) -> Tree:
    """Seats in `honest` may not hide a card."""
    decks, ways = deals(rules, opening)
    barred = np.array([seat in honest for seat in range(2)])
    depth = MAX_ROUND_ACTIONS + 1
    scratch = new_states(rules, depth), np.zeros(depth, _FRAME), np.zeros(2), np.empty(OBSERVATION_SIZE, np.int8)

    def walk(slots: int, choices: int, ends: int) -> _Found:
        infosets = np.empty((2, choices), _INFOSET)
        seen = np.empty((2, choices if observations else 0, OBSERVATION_SIZE), np.int8)
        found = _Found(np.zeros(1, _TALLY), np.zeros(slots, _SLOT), infosets, seen, np.empty(ends, END))
        _walk(decks, ways, barred, reward_code(reward), scratch, found)
        return found

    # A first walk only counts. Its nodes bound the information sets, and pages that stay unused cost no memory.
    most = walk(0, 0, 0).tallies[0]
    found = walk(int(most["nodes"] - most["ends"]) * 5 // 4 + 1, most["choices"].max(), most["ends"])
    tally = found.tallies[0]

    def choices_of(seat: int) -> Choices:
        own = found.infosets[seat, : tally["choices"][seat]]
        starts = np.append(own["first"], np.int32(tally["sequences"][seat] + 1))
        seen = found.observations[seat, : len(own)]
        return Choices(own["parent"].copy(), starts, own["legal"].copy(), own["key"].copy(), seen)

    nodes, infosets = int(tally["nodes"]), int(tally["infosets"])
    scale = 1 / int(ways.sum())
    seats = choices_of(0), choices_of(1)
    return Tree(seats=seats, ends=found.ends, nodes=nodes, infosets=infosets, opening=opening, scale=scale)


@entry_point
def _walk(decks: Array, ways: Array, barred: Array, reward: int, scratch: tuple, found: _Found) -> None:
    """Depth first, with a state and a frame for each depth."""
    states, frames, rewards, observation = scratch
    tally = found.tallies[0]
    counting = len(found.slots) == 0
    for deck in range(len(decks)):
        engine.begin(states[0], np.uint64(0))
        engine.deal_from(states[0], decks[deck])
        depth, arriving = 0, True
        while depth >= 0:
            state, frame = states[depth], frames[depth]
            mover = state["mover"]
            if arriving:
                tally["nodes"] += 1
                frame["legal"] = face_up_only(state["legal"]) if barred[mover] else state["legal"]
                frame["count"], frame["next"] = count_actions(frame["legal"]), 0
                if frame["count"] == 0:
                    if not counting:
                        end = found.ends[tally["ends"]]
                        copy_into(end["sequences"], frame["sequences"])
                        end["payoff"], end["ways"] = frame["payoff"] * ways[deck], ways[deck]
                    tally["ends"] += 1
                elif counting:
                    tally["choices"][mover] += frame["count"] > 1
                else:
                    observe(state, mover, observation)
                    frame["first"] = _first_sequence(observation, mover, frame, found)
            arriving = frame["next"] < frame["count"]
            if not arriving:
                depth -= 1
                continue
            depth += 1
            copy_into(states[depth : depth + 1], states[depth - 1 : depth])
            step_and_pay(states[depth], nth_action(frame["legal"], frame["next"]), reward, rewards)
            child = frames[depth]
            child["payoff"] = frame["payoff"] + rewards[0]
            copy_into(child["sequences"], frame["sequences"])
            if frame["count"] > 1:
                child["sequences"][mover] = frame["first"] + frame["next"]
            frame["next"] += 1


@kernel
def _first_sequence(observation: Array, seat: int, frame: Record, found: _Found) -> int:
    """Find the information set, or number it if it is new."""
    tally, slots = found.tallies[0], found.slots
    key = key_of(observation)
    place: Any = np.int64((key >> np.uint64(32)) * np.uint64(len(slots)) >> np.uint64(32))
    while slots[place]["first"] != 0 and slots[place]["key"] != key:
        place = place + 1 if place + 1 < len(slots) else 0
    slot = slots[place]
    if slot["first"] == 0:
        tally["infosets"] += 1
        slot["key"], slot["first"] = key, NONE
        if frame["count"] > 1:
            slot["first"] = tally["sequences"][seat] + 1
            infoset = found.infosets[seat, tally["choices"][seat]]
            infoset["key"], infoset["parent"] = key, frame["sequences"][seat]
            infoset["first"], infoset["legal"] = slot["first"], frame["legal"]
            if found.observations.shape[1]:
                copy_into(found.observations[seat, tally["choices"][seat]], observation)
            tally["choices"][seat] += 1
            tally["sequences"][seat] += frame["count"]
    return slot["first"]
