"""A population of opponents that differ in how they bluff, and in what they make of a bluff."""

import numpy as np

from donburiko_agents.base.policy import PolicyAgent
from donburiko_agents.scripted.planners import DEFAULT_RATE, Bluffer, Honest
from donburiko_env.actions import TAKE
from donburiko_env.cards import HIDDEN
from donburiko_env.core.observation import fields
from donburiko_env.rules import MAX_ROWS, RulesLike
from donburiko_env.utils.checks import one_of

STYLES = ("baiter", "stasher", "thief", "wary")
_ALWAYS = 50.0  # a score above that of any open move that doesn't win the game
_NEVER = -1e6  # a score below them all


class Style(PolicyAgent):
    """Follows its habit at the bluffer's usual rate, and otherwise plays like `Honest`.

    `baiter` makes a bait wherever it can, and `stasher` a stash. `thief` takes a row in which another player has
    hidden a card, and `wary` leaves such rows alone.
    """

    def __init__(self, rules: RulesLike = "standard", seed: int | None = 0, style: str | None = None) -> None:
        super().__init__(rules, seed)
        if style is None:
            raise ValueError(f"name a style, as in style:baiter. They are {', '.join(STYLES)}")
        self.style = one_of("style", style, STYLES)
        self._script: Bluffer = Honest(self.rules)
        if self.style in ("baiter", "stasher"):
            self._script = Bluffer(self.rules)
            weights = self._script.weights
            weights["bait"], weights["stash"] = (_ALWAYS, _NEVER) if self.style == "baiter" else (_NEVER, _ALWAYS)

    @property
    def name(self) -> str:
        return f"style:{self.style}"

    def probabilities(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = self._script.probabilities(observations, masks)
        if self._script.rate:
            return probabilities
        blind = np.zeros_like(masks)
        blind[:, TAKE : TAKE + MAX_ROWS] = (fields(observations)["cards"] == HIDDEN).any(axis=2)
        blind &= masks
        allowed = blind if self.style == "thief" else masks - blind
        some = np.flatnonzero(blind.any(axis=1) & allowed.any(axis=1))
        habit = self._script.probabilities(observations[some], allowed[some])
        probabilities[some] += DEFAULT_RATE * (habit - probabilities[some])
        return probabilities
