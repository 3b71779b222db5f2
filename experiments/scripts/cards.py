"""Measures a champion of the newest generation, and writes its card beside its weights.

python experiments/scripts/cards.py standard-2

The responder's figures, which take far longer, are read from experiments/results/responder.
"""

import json
import sys
from pathlib import Path
from typing import Any

from donburiko_agents import exploitability, load
from donburiko_agents.pretrained.champions import CHAMPIONS
from donburiko_agents.pretrained.generations import in_force, weights_path
from donburiko_env import Rules
from donburiko_env.render.words import rules_name
from donburiko_experiments import tournament
from donburiko_experiments.output.figures import estimate

SEED = 2013  # for cards alone, so that nothing is chosen on these deals
RESPONSES = Path(__file__).parents[1] / "results" / "responder"
NEWEST = f"champion:{in_force()}"
OLDER = [f"champion:{generation}" for generation in range(1, in_force())]
GAMES = dict.fromkeys(("greedy", "honest", "bluffer", "search:300", "search:2000"), 1200)
GAMES |= dict.fromkeys((*OLDER, f"{NEWEST}+honest"), 6000)


def against(opponent: str, rules: Rules) -> str:
    # At larger tables the generations are close, so telling them apart takes more games.
    games = GAMES[opponent] * (4 if opponent in OLDER and rules.players > 2 else 1)
    result = tournament([NEWEST, opponent], rules, games, SEED, versus=True).to_dict()
    score, hidden = result["agents"][NEWEST], result["bluffing"]["agents"][NEWEST]["hide_rate"]
    cells = [
        f"`{opponent}`",
        f"{result['games']:,}",
        estimate(score["win_share"], score["interval"], "share"),
        estimate(score["margin"], score["margin_interval"], "points"),
        estimate(hidden["value"], hidden["interval"], "share"),
    ]
    return f"| {' | '.join(cells)} |"


def strongest_attack(agent: Any, name: str, rules: Rules) -> list[str]:
    if rules.rounds == 1:
        return [f"Its exact NashConv is {exploitability(agent, rules).nash_conv:.3f} points of margin a game."]
    found = json.loads((RESPONSES / f"champion-{in_force()}-{name}.json").read_text(encoding="utf-8"))
    if found["sha256"] != agent.sha256:
        raise ValueError(f"the responder's result for {name} is of other weights: run donburiko exploit --search again")
    share = estimate(found["win_share"], found["interval"], "share")
    return [
        f"A search that knows its policy wins {share} of {found['games']:,} games against it, from one seat.",
        f"That is from `donburiko exploit {NEWEST} --search`, with seed {found['seed']}.",
        "The manual's leaderboard has its exploitability per round.",
    ]


def card(name: str, rules: Rules) -> str:
    agent: Any = load(NEWEST, rules)
    config, steps = weights_path(name, in_force()).with_suffix(".toml").name, agent.training["steps_done"]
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
        *(against(opponent, rules) for opponent in GAMES),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for rules, name in CHAMPIONS.items():
        if name in (sys.argv[1:] or [name]) and weights_path(name, in_force()).exists():
            weights_path(name, in_force()).with_suffix(".md").write_text(card(name, rules), encoding="utf-8")
