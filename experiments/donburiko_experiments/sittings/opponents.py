"""Agents as a person meets them: asked for one move at a time, or for advice."""

import threading
from typing import Any

import numpy as np

from donburiko_agents import AgentError
from donburiko_agents.champions import has_champion
from donburiko_agents.policy import checked, draw, has_policy, remembers, trusting
from donburiko_agents.registry import load_all, name_of, tidy_name
from donburiko_env import Game, IllegalActionError, Rules, action_number, action_text
from donburiko_env.chance import as_seed
from donburiko_experiments.replays.odds import Odds, as_odds

Memories = dict[int, tuple[Any, int]]  # by seat: an agent's memory, and how many events it has been told


def strongest(rules: Rules) -> str:
    """The champion, or where there is none the agent that needs no training for the rules."""
    return "champion" if has_champion(rules) else "search"


class Opponent:
    """One agent, which may sit in several seats and games. It is asked by one thread at a time."""

    def __init__(self, agent: Any, rules: Rules, seed: int | None = 0) -> None:
        self.name = tidy_name(name_of(agent))
        self.agent = load_all([agent], rules, as_seed(seed))[0]  # never given the seed that deals the cards
        self.lock = threading.Lock()

    def choose(self, game: Game, random: np.random.Generator, memories: Memories) -> tuple[int, Odds | None]:
        """The mover's action, with the probabilities that it was drawn from if the agent has a policy."""
        seat = game.current_player
        seen, legal = game.observe(seat), game.legal_actions()
        try:
            with self.lock:
                if has_policy(self.agent):
                    probabilities = self._policy(game, random.integers(1, 2**64, 1, np.uint64))
                    return int(draw(probabilities, random.random(1))[0]), as_odds(probabilities[0])
                if remembers(self.agent):
                    memory, told = memories.pop(seat) if seat in memories else (self.agent.new_memory(seat), 0)
                    events = game.history(seat)
                    action = action_number(self.agent.decide(memory, events[told:], seen))
                    memories[seat] = memory, len(events)
                else:
                    action = action_number(self.agent.act(seen))
            if action not in legal:
                raise IllegalActionError(f"'{action_text(action)}' ({action}) is illegal")
        except (Exception, SystemExit) as error:
            raise AgentError(f"agent {self.name!r} failed: {type(error).__name__}: {error}") from error
        return action, None

    def advise(self, game: Game) -> Odds:
        """What it would do in the mover's place. The luck is fixed, so that advice tells nothing of the game's seed."""
        action, odds = self.choose(game, np.random.default_rng(0), {})
        return odds or {action_text(action): 1.0}

    def _policy(self, game: Game, luck: np.ndarray) -> np.ndarray:
        seen = game.observe(game.current_player)
        observations, masks = seen["observation"][None], seen["action_mask"][None]
        return checked(trusting(self.agent, game.rules)(observations, masks.copy(), luck), masks)
