"""Measures the exploitability of endgames, and the safety and speed of re-solving.

python experiments/scripts/subgames.py safety > experiments/results/subgames/safety.json
python experiments/scripts/subgames.py endgames > experiments/results/subgames/endgames.json
python experiments/scripts/subgames.py speed > experiments/results/subgames/speed.json
"""

import json
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from donburiko_agents import Subgame, exploitability, load, solve, subgame
from donburiko_agents.base.policy import OtherRulesWarning, draw
from donburiko_agents.pretrained.champions import weights_path
from donburiko_agents.search.responder import RoundResponder
from donburiko_agents.solver.subgames.resolver import CARDS, MAX_HISTORIES, Resolver, size_of
from donburiko_agents.solver.subgames.worlds import cards_in_hands
from donburiko_env import BatchEnv, Rules, fields
from donburiko_env.actions import WAIT
from donburiko_env.core.random_keys import MEASURING, streams
from donburiko_experiments.runs.estimates import t_quantile

SEED = 1
REAL_GAMES = {"duel": Rules.preset("duel"), "standard": Rules(players=2)}
SMALL_GAMES = {
    "mini": Rules.preset("mini"),
    "pairs": Rules.preset("mini", deck="2 2 4 4 -2 L"),
    "wild": Rules.preset("mini", deck="1 1/5 1/5 4 -2 -2"),
}
TIMED_ENDGAMES = 60
SCORED_ENDGAMES = 30
WORLDS = 4  # of each endgame, which the responder plays from each seat
ROLLOUTS = 1000


def safety() -> dict[str, Any]:
    """Exact NashConv at each depth, after that of the base. The network is the champion of `mini` in every game."""
    warnings.simplefilter("ignore", OtherRulesWarning)
    bases = {"bluffer": "bluffer", "champion:2": str(weights_path("mini", 2))}
    suffixes = ["", *(f"+resolve:{cards}" for cards in range(1, 5))]
    return {
        game: {
            name: [exploitability(base + suffix, rules, mistakes=0, threads=1).nash_conv for suffix in suffixes]
            for name, base in bases.items()
        }
        for game, rules in SMALL_GAMES.items()
    }


def self_play(agent: Any, rules: Rules, games: int) -> Iterator[BatchEnv]:
    """Whole games, before each move."""
    batch = BatchEnv(rules, games, SEED, autoreset=False, threads=1)
    random = np.random.default_rng(SEED)
    while (batch := batch.select(~batch.is_over)).num_games:
        yield batch
        batch.step(draw(agent.policy(batch.observations, batch.masks), random.random(batch.num_games)))


def reached_endgames(agent: Any, rules: Rules, count: int) -> tuple[list[Subgame], float]:
    """Public states of self-play in which a card has just left 3 in the hands, and the share of rounds with one."""
    seen = np.concatenate([batch.observations.copy() for batch in self_play(agent, rules, 200)])
    turns = fields(seen)["turns"]
    last_turn = turns[np.arange(len(turns)), (turns >= 0).sum(axis=1) - 1]
    roots = seen[(cards_in_hands(rules, seen) == CARDS) & (last_turn < 8)]
    chosen = np.random.default_rng(SEED).permutation(roots)[:count]
    return [subgame(rules, root, agent) for root in chosen], len(roots) / (turns[:, 0] < 0).sum()


def is_small(part: Subgame) -> bool:
    return bool(size_of(part.ranges.public)[0] <= MAX_HISTORIES)


