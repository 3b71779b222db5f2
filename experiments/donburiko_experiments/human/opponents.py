"""Agents as a person meets them: asked for one move at a time, or for advice."""

import contextlib
import threading
from collections.abc import Iterator

import numpy as np

from donburiko_agents import AgentError
from donburiko_agents.arena.table import Memories, ask_move, tell_ending
from donburiko_agents.base.policy import checked, draw, trusting
from donburiko_agents.entrants import AgentLike, enter_all, name_of, tidy_name
from donburiko_agents.pretrained.champions import has_champion
from donburiko_env import Game, Rules, action_text
from donburiko_env.agent import has_policy, remembers
from donburiko_env.core.random_keys import as_seed
from donburiko_env.history import Event
from donburiko_experiments.replays.probabilities import MoveProbs, by_move

HARDEST = "champion+search"


def strongest(rules: Rules) -> str:
    """The champion, or where there is none the agent that needs no training for the rules."""
    return "champion" if has_champion(rules) else "search"


class Opponent:
    """One agent, which may sit in several seats and games. It is asked by one thread at a time."""

    def __init__(self, agent: AgentLike, rules: Rules, seed: int | None = 0) -> None:
        self.name = tidy_name(name_of(agent))
        self.agent = enter_all([agent], rules, as_seed(seed))[0].agent  # never given the seed that deals the cards
        self.lock = threading.Lock()

    def choose(self, game: Game, random: np.random.Generator, memories: Memories) -> tuple[int, MoveProbs | None]:
        """The mover's action, with the probabilities that it was drawn from if the agent has a policy."""
        seat = game.current_player
        seen = game.observe(seat)
        with self._asking():
            if not has_policy(self.agent):
                return ask_move(self.agent, seen, seat, lambda: game.history(seat), memories), None
            observations, masks = seen["observation"][None], seen["action_mask"][None]
            keys = random.integers(1, 2**64, 1, np.uint64)
            probs = checked(trusting(self.agent, game.rules)(observations, masks.copy(), keys), masks)
            return int(draw(probs, random.random(1))[0]), by_move(probs[0])

    def finish(self, seat: int, history: list[Event], memories: Memories) -> None:
        """Tell an agent with memory how the game ended."""
        if remembers(self.agent):
            with self._asking():
                tell_ending(self.agent, seat, history, memories)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            with self.lock:
                yield
        except (Exception, SystemExit) as error:
            raise AgentError(f"agent {self.name!r} failed: {type(error).__name__}: {error}") from error

    def advise(self, game: Game) -> MoveProbs:
        """What it would do in the mover's place. Its random key is fixed, so as to tell nothing of the seed."""
        action, probs = self.choose(game, np.random.default_rng(0), {})
        return probs or {action_text(action): 1.0}
