"""One opening's game tree, walked by the engine into flat arrays, in sequence form.

A seat's *sequence* is an information set with one of its actions; sequence 0 is the empty one. Information sets with a
single action are counted but not stored. Each end of the game adds its payoff to the pair of sequences that led there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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


@dataclass(frozen=True)
class Choices:
    """One seat's information sets that have a choice, each after its parent's."""

    parents: np.ndarray  # the sequence that leads to each
    starts: np.ndarray  # set `i` has the sequences from `starts[i]` to `starts[i + 1]`
    keys: np.ndarray
    legal: np.ndarray  # packed; the sequences are its actions in rising order
    observations: np.ndarray  # with no rows unless they were asked for

    @property
    def sequences(self) -> int:
        return int(self.starts[-1])


@dataclass(frozen=True)
class Tree:
    opening: Opening
    seats: tuple[Choices, Choices]
    ends: np.ndarray
    scale: float  # the probability of one way to deal the hands, given the opening
    nodes: int  # decisions and ends
    infosets: int


def build(rules: Rules, opening: Opening, reward: str, honest: Sequence[int] = (), observations: bool = False) -> Tree:
    """Seats in `honest` may not hide a card."""
    decks, ways = deals(rules, opening)
    barred = np.array([seat in honest for seat in range(2)])
    stack = new_states(rules, MAX_ROUND_ACTIONS + 1), np.zeros(MAX_ROUND_ACTIONS + 1, _FRAME), np.zeros(2)

    def walk(slots: int, choices: int, ends: int) -> tuple[Record, np.ndarray, np.ndarray, np.ndarray]:
        tally, infosets, found = np.zeros(1, _TALLY), np.empty((2, choices), _INFOSET), np.empty(ends, END)
        seen = np.empty((2, choices if observations else 0, OBSERVATION_SIZE), np.int8)
        outputs = tally, np.zeros(slots, _SLOT), infosets, seen, found, np.empty(OBSERVATION_SIZE, np.int8)
        _walk(decks, ways, barred, reward_code(reward), stack, outputs)
        return tally[0], infosets, seen, found

    # A first walk only counts. Its nodes bound the information sets, and pages that stay unused cost no memory.
    bounds = walk(0, 0, 0)[0]
    tally, infosets, seen, ends = walk(
        int(bounds["nodes"] - bounds["ends"]) * 5 // 4 + 1, bounds["choices"].max(), bounds["ends"]
    )

    def choices_of(seat: int) -> Choices:
        own = infosets[seat, : tally["choices"][seat]]
        starts = np.append(own["first"], np.int32(tally["sequences"][seat] + 1))
        return Choices(own["parent"].copy(), starts, own["key"].copy(), own["legal"].copy(), seen[seat, : len(own)])

    return Tree(
        opening, (choices_of(0), choices_of(1)), ends, 1 / int(ways.sum()), int(tally["nodes"]), int(tally["infosets"])
    )


@entry_point
def _walk(decks: Array, ways: Array, barred: Array, reward: int, stack: tuple, outputs: tuple) -> None:
    """Depth first, with a state and a frame for each depth. With no `slots`, it only counts."""
    (states, frames, rewards), (tallies, slots, infosets, seen, ends, observation) = stack, outputs
    tally, counting = tallies[0], len(slots) == 0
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
                        end = ends[tally["ends"]]
                        copy_into(end["sequences"], frame["sequences"])
                        end["payoff"], end["ways"] = frame["payoff"] * ways[deck], ways[deck]
                    tally["ends"] += 1
                elif counting:
                    tally["choices"][mover] += frame["count"] > 1
                else:
                    observe(state, mover, observation)
                    frame["first"] = _first_sequence(observation, mover, frame, tally, slots, infosets, seen)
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
def _first_sequence(
    observation: Array, seat: int, frame: Record, tally: Record, slots: Array, infosets: Array, seen: Array
) -> int:
    """Find the information set, or number it if it is new."""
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
            infoset = infosets[seat, tally["choices"][seat]]
            infoset["key"], infoset["parent"] = key, frame["sequences"][seat]
            infoset["first"], infoset["legal"] = slot["first"], frame["legal"]
            if seen.shape[1]:
                copy_into(seen[seat, tally["choices"][seat]], observation)
            tally["choices"][seat] += 1
            tally["sequences"][seat] += frame["count"]
    return slot["first"]