def responders_gain(responder: RoundResponder, part: Subgame, seed: int) -> float:
    """In win share, over both seats: the sum of the advantages of its moves in some worlds of the subgame."""
    random = np.random.default_rng(seed)
    games = part.games.select(random.choice(len(part), WORLDS, p=part.posterior()).repeat(2))
    seats = np.arange(games.num_games) % 2
    number = fields(part.observation)["round"]
    total = 0.0
    while (live := ~games.is_over & (fields(games.observations)["round"] == number)).any():
        actions = np.full(games.num_games, WAIT)
        own = live & (games.players == seats)
        for policy, some in ((responder.policy, own), (responder.base_policy(), live & ~own)):
            if some.any():
                actions[some] = draw(policy(games.observations[some], games.masks[some]), random.random(some.sum()))
        own &= games.masks.sum(axis=1) > 1
        keys = streams(random.integers(2**62), MEASURING, np.arange(own.sum()))
        total += responder.advantages(games.observations[own], actions[own], keys).sum()
        games.step(actions)
    return total / games.num_games


def with_margin(mean: float, deviations: np.ndarray) -> dict[str, float]:
    """With the half-width of its 95% interval."""
    count = len(deviations)
    return {"mean": mean, "margin": t_quantile(count - 1) * deviations.std(ddof=1) / count**0.5}


def endgames() -> dict[str, Any]:
    """Each champion's exact exploitability in win share, and the part of it that the responder finds."""
    results = {}
    for game, rules in REAL_GAMES.items():
        for name in ("champion:1", "champion:2"):
            agent = load(name, rules)
            parts, reached = reached_endgames(agent, rules, SCORED_ENDGAMES)
            parts = list(filter(is_small, parts))
            exact = np.array([exploitability(agent, part, "win", mistakes=0).exploitability / 2 for part in parts])
            responder = RoundResponder(agent, name, rules, SEED, ROLLOUTS)
            found = np.array([responders_gain(responder, part, seed) for seed, part in enumerate(parts)])
            ratio = found.mean() / exact.mean()
            results[f"{name} at {game}"] = {
                "rounds_that_get_there": reached,
                "endgames": len(parts),
                "too_large": SCORED_ENDGAMES - len(parts),
                "exact": with_margin(exact.mean(), exact),
                "found": with_margin(found.mean(), found),
                "part_found": with_margin(ratio, (found - ratio * exact) / exact.mean()),
            }
    return results


def seconds(function: Any, *arguments: Any, **keywords: Any) -> float:
    started = time.process_time()
    function(*arguments, **keywords)
    return time.process_time() - started


def spread(times: list[float]) -> dict[str, float]:
    median, ninetieth, worst = np.percentile(times, [50, 90, 100])
    return {"count": len(times), "mean": np.mean(times), "median": median, "ninetieth": ninetieth, "worst": worst}


def speed() -> dict[str, Any]:
    """CPU seconds on one thread: to solve an endgame to a NashConv of 0.2 points of win share, and to make a move."""
    results = {}
    for game, rules in REAL_GAMES.items():
        base = load("champion:2", rules)
        parts = reached_endgames(base, rules, TIMED_ENDGAMES)[0]
        solvable = [part for part in parts if part.ranges.public.histories[0] <= part.max_histories]
        solve(min(parts, key=len), "win")  # loads the compiled code
        solves = [seconds(solve, part, "win", 0.004, threads=1) for part in solvable]
        agent = Resolver(base, "champion:2", rules, threads=1)
        warm = min(parts, key=len).games
        agent.policy(warm.observations, warm.masks)
        games = 40
        moves = [
            seconds(agent.policy, batch.observations[[row]], batch.masks[[row]])
            for batch in self_play(base, rules, games)
            for row in range(batch.num_games)
        ]
        results[game] = {
            "solve": spread(solves) | {"too_large": len(parts) - len(solvable)},
            "median_worlds": np.median([len(part) for part in parts]),
            "move": spread(moves),
            "a_seat_of_a_game": sum(moves) / games / 2,
        }
    return results


if __name__ == "__main__":
    (part_name,) = sys.argv[1:]
    figures = {"safety": safety, "endgames": endgames, "speed": speed}[part_name]()
    print(json.dumps({"format": f"subgames_{part_name}", "version": 1, "seed": SEED, "results": figures}, indent=1))
