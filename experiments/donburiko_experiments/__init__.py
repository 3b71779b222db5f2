"""Questions about Donburiko agents: who is better, how sure that is, and who bluffs."""

from donburiko_experiments.bluffs.analysis import Bluffing, bluffing
from donburiko_experiments.exploiter import Exploiter, learn_exploiter
from donburiko_experiments.sweeps import SweepResult, sweep
from donburiko_experiments.tournaments.chunks import TournamentError
from donburiko_experiments.tournaments.config import read_config
from donburiko_experiments.tournaments.result import TournamentResult
from donburiko_experiments.tournaments.run import tournament

__all__ = [
    "Bluffing",
    "Exploiter",
    "SweepResult",
    "TournamentError",
    "TournamentResult",
    "bluffing",
    "learn_exploiter",
    "read_config",
    "sweep",
    "tournament",
]
