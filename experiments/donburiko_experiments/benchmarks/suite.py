"""The benchmark's tracks and sizes. Any change to this file changes scores, and so has to be a new version.

Version 2 is version 1 with exploitability per round added.
"""

from dataclasses import dataclass

from donburiko_env.rules import Rules

VERSION = 2
VERSIONS = (1, 2)
SEED = 16_000_001  # of every deal and draw; nothing shipped was trained or chosen on it
ROLLOUTS = 1000  # the responder's effort for each move


@dataclass(frozen=True)
class Track:
    rules: Rules
    field: tuple[str, ...]  # the agent takes each seat against a table of each of these
    games: int = 6000  # against the whole field
    first_rounds: int = 0  # of the responder; a track with none is solved exactly
    responder_games: int = 0  # those of the first rounds from which it responds to the game's end

    @property
    def scores(self) -> tuple[str, ...]:
        """Those of version 1."""
        if not self.first_rounds:
            return ("nash_conv",)
        return ("win_share", "first_round_gain", "responder_win_share")[: 3 if self.responder_games else 2]

    def shown(self, version: int) -> tuple[str, ...]:
        """The scores that a version's tables show."""
        return self.scores if version == 1 or not self.first_rounds else ("win_share", "round_exploitability")


@dataclass(frozen=True)
class Attacked:
    """The size of the attack that measures exploitability per round."""

    rounds: int
    model_rounds: int  # for an agent that is attacked through a fitted model
    rollouts: int


_FIELD = "honest", "bluffer", "champion:1"
_STRONGER = *_FIELD, "champion:2"

TRACKS = {
    "micro": Track(Rules.preset("micro"), ("honest", "nash")),
    "mini": Track(Rules.preset("mini"), _FIELD),
    "duel": Track(Rules.preset("duel"), _STRONGER, first_rounds=400, responder_games=200),
    "standard-2": Track(Rules(players=2), _STRONGER, first_rounds=200, responder_games=120),
    "standard-3": Track(Rules(players=3), _FIELD, first_rounds=300),
    "standard-4": Track(Rules(players=4), _FIELD, first_rounds=240),
}

ATTACKS = {
    "duel": Attacked(rounds=1200, model_rounds=9600, rollouts=1000),
    "standard-2": Attacked(rounds=600, model_rounds=7200, rollouts=1000),
    "standard-3": Attacked(rounds=600, model_rounds=3600, rollouts=1000),
    "standard-4": Attacked(rounds=720, model_rounds=3600, rollouts=1000),
}

# The quick size. An agent that can't be asked in large batches may take long over each move, so it plays fewer games.
QUICK_GAMES = 600
QUICK_GAMES_IF_SLOW = 48
QUICK_ATTACK = Attacked(rounds=72, model_rounds=72, rollouts=200)
