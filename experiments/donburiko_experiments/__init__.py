"""Questions about Donburiko agents: who is better, how sure that is, and who bluffs."""

from donburiko_experiments.bluffs.analysis import Bluffing, bluffing
from donburiko_experiments.tournaments.chunks import TournamentError
from donburiko_experiments.tournaments.config import read_config
from donburiko_experiments.tournaments.result import TournamentResult
from donburiko_experiments.tournaments.run import tournament

__all__ = ["Bluffing", "TournamentError", "TournamentResult", "bluffing", "read_config", "tournament"]
