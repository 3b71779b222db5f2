"""`random` and `greedy`: the floor that any agent should clear."""

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.scripted.card_counting import READING, InfoState, expected_gain, read
from donburiko_agents.scripted.choice import score_fives, share_among_best
from donburiko_env.actions import NUM_ACTIONS, TAKE, hides
from donburiko_env.core.observation import OBSERVATION
from donburiko_env.core.scoring import show_earnings
from donburiko_env.core.state import CHOOSING_FIVES, hide_cost_of, new_states
from donburiko_env.jit import Array, as_record, entry_point
from donburiko_env.rules import MAX_ROWS


class Random(PolicyAgent):
    """Every legal action is equally likely."""

    name = "random"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return masks * (1 / np.count_nonzero(masks, axis=1, keepdims=True))


class Greedy(PolicyAgent):
    """The most points this turn, on average over the cards that it can't see. Ties are broken at random."""

    name = "greedy"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        _greedy(new_states(self.rules), observations, masks, np.empty(1, READING), np.zeros(NUM_ACTIONS), probabilities)
        return probabilities


@entry_point
def _greedy(
    states: Array, observations: Array, masks: Array, readings: Array, scores: Array, probabilities: Array
) -> None:
    rules = states[0]["rules"]
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        if observation["phase"] == CHOOSING_FIVES:
            score_fives(rules, observation, scores)
        else:
            info = InfoState(rules, observation, readings[0])
            read(info)
            cost = hide_cost_of(rules, observation["seat"])
            for action in range(TAKE):
                scores[action] = -cost if hides(action) else show_earnings(rules, observation["bank"])
            for row in range(MAX_ROWS):
                if masks[index, TAKE + row]:
                    scores[TAKE + row] = expected_gain(info, row)
        share_among_best(scores, masks[index], 1.0, probabilities[index])
