"""`nfsp`: neural fictitious self-play (Heinrich and Silver, 2016, arXiv:1603.01121), for any rules.

Before each game, each seat takes its best response with some probability, and otherwise its average policy. The
best response is learnt by Q-learning from every move, and the average policy imitates all past best responses.

It departs from the paper in four ways. All seats share the two networks. The reservoir holds the best response's own
choice, even where it explored, so that random moves stay out of the average. ε is constant. And in a game
of several rounds, Q-learning discounts each later round, with its rewards shaped by the points.
"""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from donburiko_agents.training import common


class NFSPSettings(common.DQNSettings):
    """For `nfsp`.

    Attributes:
        anticipatory: η, the probability that a seat plays its best response for a game.
    """

    anticipatory: Annotated[float, Field(gt=0, le=1)] = 0.25


class NFSP(common.BaseLearner):
    Settings = NFSPSettings
    settings: NFSPSettings

    def set_up(self) -> None:
        self.response = common.DQN(self.rules, self.settings, self.device)
        self.average = common.AveragePolicy(self.rules, self.settings, self.device)
        self.policy = self.average.layers

    def learn(self, random: np.random.Generator) -> common.Metrics:
        settings = self.settings
        responds = random.random((self.games, self.rules.players)) < settings.anticipatory
        policies = self.average.network().probabilities, self.response.network().sharpened().probabilities
        seating = responds.astype(int)
        exploration = settings.exploration * responds
        played = common.self_play(
            self.rules, policies, self.games, random, settings.reward, seating, exploration=exploration
        )
        best = responds[played.games, played.seats]
        self.response.remember(played, np.arange(len(best)), random)
        self.average.remember(played.observations[best], played.masks[best], played.probs[best], random)
        metrics = self.response.learn(random, self.done) | self.average.learn(random, self.done)
        return metrics | {"env_steps": played.env_steps}

    def parts(self) -> dict[str, Any]:
        return self.response.parts("response") | self.average.parts("average")
