"""`TextGame` for TextArena. Importing this registers `Donburiko-v0`, and `Donburiko-v0-raw` with no wrapper."""

from typing import Any

import textarena as ta
from textarena.envs.registration import register_with_versions
from textarena.wrappers import LLMObservationWrapper

from donburiko_agents.seats.text_game import TextGame
from donburiko_env.rules import RulesLike


class DonburikoEnv(ta.Env):
    """TextArena's players are the seats that models hold, so against `opponents` there is only player 0.

    It takes `TextGame`'s settings but `history`, since TextArena's wrappers keep the messages. They get only the
    game's own: a reply is never an observation. `close()` gives the rewards, with `fallbacks` and `forfeits`.
    """

    def __init__(self, rules: RulesLike | None = None, **settings: Any) -> None:
        if settings.get("history") is not None:
            raise ValueError("history is for TextGame and LanguageAgent: in TextArena a wrapper chooses what is kept")
        self.game = TextGame(rules, **settings)
        self._settings: dict[str, Any] = settings | {"opponents": self.game.opponents}

    def reset(self, num_players: int, seed: int | None = None) -> None:
        if num_players != len(self.game.seats):
            raise ValueError(f"num_players must be {len(self.game.seats)}, the seats for models, not {num_players}")
        self.game = TextGame(self.game.rules, seed, **self._settings)
        self.state = ta.MinimalMultiPlayerState(num_players)
        self.state.reset(game_state={})
        self._publish()

    def step(self, action: str) -> tuple[bool, dict[str, Any]]:
        if not self.game.is_over:  # opponents may have ended it before the first reply
            self.game.step(action)
        _, info = self.state.step()
        self._publish()
        return self.game.is_over, info

    def _publish(self) -> None:
        game = self.game
        for player, seat in enumerate(game.seats):
            counts = {"fallbacks": game.fallbacks[seat], "forfeits": game.forfeits[seat]}
            self.state.game_info[player] |= {"seat": seat, "invalid_move": any(counts.values()), **counts}
        if game.is_over:
            rewards = {player: game.rewards[seat] for player, seat in enumerate(game.seats)}
            reason = "A reply gave no legal move." if any(game.forfeits) else f"The points are {game.points}."
            self.state.set_game_outcome(rewards, reason)
        else:
            player = game.seats.index(game.current_player)
            self.state.manually_set_current_player_id(player)
            self.state.add_observation(game.messages()[-1]["content"], ta.ObservationType.PROMPT, to_id=player)


register_with_versions("Donburiko-v0", DonburikoEnv, {"default": [LLMObservationWrapper]})
