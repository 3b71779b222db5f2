"""The agent called `champion`: shipped weights, one set for each of five rules."""

from pathlib import Path

from donburiko_agents.networks.row_network import RowNetwork
from donburiko_env.rules import Rules, RulesLike, as_rules

FOLDER = Path(__file__).parent
CHAMPIONS = {
    **{Rules(players=players): f"standard-{players}" for players in (2, 3, 4)},
    **{Rules.preset(name): name for name in ("duel", "mini")},
}


def has_champion(rules: RulesLike) -> bool:
    return as_rules(rules) in CHAMPIONS


def champion(rules: Rules, seed: int | None = 0) -> RowNetwork:
    if not has_champion(rules):
        raise ValueError(
            "there is no champion for these rules, only for standard at 2, 3 and 4 players, duel and mini: "
            "train an agent with donburiko train, or use search"
        )
    return RowNetwork.load(FOLDER / f"champion-{CHAMPIONS[rules]}.safetensors", rules, seed)
