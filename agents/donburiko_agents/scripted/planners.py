"""`honest` and `bluffer`: they count cards and plan ahead, and differ only in whether they hide any."""

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.scripted.card_counting import READING, InfoState, read
from donburiko_agents.scripted.choice import NEVER, best_score, score_fives, share_among_best
from donburiko_agents.scripted.outlook import OUTLOOK, score_alone, score_plays, score_takes, survey
from donburiko_agents.scripted.weights import tuned_weights
from donburiko_env.actions import NUM_ACTIONS, hides
from donburiko_env.core.observation import OBSERVATION
from donburiko_env.core.state import CHOOSING_FIVES, new_states
from donburiko_env.jit import Array, as_record, entry_point, record_type
from donburiko_env.rules import RulesLike

DEFAULT_RATE = 0.7
_LAST_RESORT = NEVER / 2  # any open move comes before hiding a card for no reason
_WORK = record_type(reading=READING, outlook=OUTLOOK, showing=("f8", NUM_ACTIONS), hiding=("f8", NUM_ACTIONS))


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
        _plan(new_states(self.rules), self.weights, self.rate, observations, masks, np.empty(1, _WORK), probabilities)
        return probabilities


class Honest(Bluffer):
    """Counts cards, weighs what each move leaves on the table, plans its solo finish, and never hides a card."""

    def __init__(self, rules: RulesLike = "standard", seed: int | None = 0) -> None:
        super().__init__(rules, seed, rate=0.0)


@entry_point
def _plan(
    states: Array, weights: Array, rate: float, observations: Array, masks: Array, works: Array, probabilities: Array
) -> None:
    rules = states[0]["rules"]
    outlook = works[0]["outlook"]
    scores = works[0]["showing"]
    hiding = works[0]["hiding"]
    for index in range(len(observations)):
        observation = as_record(observations[index], OBSERVATION)
        mask = masks[index]
        hidden = 0.0
        for action in range(NUM_ACTIONS):
            scores[action] = NEVER if hides(action) else _LAST_RESORT
        if observation["phase"] == CHOOSING_FIVES:
            score_fives(rules, observation, scores)
        else:
            info = InfoState(rules, observation, works[0]["reading"])
            read(info)
            if info.reading["rivals"] == 0:
                score_alone(info, weights[0], outlook, scores)
            else:
                survey(info, weights[0], outlook)
                score_takes(info, weights[0], outlook, scores)
                score_plays(info, weights[0], outlook, 0, scores)
                if rate > 0:
                    hiding[:] = NEVER
                    score_plays(info, weights[0], outlook, 1, hiding)
                    if best_score(hiding, mask) > max(best_score(scores, mask), _LAST_RESORT):
                        hidden = rate
                        share_among_best(hiding, mask, hidden, probabilities[index])
        share_among_best(scores, mask, 1 - hidden, probabilities[index])
