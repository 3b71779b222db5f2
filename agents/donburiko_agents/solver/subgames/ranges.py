"""Each seat's private states in some public states, and its reach: its own probability of playing to them."""

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.base.repeats import distinct
from donburiko_agents.solver.subgames.secrets import (
    PRIVATE_STATE,
    hidden_in,
    legal_with,
    observations_of,
    place_private_state,
    with_card,
)
from donburiko_agents.solver.subgames.worlds import PublicStates
from donburiko_agents.solver.values import BATCH
from donburiko_env.actions import TAKE, hides, kind_played, play_action, row_of
from donburiko_env.core import engine
from donburiko_env.core.batch_kernels import observe_seats
from donburiko_env.core.legal import masks_of
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_SIZE, fields, observe
from donburiko_env.core.state import new_states
from donburiko_env.core.worlds import MAX_ROUND_ACTIONS, open_round
from donburiko_env.jit import Array, Record, as_record, copy_into, entry_point, kernel, record_type

_DECISION = record_type(legal="i4", action="i1", mover="i1", turn="i1", observation=("i1", OBSERVATION_SIZE))
_MOVE = record_type(legal="i4", action="i4", private_state="i4")


class Ranges:
    """The private states that occur in `worlds`, whose public states are `roots`, in rising order.

    `private_states[seat]` lists each once, and `indices[:, seat]` says which of them each world has.
    """

    def __init__(self, public: PublicStates, worlds: np.ndarray, roots: np.ndarray) -> None:
        self.public = public
        self.worlds = worlds
        self.roots = roots
        self.private_states = []
        self.indices = np.empty((len(worlds), public.rules.players), np.int64)
        for seat in range(public.rules.players):
            states = np.empty(len(worlds), PRIVATE_STATE)
            states["hidden"] = worlds["hidden"] & public.places["turns_of"][roots, seat]
            states["hidden"] |= public.places["shown_hidden"][roots]
            states["hand"] = worlds["hands"][:, seat]
            states["public"] = roots
            first, self.indices[:, seat] = distinct(states.view(np.int8).reshape(-1, PRIVATE_STATE.itemsize))
            self.private_states.append(states[first])

    @classmethod
    def of_all_worlds(cls, public: PublicStates) -> "Ranges":
        return cls(public, public.worlds(), np.arange(len(public.states)).repeat(public.world_counts))

    def only(self, kept: np.ndarray) -> "Ranges":
        """Of the worlds that a boolean mask keeps. A public state that is left with none goes too."""
        if kept.all():
            return self
        left, roots = np.unique(self.roots[kept], return_inverse=True)
        return Ranges(self.public.select(left), self.worlds[kept], roots)

    def gives(self, observation: np.ndarray) -> np.ndarray:
        """Which worlds give this observation to its seat."""
        seat = int(fields(observation)["seat"])
        roots = np.arange(len(self.public.states))
        views = np.empty((len(roots), OBSERVATION_SIZE), np.int8)
        observe_seats(self.public.states, roots, np.full(len(roots), seat), views)
        seen = observations_of(self.private_states[seat], views)
        return (seen == observation).all(axis=1)[self.indices[:, seat]]

    def reach(self, policy: Policy, seat: int) -> np.ndarray:
        """For each world, the probability that `policy` in this seat makes the moves that the seat has made."""
        public = self.public
        states = self.private_states[seat]
        room = len(states) * (public.rules.hand_size + 2)  # every card, a take and a choice of fives
        seen = np.empty((room, OBSERVATION_SIZE), np.int8)
        moves = np.empty(room, _MOVE)
        roots = public.observations, public.states, public.places
        scratch = new_states(public.rules), np.zeros(MAX_ROUND_ACTIONS, _DECISION)
        moves = moves[: _list_moves(roots, states, seat, scratch, seen, moves)]
        first, which = distinct(seen[: len(moves)])
        probs = np.empty(len(moves))
        for start in range(0, len(first), BATCH):
            some = first[start : start + BATCH]
            answers = policy(seen[some], masks_of(moves["legal"][some]))
            answered = np.flatnonzero((start <= which) & (which < start + BATCH))
            probs[answered] = answers[which[answered] - start, moves["action"][answered]]
        reach = np.ones(len(states))
        np.multiply.at(reach, moves["private_state"], probs)
        return reach[self.indices[:, seat]]


@entry_point
def _list_moves(roots: tuple, private_states: Array, seat: int, scratch: tuple, seen: Array, moves: Array) -> int:
    """Each move that the seat made in each private state, from its last to its first, as it saw them."""
    publics, states, all_places = roots
    spare, path = scratch
    count = 0
    for index in range(len(private_states)):
        root = private_states[index]["public"]
        places = all_places[root]
        if index == 0 or root != private_states[index - 1]["public"]:
            _replay(publics[root], states[root], places, spare[0], path)
        hand = int(private_states[index]["hand"])
        hidden = private_states[index]["hidden"]
        for step in range(places["action_count"] - 1, -1, -1):
            decision = path[step]
            if decision["mover"] != seat:
                continue
            action = int(decision["action"])
            if hides(action):
                action = play_action(hidden_in(hidden, int(decision["turn"])), row_of(action), 1)
            if action < TAKE:
                hand = with_card(hand, kind_played(action))
            copy_into(seen[count], decision["observation"])
            place_private_state(seen[count], hand, hidden)
            moves[count]["legal"] = legal_with(decision["legal"], hand)
            moves[count]["action"] = action
            moves[count]["private_state"] = index
            count += 1
    return count


@kernel
def _replay(public: Array, world: Record, places: Record, state: Record, path: Array) -> None:
    """Play the round again in one of its worlds, and note each decision."""
    open_round(state, as_record(public, OBSERVATION), np.uint64(0))
    engine.deal_from(state, world["deck"])
    for step in range(places["action_count"]):
        decision = path[step]
        observe(state, state["mover"], decision["observation"])
        decision["legal"] = state["legal"]
        decision["mover"] = state["mover"]
        decision["turn"] = state["turn_count"]
        decision["action"] = places["actions"][step]
        engine.step(state, int(decision["action"]))
