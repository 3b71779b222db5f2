"""How often an agent hides a card, and what that wins against a copy of it that may not."""

from dataclasses import asdict, dataclass
from typing import Any

from donburiko_agents import without_hiding
from donburiko_agents.results.tables import Estimate
from donburiko_env.agent import Agent
from donburiko_env.rules import Rules
from donburiko_experiments.runs.estimates import Interval
from donburiko_experiments.tournaments.run import tournament

GAMES = 2000
_HARDLY = 0.05  # of the cards that it plays


@dataclass(frozen=True)
class Hiding:
    games: int
    fair_share: float
    hide_rate: float
    hide_rate_interval: Interval
    win_share: float
    interval: Interval

    @property
    def hardly_hides(self) -> bool:
        return self.hide_rate < _HARDLY

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        rate, share = (self.hide_rate, self.hide_rate_interval), (self.win_share, self.interval)
        return (
            f"In {self.games:,} games against itself barred from hiding, it hid {Estimate(*rate, 'share')} of its "
            f"cards\nand won {Estimate(*share, 'share')}, where the fair share is {self.fair_share:.0%}."
        )


def measure_hiding(agent: Agent, rules: Rules, seed: int, games: int = GAMES) -> Hiding:
    entrants = {"free": agent, "barred": without_hiding(agent, rules)}
    result = tournament(entrants, rules, games, seed, versus=True).to_dict()
    score, hidden = result["agents"]["free"], result["bluffing"]["agents"]["free"]["hide_rate"]
    rate = hidden["value"] or 0.0, hidden["interval"] or [0.0, 1.0]  # it may have played no card
    return Hiding(result["games"], 1 / rules.players, *rate, score["win_share"], score["interval"])
