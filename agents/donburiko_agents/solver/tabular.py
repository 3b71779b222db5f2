"""An agent that looks its policy up by information set, and its file: a solved game, or a best response."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.results.tensor_files import blame_file, check_format, check_version, digest, write_tensors
from donburiko_agents.solver.keys import key_of, sort_rows
from donburiko_agents.solver.tree import Choices, Tree
from donburiko_agents.solver.values import plan_of
from donburiko_env.actions import FIVES, NUM_ACTIONS, TAKE, hides, kind_played, play_action, row_of
from donburiko_env.core.legal import nth_action
from donburiko_env.core.observation import OBSERVATION_SIZE, OBSERVATION_VERSION
from donburiko_env.jit import Array, entry_point, kernel
from donburiko_env.rules import MAX_ROWS, RulesLike, as_rules
from donburiko_env.utils import PathLike

FORMAT = "tabular"
VERSION = 1
_TYPES = {"keys": np.uint64, "starts": np.uint32, "counts": np.uint8, "actions": np.uint8, "weights": np.float32}

Entries = dict[str, np.ndarray]
NO_ENTRIES: Entries = {name: np.empty(0, kind) for name, kind in _TYPES.items() if name != "starts"}


class TabularPolicy(PolicyAgent):
    """Information set `keys[i]` has `counts[i]` of `actions` with their `weights`, from `starts[i]` on.

    A set that is not listed gets every open move alike: it has one move, or the policy never reaches it.
    With `sorted_rows`, the table holds only observations whose rows are in rising order of starting card.
    """

    def __init__(
        self, table: Entries, rules: RulesLike, sorted_rows: bool, about: dict[str, Any], seed: int | None = 0
    ) -> None:
        super().__init__(rules, seed)
        self.sorted_rows = bool(sorted_rows)
        self.about = about
        self._table = {name: np.require(table[name], requirements=["C", "W"]) for name in _TYPES}
        keys, starts, counts, actions, weights = self._table.values()
        if any(array.dtype != _TYPES[name] or array.ndim != 1 for name, array in self._table.items()):
            raise ValueError("its arrays have the wrong types")
        if not (len(keys) == len(starts) == len(counts) and (keys[1:] > keys[:-1]).all()):
            raise ValueError("its keys are not distinct and in order, one for each information set")
        if len(actions) != len(weights) or (starts.astype(np.int64) + counts > len(actions)).any():
            raise ValueError("it points past its own actions")
        if (actions >= NUM_ACTIONS).any() or not ((weights >= 0) & (weights <= 1)).all():
            raise ValueError("it holds something other than actions and probabilities")

    @classmethod
    def assemble(
        cls, parts: Iterable[Entries], rules: RulesLike, sorted_rows: bool, about: dict[str, Any]
    ) -> "TabularPolicy":
        parts = list(parts)
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        table["starts"] = (np.cumsum(table["counts"], dtype=np.int64) - table["counts"]).astype(np.uint32)
        order = np.argsort(table["keys"])
        table |= {name: table[name][order] for name in ("keys", "starts", "counts")}
        return cls(table, rules, sorted_rows, about)

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = self.listed(observations)
        _mask(masks, probabilities)
        return probabilities

    def listed(self, observations: np.ndarray) -> np.ndarray:
        """The table's own weights for each action, which are all zero in a set that is not listed."""
        weights = np.zeros((len(observations), NUM_ACTIONS))
        rows = self.rules.rows if self.sorted_rows else 0
        scratch = np.empty(OBSERVATION_SIZE, np.int8), np.empty((2, MAX_ROWS), np.int64)
        _look_up(observations, rows, tuple(self._table.values()), scratch, weights)
        return weights

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._table.values())

    @property
    def sha256(self) -> str:
        return digest(self._table)

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT, "version": VERSION, "observation_version": OBSERVATION_VERSION}
        header |= {"rules": self.rules.to_dict(), "sorted_rows": self.sorted_rows, "about": self.about}
        write_tensors(path, header, self._table)

    @classmethod
    def from_tensors(
        cls, path: PathLike, header: dict[str, Any], tensors: Entries, rules: RulesLike, seed: int | None
    ) -> "TabularPolicy":
        check_format(path, header, FORMAT, VERSION)
        check_version(path, header, "observation_version", OBSERVATION_VERSION)
        with blame_file(path):
            agent = cls(tensors, header["rules"], header["sorted_rows"], header["about"], seed)
        if agent.rules != as_rules(rules):
            raise ValueError(f"{path} is a policy for other rules: it has {agent.rules.differences(as_rules(rules))}")
        return agent


def entries(tree: Tree, seat: int, policy: np.ndarray) -> Entries:
    """One seat's part of a table: the actions that the policy takes, in the sets that it reaches."""
    choices = tree.seats[seat]
    taken = plan_of(choices, policy) > 0
    taken[: tree.root_sets[seat] + 1] = False
    counts = np.diff(np.cumsum(taken)[choices.starts - 1]).astype(np.uint8)
    return {
        "keys": tree.keys(seat, np.flatnonzero(counts)),
        "counts": counts[counts > 0],
        "actions": actions_of(choices)[taken],
        "weights": policy[taken].astype(np.float32),
    }


def actions_of(choices: Choices) -> np.ndarray:
    """The action of each sequence."""
    actions = np.zeros(choices.sequences, np.uint8)
    _list_actions(choices.legal, choices.starts, actions)
    return actions


@entry_point
def _list_actions(legal: Array, starts: Array, actions: Array) -> None:
    for infoset in range(len(legal)):
        for sequence in range(starts[infoset], starts[infoset + 1]):
            actions[sequence] = nth_action(legal[infoset], sequence - starts[infoset])


@entry_point
def _look_up(observations: Array, rows_to_sort: int, table: tuple, scratch: tuple, listed: Array) -> None:
    (keys, starts, counts, actions, weights), (observation, orders) = table, scratch
    places, origins = orders[0], orders[1]
    for index in range(len(observations)):
        for place in range(MAX_ROWS):
            places[place] = place
        if rows_to_sort:
            sort_rows(observations[index], rows_to_sort, observation, places)
        for place in range(MAX_ROWS):
            origins[places[place]] = place
        key = key_of(observation if rows_to_sort else observations[index])
        found = np.searchsorted(keys, key)
        if found < len(keys) and keys[found] == key:
            for entry in range(starts[found], starts[found] + counts[found]):
                listed[index, _moved(np.int64(actions[entry]), origins)] = weights[entry]


@entry_point
def _mask(masks: Array, probabilities: Array) -> None:
    for index in range(len(masks)):
        mask, row, total = masks[index], probabilities[index], 0.0
        for action in range(NUM_ACTIONS):
            row[action] *= mask[action]
        for fallback in range(3):  # to the open moves, and then to any
            for action in range(NUM_ACTIONS):
                if fallback and mask[action] and (fallback == 2 or not hides(action)):
                    row[action] = 1.0
                total += row[action]
            if total > 0:
                break
        for action in range(NUM_ACTIONS):
            row[action] /= total


@kernel
def _moved(action: Any, rows: Array) -> int:
    """The same action, on row `rows[r]` in place of row `r`."""
    if action < TAKE:
        return play_action(kind_played(action), rows[row_of(action)], hides(action))
    return TAKE + rows[row_of(action)] if action < FIVES else action
