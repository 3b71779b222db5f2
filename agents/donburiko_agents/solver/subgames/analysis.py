"""What `solve`, `exploitability` and `+resolve` share: a subgame's tree, an agent's policy in it, and tables."""

import numpy as np

from donburiko_agents.base.policy import Policy
from donburiko_agents.solver.size import TooLargeError, memory_at_hand
from donburiko_agents.solver.subgames.dominance import Undominated
from donburiko_agents.solver.subgames.public_tree import PublicTrees
from donburiko_agents.solver.subgames.ranges import BATCH
from donburiko_agents.solver.subgames.subgame import Subgame
from donburiko_agents.solver.tabular import Entries, actions_of
from donburiko_agents.solver.values import normalised, plan_of
from donburiko_env.core.legal import masks_of
from donburiko_env.jit import Array, entry_point
from donburiko_env.render.words import rules_name
from donburiko_env.rules import Rules

_BYTES_A_HISTORY = 150  # of a tree and a search in it, measured with a margin


def game_name(rules: Rules, public_observation: list[int] | None) -> str:
    return rules_name(rules) if public_observation is None else f"a subgame of {rules_name(rules)}"


def tree_of(part: Subgame, reward: str) -> PublicTrees:
    """With the worlds weighted by their posterior, so that values are given the public state."""
    if part.rules.players != 2:
        raise ValueError(f"exact analysis needs 2 players, but this subgame has {part.rules.players}")
    if part.is_sample:
        raise ValueError("exact analysis needs every world, but this subgame is a sample: raise its max_worlds")
    if not part.ranges.public.states[0]["legal"]:
        raise ValueError("this subgame has no move left: its game is over")
    weights = part.posterior()
    histories = float(part.ranges.public.histories[0] * np.mean(weights > 0))
    size = f"about {histories:,.0f} histories, which need {histories * _BYTES_A_HISTORY / 1e9:,.1f} GB"
    if histories > part.max_histories:
        raise TooLargeError(
            f"this subgame has {size}, and max_histories is {part.max_histories:,}: "
            "give subgame a larger max_histories, or start later in the round"
        )
    if histories * _BYTES_A_HISTORY > (free := memory_at_hand()):
        raise TooLargeError(f"this subgame has {size}, and {free / 1e9:,.1f} GB is free: start later in the round")
    return PublicTrees(part.ranges.only(weights > 0), weights[weights > 0], reward)


def policy_in(trees: PublicTrees, seat: int, policy: Policy, left: Undominated | None = None) -> np.ndarray:
    """An agent's probability for each sequence. It is asked only in the sets that its own moves lead to.

    In what is `left` of the trees, it plays a better action in place of each dominated one.
    """
    whole = trees.whole.tree.seats[seat]
    choices = whole if left is None else left.forest.tree.seats[seat]
    origins = np.arange(len(whole.parents), dtype=np.int32) if left is None else left.origins[seat]
    renamed = np.arange(whole.sequences, dtype=np.int32) if left is None else left.renamed[seat]
    weights = np.zeros(choices.sequences)
    weights[0] = 1
    waiting = np.arange(len(choices.parents))
    while (is_reached := weights[choices.parents[waiting]] > 0).any():
        reached = waiting[is_reached]
        waiting = waiting[~is_reached]
        is_forced = choices.starts[reached + 1] - choices.starts[reached] == 1
        weights[choices.starts[reached[is_forced]]] = 1
        asked = origins[reached[~is_forced]].astype(np.int64)
        for start in range(0, len(asked), BATCH):
            some = asked[start : start + BATCH]
            masks = masks_of(whole.legal[some])
            probs = policy(trees.observations(seat, some), masks)
            _add_probs(probs[masks.view(np.bool_)], some, whole.starts, renamed, weights)
    return normalised(choices, weights)


@entry_point
def _add_probs(probs: Array, infosets: Array, starts: Array, renamed: Array, weights: Array) -> None:
    used = 0
    for infoset in infosets:
        for sequence in range(starts[infoset], starts[infoset + 1]):
            weights[renamed[sequence]] += probs[used]
            used += 1


def entries_in(trees: PublicTrees, seat: int, policy: np.ndarray) -> Entries:
    """As `entries`, for the sets below the roots."""
    choices = trees.whole.tree.seats[seat]
    taken = plan_of(choices, policy) > 0
    taken[: trees.whole.root_sets[seat] + 1] = False
    counts = np.diff(np.cumsum(taken)[choices.starts - 1]).astype(np.uint8)
    listed = np.flatnonzero(counts)
    return {
        "keys": trees.keys(seat, listed),
        "counts": counts[listed],
        "actions": actions_of(choices)[taken],
        "weights": policy[taken].astype(np.float32),
    }
