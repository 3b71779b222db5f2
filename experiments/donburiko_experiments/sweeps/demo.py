"""The demo: train an agent by self-play, then let it meet the scripted ones for the first time."""

from dataclasses import dataclass
from typing import Any

import donburiko_agents
from donburiko_agents.entrants import SCRIPTED
from donburiko_agents.methods import DEFAULT_METHOD
from donburiko_agents.results.run_folder import Progress
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import PathLike, whole_number
from donburiko_experiments.sweeps.hiding import Hiding, measure_hiding
from donburiko_experiments.tournaments.result import TournamentResult
from donburiko_experiments.tournaments.run import tournament

STEPS = 3_000_000  # a few minutes on two cores; a count, unlike a time, repeats
GAMES = 2000


@dataclass(frozen=True)
class Demo:
    training: Any  # a TrainingResult
    tournament: TournamentResult
    hiding: Hiding | None = None

    def to_dict(self) -> dict[str, Any]:
        return self.tournament.to_dict() | {
            "training": self.training.to_dict(),
            "hiding": self.hiding and self.hiding.to_dict(),
        }


def run_demo(
    rules: RulesLike | None = None,
    steps: int = STEPS,
    games: int = GAMES,
    seed: int | None = 0,
    out: PathLike | None = None,
    progress: Progress | None = None,
    *,
    method: Any = DEFAULT_METHOD,
) -> Demo:
    """Train at 2-player `standard`, or under `rules`, and play `games` against a table of each scripted agent."""
    rules, games = as_rules(rules or Rules(players=2)), whole_number("games", games, 1)
    training = donburiko_agents.train(rules, steps, seed, out=out, progress=progress, method=method)
    entrants = {"trained": training.path or training.agent} | {name: name for name in SCRIPTED}
    folder = training.path and training.path.parent / "tournament"
    played = tournament(entrants, rules, games * len(SCRIPTED), seed, versus=True, out=folder)
    return Demo(training, played, measure_hiding(training.agent, rules, training.config["seed"], games))
