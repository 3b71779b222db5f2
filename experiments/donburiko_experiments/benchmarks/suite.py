"""The benchmark's tracks and sizes. Any change to this file changes scores, and so has to be a new version."""

from dataclasses import dataclass

from donburiko_env.rules import Rules

VERSION = 3
VERSIONS = (1, 2, 3)  # whose results can be read
SEED = 16_000_001  # of every deal and draw; nothing shipped was trained or chosen on it


@dataclass(frozen=True)
class Size:
    games: int  # against the whole field
    rounds: int  # of the responder, on a track that is not solved exactly
    rollouts: int = 1000  # the responder's effort for each move
    grade_calls: int = 2000
    moves: int | None = None  # the most that the agent is asked for in the games


@dataclass(frozen=True)
class Track:
    rules: Rules
    field: tuple[str, ...]  # the agent takes each seat against a table of each of these
    size: Size
    moves: int  # that one seat is allowed for a game: a third more than any agent is known to need on average

    @property
    def exploitability(self) -> str:
        """The key of that score."""
        return "nash_conv" if self.rules.rounds == 1 else "round_exploitability"

    @property
    def is_graded(self) -> bool:
        return self.rules.players == 2

    @property
    def scores(self) -> tuple[str, ...]:
        losses = ("ev_loss", "locked_loss") if self.is_graded else ()
        return "win_share", *losses, self.exploitability


_FIELD = "honest", "bluffer", "champion:1"
_STRONGER = *_FIELD, "champion:2"

TRACKS = {
    "micro": Track(Rules.preset("micro"), ("honest", "nash"), Size(games=6000, rounds=0), moves=2),
    "mini": Track(Rules.preset("mini"), _FIELD, Size(games=6000, rounds=0), moves=3),
    "duel": Track(Rules.preset("duel"), _STRONGER, Size(games=6000, rounds=1200), moves=32),
    "standard-2": Track(Rules(players=2), _STRONGER, Size(games=6000, rounds=600), moves=20),
    "standard-3": Track(Rules(players=3), _FIELD, Size(games=6000, rounds=600), moves=18),
    "standard-4": Track(Rules(players=4), _FIELD, Size(games=6000, rounds=720), moves=18),
}

QUICK = Size(games=600, rounds=72, rollouts=200, grade_calls=200)
QUICK_GAMES_IF_SLOW = 48  # for an agent that can't be asked in large batches
