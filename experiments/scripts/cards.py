"""Measures a shipped champion, and writes its card beside its weights.

python experiments/scripts/cards.py standard-2
"""

import sys
from typing import Any

from donburiko_agents import exploitability, load
from donburiko_agents.pretrained.champions import CHAMPIONS
from donburiko_agents.pretrained.generations import FOLDER
from donburiko_agents.registry import SCRIPTED
from donburiko_env import Rules
from donburiko_env.render.words import rules_name
from donburiko_experiments import tournament
from donburiko_experiments.output.figures import estimate

SEED = 2013  # for cards alone, so that nothing is chosen on these deals
GAMES = dict.fromkeys(SCRIPTED, 6000) | {"search:2000": 1200, "champion+honest": 40_000}


def against(opponent: str, rules: Rules, trained_against: list[str]) -> str:
    result = tournament(["champion", opponent], rules, GAMES[opponent], SEED, versus=True).to_dict()
    score, hidden = result["agents"]["champion"], result["bluffing"]["agents"]["champion"]["hide_rate"]
    cells = [
        f"`{opponent}`" + ", met in training" * (opponent in trained_against),
        f"{result['games']:,}",
        estimate(score["win_share"], score["interval"], "share"),
        estimate(score["margin"], score["margin_interval"], "points"),
        estimate(hidden["value"], hidden["interval"], "share"),
    ]
    return f"| {' | '.join(cells)} |"


def card(name: str, rules: Rules) -> str:
    agent: Any = load("champion", rules)
    steps = agent.training["steps_done"]
    lines = [
        f"# The champion for {rules_name(rules.to_dict())}",
        "",
        f"`donburiko train --config champion-{name}.toml --threads 1` made it, in {steps:,} steps.",
        f"Its weights have the hash `{agent.sha256}`.",
        "",
        f"One champion against a table of each, from `python experiments/scripts/cards.py {name}`,",
        f"with seed {SEED} and 95% intervals. The fair share is {1 / rules.players:.1%}.",
        "",
        "| Against | Games | Win share | Point margin | Cards that it hid |",
        "|---|--:|--:|--:|--:|",
        *(against(opponent, rules, agent.training["opponents"]) for opponent in GAMES),
    ]
    if rules.rounds == 1:
        lines += ["", f"Its exact NashConv is {exploitability(agent, rules).nash_conv:.3f} points of margin a game."]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    for rules, name in CHAMPIONS.items():
        if name in sys.argv[1:] or not sys.argv[1:]:
            (FOLDER / f"champion-{name}.md").write_text(card(name, rules), encoding="utf-8")
