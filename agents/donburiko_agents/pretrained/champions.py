"""The agent called `champion`: shipped weights for five rules. `champion:N` names a generation for good."""

import functools
from pathlib import Path

from donburiko_agents.networks.row_network import LookaheadNetwork, RowNetwork
from donburiko_agents.results.tensor_files import read_tensors
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils.checks import whole_number

FOLDER = Path(__file__).parent
CHAMPIONS = {
    **{Rules(players=players): f"standard-{players}" for players in (2, 3, 4)},
    **{Rules.preset(name): name for name in ("duel", "mini")},
}


def has_champion(rules: RulesLike) -> bool:
    return as_rules(rules) in CHAMPIONS


def weights_path(name: str, generation: int) -> Path:
    return FOLDER / (f"champion-{generation}-{name}.safetensors" if generation > 1 else f"champion-{name}.safetensors")


def generations_for(rules: Rules) -> list[int]:
    """Those that are shipped for the rules, newest first."""
    if not has_champion(rules):
        raise ValueError(
            "there is no champion for these rules, only for standard at 2, 3 and 4 players, duel and mini: "
            "train an agent with donburiko train, or use search"
        )
    return sorted(map(_generation, FOLDER.glob(f"champion*-{CHAMPIONS[rules]}.safetensors")), reverse=True)


def newest_generation(rules: Rules, at_most: int | None = None) -> int:
    """What the bare name means: now, or in a run that began when `at_most` was the newest."""
    return next(number for number in generations_for(rules) if at_most is None or number <= at_most)


def generation_of(sha256: str | None) -> int | None:
    """Of the champion that has these weights, if one has."""
    return _by_hash().get(sha256) if sha256 else None


@functools.cache
def _by_hash() -> dict[str, int]:
    return {read_tensors(path)[0]["sha256"]: _generation(path) for path in FOLDER.glob("champion-*.safetensors")}


def _generation(path: Path) -> int:
    part = path.stem.split("-")[1]
    return int(part) if part.isdecimal() else 1


def champion(rules: Rules, seed: int | None = 0, generation: int | None = None) -> RowNetwork:
    newest = newest_generation(rules)
    generation = newest if generation is None else whole_number("the generation", generation, 1)
    if not (path := weights_path(CHAMPIONS[rules], generation)).exists():
        shipped = ", ".join(f"champion:{number}" for number in generations_for(rules))
        raise ValueError(f"there is no champion:{generation} for these rules, only {shipped}")
    header, tensors = read_tensors(path)
    kind = LookaheadNetwork if header["format"] == LookaheadNetwork.FORMAT else RowNetwork
    return kind.from_tensors(path, header, tensors, rules, seed)
