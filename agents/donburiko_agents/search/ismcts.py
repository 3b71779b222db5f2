"""`search:N`: information set Monte Carlo tree search (IS-MCTS; Cowling, Powley and Whitehouse, 2012)."""

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.search.tree import new_tree, search
from donburiko_env.core.random_keys import SEARCH, streams
from donburiko_env.jit import run_in_slices, thread_count
from donburiko_env.rules import RulesLike
from donburiko_env.utils import whole_number

MAX_SIMULATIONS = 10_000_000
_SIMULATIONS_A_CALL = 200_000  # compiled code can't be interrupted, so it returns this often


class Search(PolicyAgent):
    """Runs `simulations` for each move, each in a world drawn from its observation and to the end of the round.

    In play, each move has a fresh random key. For `policy`, the key follows from the seed and the observation, which
    makes it one fixed function that can be analysed exactly. Neither depends on the number of threads.
    """

    def __init__(
        self, rules: RulesLike = "standard", seed: int | None = 0, simulations: int = 2000, threads: int | None = None
    ) -> None:
        super().__init__(rules, seed)
        self.simulations = whole_number("search's simulations", simulations, 1, MAX_SIMULATIONS)
        self.threads = None if threads is None else whole_number("threads", threads, 1)

    @property
    def name(self) -> str:
        return f"search:{self.simulations}"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self.in_play(observations, masks, np.zeros(len(masks), np.uint64))

    def in_play(self, observations: np.ndarray, masks: np.ndarray, luck: np.ndarray) -> np.ndarray:
        keys = streams(self.seed, SEARCH, 0) ^ luck
        actions = np.empty(len(masks), np.int64)
        threads = thread_count(self.threads)
        rows = max(1, _SIMULATIONS_A_CALL // self.simulations)
        for start in range(0, len(masks), rows * threads):
            part = [array[start : start + rows * threads] for array in (observations, masks, keys, actions)]
            run_in_slices(self._search, len(part[0]), min(threads, len(part[0])), *part)
        probabilities = np.zeros(masks.shape)
        probabilities[np.arange(len(masks)), actions] = 1
        return probabilities

    def _search(self, start: int, stop: int, *arrays: np.ndarray) -> None:
        search(new_tree(self.rules, self.simulations), self.simulations, *(array[start:stop] for array in arrays))
