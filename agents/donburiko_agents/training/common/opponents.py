"""Fixed opponents of any kind for a `Collector`, which itself plays only policies."""

from collections.abc import Sequence

import numpy as np

from donburiko_agents.arena.play import reseed
from donburiko_agents.arena.table import NOBODY, Table
from donburiko_agents.entrants import AgentLike, enter_all
from donburiko_env.agent import remembers
from donburiko_env.batch import BatchEnv
from donburiko_env.core.random_keys import CHOICES, streams
from donburiko_env.rules import Rules


class Opponents:
    """Agents to train against. Each is anything that `load` takes, so it may have memory, or only name a move."""

    def __init__(self, agents: Sequence[AgentLike], rules: Rules, seed: int) -> None:
        entrants = enter_all(agents, rules, seed)
        self.agents = [entrant.agent for entrant in entrants]
        self.need_histories = any(map(remembers, self.agents))
        self._names = [entrant.name for entrant in entrants]
        self._rules = rules

    def seated(self, seating: np.ndarray, seed: int, reward: str) -> Table:
        """New games, in the table's `batch`. `seating` is (games, seats) indices of opponents, or else negative."""
        histories = self.need_histories
        batch = BatchEnv(self._rules, len(seating), seed, reward, autoreset=False, threads=1, histories=histories)
        return self.seated_at(batch, seating, seed)

    def seated_at(self, batch: BatchEnv, seating: np.ndarray, seed: int) -> Table:
        """The same for a batch of your own, which keeps histories if they `need_histories`."""
        reseed(self.agents, seed)  # since no checkpoint holds their generators
        table = Table(batch, self.agents, streams(seed, CHOICES, np.arange(len(seating))), self._names)
        table.seating[:] = np.maximum(seating, NOBODY)
        return table

    def actions(self, table: Table, live: np.ndarray | None = None) -> np.ndarray | None:
        """What `Collector.step` takes: the opponents' next actions, or None if none of them is to move.

        Given the collector's `live` games, they leave all others.
        """
        if not self.agents:
            return None
        if live is not None:
            table.seating[np.setdiff1d(np.arange(len(table.seating)), live)] = NOBODY
        return next(table.turns()) if (table.movers() != NOBODY).any() else None
