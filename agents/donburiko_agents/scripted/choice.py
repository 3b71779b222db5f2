"""From a score for each action to probabilities."""

from donburiko_env.actions import FIVES, NUM_ACTIONS
from donburiko_env.core.scoring import row_payout, tally_of
from donburiko_env.jit import Array, Record, kernel

TIE = 1e-9
NEVER = -1e9  # the score of an action that is made only if the mask allows nothing better


@kernel
def best_score(scores: Array, mask: Array) -> float:
    best = NEVER
    for action in range(NUM_ACTIONS):
        if mask[action] and scores[action] > best:
            best = scores[action]
    return best


@kernel
def share_among_best(scores: Array, mask: Array, weight: float, probabilities: Array) -> None:
    """Add `weight` to `probabilities`, split evenly over the allowed actions with the best score."""
    bar = best_score(scores, mask) - TIE
    count = 0
    for action in range(NUM_ACTIONS):
        count += (mask[action] != 0) & (scores[action] >= bar)
    share = weight / count
    for action in range(NUM_ACTIONS):
        probabilities[action] += share if (mask[action] != 0) & (scores[action] >= bar) else 0.0


@kernel
def score_fives(rules: Record, observation: Record, scores: Array) -> None:
    tally = tally_of(observation["cards"][observation["took"][0]])
    for action in range(FIVES, NUM_ACTIONS):
        scores[action] = row_payout(rules, tally, action - FIVES)
