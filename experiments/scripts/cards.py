"""Measures a champion of the newest generation, and writes its card beside its weights.

python experiments/scripts/cards.py standard-2

The responder's figures, which take far longer, are read from experiments/results/benchmark.
"""

import json
import sys
from pathlib import Path
from typing import Any

from donburiko_agents import exploitability, load
from donburiko_agents.pretrained.champions import CHAMPIONS, generation_of, newest_generation, weights_path
from donburiko_agents.results.tables import Estimate
from donburiko_env import Rules
from donburiko_env.render.words import rules_name
from donburiko_experiments import tournament

SEED = 2013  # for cards alone, so that nothing is chosen on these deals
RESULTS = Path(__file__).parents[1] / "results" / "benchmark"
GENERATION = newest_generation(Rules(players=2))
NEWEST = f"champion:{GENERATION}"
OLDER = [f"champion:{generation}" for generation in range(1, GENERATION)]
SEARCHES = ("search:300", "search:2000")
SHARPENED = "sharpened()"
GAMES = dict.fromkeys(("greedy", "honest", "bluffer", *SEARCHES), 1200)
GAMES |= dict.fromkeys((*OLDER, f"{NEWEST}+honest", SHARPENED), 6000)


def against(champion: str, opponent: str, rules: Rules) -> list[str]:
    """The games, and the win share, point margin and hide rate of one champion against a table of the opponent."""
    # At larger tables the generations are close, so telling them apart takes more games.
    games = GAMES[opponent] * (4 if opponent in OLDER and rules.players > 2 else 1)
    agent: Any = load(champion, rules)
    entrants = {champion: champion, opponent: agent.sharpened() if opponent == SHARPENED else opponent}
    result = tournament(entrants, rules, games, SEED, versus=True).to_dict()
    score = result["agents"][champion]
    hidden = result["bluffing"]["agents"][champion]["hide_rate"]
    return [
        f"{result['games']:,}",
        str(Estimate(score["win_share"], score["interval"], "share")),
        str(Estimate(score["margin"], score["margin_interval"], "points")),
        str(Estimate(hidden["value"], hidden["interval"], "share")),
    ]


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def strongest_attack(agent: Any, name: str, rules: Rules) -> list[str]:
    if rules.rounds == 1:
        return [f"Its exact NashConv is {exploitability(agent, rules).nash_conv:.3f} points of margin a game."]
    generation = generation_of(agent.sha256)
    found = json.loads((RESULTS / f"champion-{generation}.json").read_text(encoding="utf-8"))["tracks"][name]
    if found["sha256"] != agent.sha256:
        raise ValueError(f"the benchmark's result for {name} is of other weights: run it again")
    gain = Estimate(found["round_exploitability"], found["round_exploitability_interval"], "gap")
    return [
        f"A search that knows its policy gains {gain} points of win share a round, over {found['rounds']:,} rounds.",
        f"That is from `donburiko benchmark champion:{generation} --track {name}`.",
    ]


def card(name: str, rules: Rules) -> str:
    agent: Any = load(NEWEST, rules)
    config, steps = weights_path(name, GENERATION).with_suffix(".toml").name, agent.training["steps_done"]
    lines = [
        f"# `{NEWEST}` for {rules_name(rules.to_dict())}",
        "",
        *strongest_attack(agent, name, rules),
        "",
        f"`donburiko train --config {config} --threads 1` made it, in {steps:,} steps.",
        f"Its weights have the hash `{agent.sha256}`.",
        "",
        f"One champion against a table of each, from `python experiments/scripts/cards.py {name}`,",
        f"with seed {SEED} and 95% intervals. The fair share is {1 / rules.players:.1%}.",
        "",
        "| Against | Games | Win share | Point margin | Cards that it hid |",
        "|---|--:|--:|--:|--:|",
        *(row(f"`{opponent}`", *against(NEWEST, opponent, rules)) for opponent in GAMES),
        "",
        f"`{SHARPENED}` is its copy that makes the likeliest move.",
        "The earlier generations fare like this against search, from the same seed.",
        "",
        "| Champion | Against | Games | Win share | Point margin | Cards that it hid |",
        "|---|---|--:|--:|--:|--:|",
        *(row(f"`{older}`", f"`{search}`", *against(older, search, rules)) for search in SEARCHES for older in OLDER),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for rules, name in CHAMPIONS.items():
        if name in (sys.argv[1:] or [name]) and weights_path(name, GENERATION).exists():
            weights_path(name, GENERATION).with_suffix(".md").write_text(card(name, rules), encoding="utf-8")
