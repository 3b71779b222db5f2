import contextlib
import io
import random
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

from donburiko_agents import Network
from donburiko_agents.networks.features import NUM_FEATURES
from donburiko_agents.networks.row_network import RowNetwork, layer_sizes
from donburiko_env import BatchEnv, Game, Rules
from donburiko_env.cards import FULL_DECK

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests" / "stored"
TABLES = [Rules(players=players) for players in (2, 3, 4)]
PRESETS = [*TABLES, *map(Rules.preset, ("duel", "small", "mini", "micro"))]
COMMAND = [sys.executable, "-m", "donburiko_experiments"]


def random_rules(seed):
    """Valid rules with every field drawn, often with few enough points to empty the bank."""
    draw = random.Random(seed)
    while True:
        with contextlib.suppress(ValueError):
            return Rules(
                players=draw.randint(2, 4),
                deck=draw.sample(FULL_DECK, draw.choice([16, draw.randint(3, 16)])),
                rows=draw.randint(1, 4),
                hand_size=draw.randint(1, 6),
                start_points=draw.choice([0, 1, 2, 3, 4, draw.randint(0, 45)]),
                total_points=draw.choice([draw.randint(1, 25), draw.randint(1, 100), 100]),
                goal=draw.choice([draw.randint(1, 20), draw.randint(1, 100)]),
                row_limit=draw.randint(2, 6),
                finish_round=draw.random() < 0.5,
                rounds=draw.choice([1, 2, 5, 100]),
                hide_cost=draw.randint(0, 3),
                show_reward=draw.randint(0, 3),
                target=draw.randint(4, 10),
            )


def positions(rules, seed, **settings):
    """One game of random play: the same `Game`, yielded before each action and at the end."""
    game, draw = Game(rules, seed, **settings), random.Random(seed)
    while not game.is_over:
        yield game
        game.step(draw.choice(game.legal_actions()))
    yield game


def finished(rules, seed):
    *_, game = positions(rules, seed)
    return game


def played(rules, deck, *moves):
    """A game on a deck that starts with these cards, after these moves."""
    rest = list(rules.deck)
    for label in deck.split():
        rest.remove(label)
    game = Game(rules, decks=[deck.split() + rest])
    for move in moves:
        game.step(move)
    return game


def infostates(rules, games=64, steps=12):
    """Observations and masks from all stages of random games."""
    batch, seen = BatchEnv(rules, games, seed=5), []
    for _ in range(steps):
        seen.append((batch.observations.copy(), batch.masks.copy()))
        batch.step(batch.random_actions())
    return tuple(map(np.concatenate, zip(*seen, strict=True)))


def some_network(rules, seed=0):
    draw = np.random.default_rng(seed)
    shapes = [(16, NUM_FEATURES), (79, 16)]
    return Network([(draw.normal(0, 0.3, shape), draw.normal(0, 0.3, shape[0])) for shape in shapes], rules)


def some_row_network(rules, seed=0, kind=RowNetwork, width=16):
    draw = np.random.default_rng(seed)
    shapes = {f"{name}.weight": shape[::-1] for name, shape in layer_sizes(width, kind.MOVE_FEATURES).items()}
    shapes |= {f"{name}.bias": shape[1] for name, shape in layer_sizes(width, kind.MOVE_FEATURES).items()}
    return kind({name: draw.normal(0, 0.2, shape) for name, shape in shapes.items()}, rules)


class Run(NamedTuple):
    status: int
    out: str
    err: str


def donburiko(*arguments):
    """The command, in this process. A traceback for the user would be an exception here."""
    from donburiko_experiments.cli import main

    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["donburiko", *map(str, arguments)]),
        mock.patch.object(sys, "path", list(sys.path)),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    return Run(status, out.getvalue(), err.getvalue())


class Diarist:
    """An agent with memory that plays its first legal move, and keeps a diary of every call for each memory."""

    def __init__(self):
        self.diaries = []

    def new_memory(self, seat):
        self.diaries.append({"seat": seat, "events": [], "finishes": []})
        return self.diaries[-1]

    def decide(self, memory, events, observation):
        memory["events"] += events
        return observation["action_mask"].argmax()

    def finish(self, memory, events):
        memory["events"] += events
        memory["finishes"].append(events[-1])
