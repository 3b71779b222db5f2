"""Public trees as flat arrays, which is the form that the solver reads."""

from dataclasses import dataclass

import numpy as np

from donburiko_agents.solver.tree import Tree
from donburiko_env.jit import record_type

# A public state in which the mover has a choice. Its sets run from `first` to `stop`, and its subtree ends at `after`.
NODE = record_type(first="i4", stop="i4", after="i4", mover="i4")


@dataclass(frozen=True)
class Forest:
    """Some public trees, whole or without their dominated actions. Lists are by seat.

    Sets, sequences and ends are numbered as in `solver/tree.py`, whose values and best responses therefore work here.
    """

    tree: Tree  # all of them as one game, with neither keys nor observations
    nodes: np.ndarray  # depth first
    root_nodes: np.ndarray  # where each tree's nodes start, and where the last one's stop
    root_sets: list[int]  # the first sets, with one action each: private state `i` of the roots has sequence `i + 1`
