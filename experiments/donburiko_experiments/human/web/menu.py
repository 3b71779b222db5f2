"""What a server offers: rules, each with the opponents that can play them. A browser can choose nothing else."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.policy import OtherRulesWarning
from donburiko_agents.entrants import AgentLike
from donburiko_agents.pretrained.champions import has_champion
from donburiko_agents.search import Search
from donburiko_env import PRESETS, Rules
from donburiko_experiments.human.opponents import HARDEST, Opponent, strongest

MAX_SIMULATIONS = 50_000
RESOLVING = "champion+resolve"
USUAL_OPPONENTS = ("champion", HARDEST, RESOLVING, "search", "bluffer", "honest", "greedy", "random")
USUAL_RULES = (*(Rules(players=players) for players in (2, 3, 4)), Rules.preset("duel"), Rules.preset("mini"))


@dataclass(frozen=True)
class Offer:
    key: str
    rules: Rules
    opponents: dict[str, Opponent]  # the first is the default
    adviser: Opponent

    def to_dict(self) -> dict[str, Any]:
        return {
            "key": self.key,
            "rules": self.rules.to_dict(),
            "opponents": list(self.opponents),
            "has_champion": has_champion(self.rules),
        }


def menu(
    opponents: Sequence[AgentLike] | Mapping[str, AgentLike], variants: Sequence[Rules], seed: int | None
) -> list[Offer]:
    """Each of the rules that some opponent can play. An opponent that can play none of them is an error."""
    named = list(opponents.items()) if isinstance(opponents, Mapping) else [(None, agent) for agent in opponents]
    offers, faults, placed = [], {}, set()
    for rules in variants:
        usual = [(None, name) for name in USUAL_OPPONENTS if not name.startswith("champion") or has_champion(rules)]
        usual = [entry for entry in usual if entry[1] != RESOLVING or rules.players == 2]
        seated: dict[str, Opponent] = {}
        for index, (name, agent) in enumerate(named or usual):
            try:
                opponent = _opponent(agent, rules, seed, picky=len(variants) > 1)
            except (ValueError, OtherRulesWarning) as fault:
                if not named:
                    raise
                faults[index] = fault
                continue
            opponent.name = str(name or opponent.name)
            if opponent.name in seated:
                raise ValueError(f"two opponents are called {opponent.name!r}")
            seated[opponent.name] = opponent
            placed.add(index)
        if seated:
            offers.append(Offer(_key(rules), rules, seated, Opponent(strongest(rules), rules)))
    for index in sorted(faults.keys() - placed):
        raise ValueError(f"{faults[index]}" + "; name the rules to play" * isinstance(faults[index], OtherRulesWarning))
    return offers


def _opponent(agent: AgentLike, rules: Rules, seed: int | None, picky: bool) -> Opponent:
    with warnings.catch_warnings():
        if picky:  # among several rules, an agent is offered only where it is at home
            warnings.simplefilter("error", OtherRulesWarning)
        opponent = Opponent(agent, rules, seed)
    core = unwrapped(opponent.agent)
    if isinstance(core, Search) and core.simulations > MAX_SIMULATIONS:
        raise ValueError(f"{opponent.name} is over the server's limit of {MAX_SIMULATIONS:,} simulations a move")
    return opponent


def _key(rules: Rules) -> str:
    if rules == Rules(players=rules.players):
        return f"standard-{rules.players}"
    return next((name for name in PRESETS if rules == Rules.preset(name)), "custom")
