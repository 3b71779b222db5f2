"""Per-seat trajectories, for people who write their own learner."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.table import Table
from donburiko_env import BatchEnv
from donburiko_env.actions import WAIT
from donburiko_env.history import Event, Play, Showdown, Take

_PER_DECISION = ("observations", "masks", "actions", "probabilities", "rewards", "states")


@dataclass(frozen=True, eq=False)
class Trajectory:
    """One seat's decisions in one game. Its rewards sum to that seat's result."""

    game: int
    seat: int
    agent: int  # an index into the agents given
    observations: np.ndarray
    masks: np.ndarray
    actions: np.ndarray
    probabilities: np.ndarray  # with which each action was drawn; NaN for an agent with no policy
    rewards: np.ndarray  # all that came from each decision to the seat's next, and to the first all that came before
    states: np.ndarray  # the whole state at each decision, for a critic; without `states=True`, no columns
    final_observation: np.ndarray


@dataclass(frozen=True, eq=False)
class Trajectories(Sequence[Trajectory]):
    """Trajectories end to end in flat arrays: number `i` is rows `starts[i]` to `starts[i + 1]`.

    Index or iterate it for one `Trajectory` at a time. A seat that never moved has none.
    """

    starts: np.ndarray
    games: np.ndarray  # this and the next three have a row for each trajectory
    seats: np.ndarray
    agents: np.ndarray
    final_observations: np.ndarray
    observations: np.ndarray  # this and the rest have a row for each decision
    masks: np.ndarray
    actions: np.ndarray
    probabilities: np.ndarray
    rewards: np.ndarray
    states: np.ndarray
    batch: BatchEnv  # the finished games

    def __len__(self) -> int:
        return len(self.games)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        index = range(len(self))[index]
        rows = slice(self.starts[index], self.starts[index + 1])
        return Trajectory(
            game=int(self.games[index]),
            seat=int(self.seats[index]),
            agent=int(self.agents[index]),
            final_observation=self.final_observations[index],
            **{name: getattr(self, name)[rows] for name in _PER_DECISION},
        )

    def __iter__(self) -> Iterator[Trajectory]:
        return map(self.__getitem__, range(len(self)))

    @property
    def dones(self) -> np.ndarray:
        """Which decisions are the last of their trajectory."""
        dones = np.zeros(len(self.actions), np.bool_)
        dones[self.starts[1:] - 1] = True
        return dones

    def history(self, index: int) -> list[Event]:
        """All that trajectory `index`'s seat saw, if collected with `histories=True`."""
        return self.batch.history(self.games[index], self.seats[index])

    def history_by_decision(self, index: int) -> list[list[Event]]:
        """For each of that trajectory's decisions, the events since the one before: what `decide` would be told."""
        events = self.history(index)
        seat = self.seats[index]
        own = [place for place, event in enumerate(events) if _decider(event) == seat]
        return [events[start:stop] for start, stop in itertools.pairwise([0, *own])]


def _decider(event: Event) -> int | None:
    """Whose decision this is the first event of. A showdown follows a choice only if there were wild acorns."""
    chosen = isinstance(event, Play | Take) or (isinstance(event, Showdown) and event.fives is not None)
    return getattr(event, "player", None) if chosen else None


def trajectories_at(table: Table, states: bool) -> Trajectories:
    """Play the table's games to their ends."""
    batch = table.batch
    players = table.batch.rules.players
    earned = np.zeros((batch.num_games, players))
    steps = []
    for actions in table.turns():
        live = np.flatnonzero(actions != WAIT)
        seats = batch.players[live]
        steps.append(
            {
                "owners": live * players + seats,
                "observations": batch.observations[live],
                "masks": batch.masks[live],
                "actions": actions[live],
                "probabilities": table.probs[live],
                "earned": earned[live, seats],
                "states": batch.state(seats, live) if states else np.empty((len(live), 0), np.int8),
            }
        )
        earned += batch.step(actions)[0]
    order = np.argsort(np.concatenate([step["owners"] for step in steps]), kind="stable")
    columns = {name: np.concatenate([step[name] for step in steps])[order] for name in steps[0]}
    owners, firsts = np.unique(columns.pop("owners"), return_index=True)
    starts = np.append(firsts, len(order))
    (which, seats) = np.divmod(owners, players)
    before = columns.pop("earned")
    after = np.roll(before, -1)
    before[firsts] = 0
    after[starts[1:] - 1] = earned[which, seats]
    finals = batch.observe(seats, which)
    return Trajectories(
        starts, which, seats, table.seating[which, seats], finals, rewards=after - before, batch=batch, **columns
    )
