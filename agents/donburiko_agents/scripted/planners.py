"""`honest` and `bluffer`: they count cards and plan ahead, and differ only in whether they hide any."""

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.scripted.card_counting import READING, read
from donburiko_agents.scripted.choice import NEVER, best_score, score_fives, share_among_best
from donburiko_agents.scripted.outlook import OUTLOOK, score_alone, score_plays, score_takes, survey
from donburiko_agents.scripted.weights import tuned_weights
from donburiko_env.actions import NUM_ACTIONS, hides
from donburiko_env.core.observation import OBSERVATION
from donburiko_env.core.state import CHOOSING_FIVES, new_states
from donburiko_env.jit import Array, as_record, entry_point
from donburiko_env.rules import RulesLike

DEFAULT_RATE = 0.7
_LAST_RESORT = NEVER / 2  # any open move comes before hiding a card for no reason


class Bluffer(PolicyAgent):
    """Plays like `Honest`, but where a stash or a bait scores above every open move, it makes one at `rate`."""

    def __init__(self, rules: RulesLike = "standard", seed: int | None = 0, rate: float = DEFAULT_RATE) -> None:
        super().__init__(rules, seed)
        if not isinstance(rate, int | float | np.floating) or not 0 <= rate <= 1:
            raise ValueError(f"the bluffer's rate must be from 0 to 1, not {rate!r}")
        self.rate: float = float(rate)
        self.weights: np.ndarray = tuned_weights(self.rules.players)

    @property
    def name(self) -> str:
        return f"bluffer:{self.rate}" if self.rate else "honest"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        scratch = np.empty(1, READING), np.zeros(1, OUTLOOK), np.empty(NUM_ACTIONS), np.empty(NUM_ACTIONS)
        _plan(new_states(self.rules), self.weights, self.rate, (observations, masks), scratch, probabilities)
        return probabilities


class Honest(Bluffer):
    """Counts cards, weighs what each move leaves on the table, plans its solo finish, and never hides a card."""

    def __init__(self, rules: RulesLike = "standard", seed: int | None = 0) -> None:
        super().__init__(rules, seed, rate=0.0)


@entry_point
def _plan(states: Array, all_weights: Array, rate: float, given: tuple, scratch: tuple, probabilities: Array) -> None:
    (observations, masks) = given
    (readings, outlooks, scores, hiding) = scratch
    rules = states[0]["rules"]
    weights = all_weights[0]
    reading = readings[0]
    outlook = outlooks[0]
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        mask = masks[index]
        hidden = 0.0
        for action in range(NUM_ACTIONS):
            scores[action] = NEVER if hides(action) else _LAST_RESORT
        if observation["phase"] == CHOOSING_FIVES:
            score_fives(rules, observation, scores)
        else:
            read(rules, observation, reading)
            survey(rules, observation, reading, weights, outlook)
            if outlook["rivals"] == 0:
                score_alone(rules, observation, reading, weights, outlook, scores)
            else:
                score_takes(rules, observation, reading, weights, outlook, scores)
                score_plays(rules, observation, reading, weights, outlook, 0, scores)
                if rate > 0:
                    hiding[:] = NEVER
                    score_plays(rules, observation, reading, weights, outlook, 1, hiding)
                    if best_score(hiding, mask) > max(best_score(scores, mask), _LAST_RESORT):
                        hidden = rate
                        share_among_best(hiding, mask, hidden, probabilities[index])
        share_among_best(scores, mask, 1 - hidden, probabilities[index])
