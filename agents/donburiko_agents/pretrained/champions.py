"""The agent called `champion`: shipped weights for five rules. `champion:N` names a generation for good."""

from donburiko_agents.networks.row_network import LookaheadNetwork, RowNetwork
from donburiko_agents.pretrained.generations import FOLDER as FOLDER
from donburiko_agents.pretrained.generations import in_force, weights_path
from donburiko_agents.results.tensor_files import read_tensors
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils.checks import whole_number

CHAMPIONS = {
    **{Rules(players=players): f"standard-{players}" for players in (2, 3, 4)},
    **{Rules.preset(name): name for name in ("duel", "mini")},
}


def has_champion(rules: RulesLike) -> bool:
    return as_rules(rules) in CHAMPIONS


def generations_for(rules: Rules) -> list[int]:
    """Those that the bare name may mean, newest first."""
    return [number for number in range(in_force(), 0, -1) if weights_path(CHAMPIONS[rules], number).exists()]


def champion(rules: Rules, seed: int | None = 0, generation: int | None = None) -> RowNetwork:
    if not has_champion(rules):
        raise ValueError(
            "there is no champion for these rules, only for standard at 2, 3 and 4 players, duel and mini: "
            "train an agent with donburiko train, or use search"
        )
    generation = generations_for(rules)[0] if generation is None else whole_number("the generation", generation, 1)
    if not (path := weights_path(CHAMPIONS[rules], generation)).exists():
        shipped = ", ".join(f"champion:{number}" for number in generations_for(rules))
        raise ValueError(f"there is no champion:{generation} for these rules, only {shipped}")
    header, tensors = read_tensors(path)
    kind = LookaheadNetwork if header["format"] == LookaheadNetwork.FORMAT else RowNetwork
    return kind.from_tensors(path, header, tensors, rules, seed)
