"""`solved_positions`, and the files that keep them: shipped for the test split of seed 0, and otherwise cached."""

import contextlib
import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from donburiko_agents.pretrained.champions import FOLDER
from donburiko_agents.results.tensor_files import check_format, read_tensors, write_tensors
from donburiko_agents.solver.positions.drawing import (
    GAMES,
    SPLITS,
    Drawing,
    Position,
    check_can_be_graded,
    reference_name,
)
from donburiko_env.core.random_keys import as_seed
from donburiko_env.core.worlds import check_fit
from donburiko_env.game import Game
from donburiko_env.history import Event
from donburiko_env.render.words import rules_name
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import one_of, user_cache, whole_number

FORMAT = "solved_positions"
VERSION = 1
SHIPPED = {
    **{Rules.preset(name): FOLDER / f"positions-{name}.safetensors" for name in ("micro", "mini", "small", "duel")},
    Rules(players=2): FOLDER / "positions-standard-2.safetensors",
}
MAX_COUNT = 1_000_000
_BARREN_BLOCKS = 20  # if so many give no position, the rules have none
_SAVED_GROWTH = 1.2  # a cache is written again once it would grow by this factor


class SolvedPositions:
    """What `solved_positions` returns. Values are the mover's win share, or under one-round rules its margin.

    Attributes:
        observations: (n, 75), each of a mover who has a choice.
        masks: (n, 79).
        equilibrium: (n, 79) probabilities.
        action_values: (n, 79), NaN where a move is illegal. The opponent replies by one equilibrium, and the mover
            goes on at its best.
        follows_poor_move: (n,), whether the opponent has made a move in this round that the reference would not.
        reference: the agent whose play gave both seats' ranges.
        each: the positions one by one, as they are stored.
    """

    def __init__(self, rules: Rules, positions: Sequence[Position]) -> None:
        self.rules = rules
        self.reference = reference_name(rules)
        self.observations = np.array([one.observation for one in positions])
        self.masks = check_fit(rules, self.observations)
        # As a file holds them, so that nothing depends on whether they were cached.
        self.equilibrium = np.array([one.equilibrium for one in positions], np.float32).astype(np.float64)
        self.equilibrium /= self.equilibrium.sum(axis=1, keepdims=True)
        self.action_values = np.array([one.action_values for one in positions], np.float32).astype(np.float64)
        if rules.rounds > 1:  # rounding may take a share past its ends
            self.action_values = self.action_values.clip(0, 1)
        self.follows_poor_move = np.array([one.follows_poor_move for one in positions])
        self.each = positions

    def __len__(self) -> int:
        return len(self.each)

    def __repr__(self) -> str:
        return f"<{len(self):,} solved positions of {rules_name(self.rules)}>"

    def history(self, index: int) -> list[Event]:
        """The events that the mover has seen, from the start of its game."""
        position = self.each[index]
        return history_of(self.rules, position.deal, position.earlier, position.observation)


def history_of(rules: Rules, deal: int, earlier: np.ndarray, observation: np.ndarray) -> list[Event]:
    """For a mover's observation, after the `earlier` rounds of the game that has the seed `deal`."""
    this_round = Game.sample(rules, observation)
    seat = this_round.current_player
    game = Game(rules, deal)
    for action in earlier.tolist():
        game.step(action)
    return game.history(seat)[:-1] + this_round.history(seat)


def solved_positions(rules: RulesLike, count: int, seed: int | None = 0, split: str = "train") -> SolvedPositions:
    """Decisions with the equilibrium's policy and the value of every legal move, for two players.

    Each comes from a game of its own, in which a reference plays itself and now and then moves at random. So a common
    one may recur. Under one-round rules the reference is `nash`, and any turn may be drawn. For `duel` and `standard`
    it is `champion:2`, and they are endgames: both seats are in the round, with at most four cards between them.

    Args:
        count: a smaller one gives the first of the same positions.
        seed: the test split of seed 0 is shipped. The rest is solved on first use, and cached.
        split: `train` or `test`. They share no public state, under any seeds or in any order of the rows.

    >>> positions = solved_positions("mini", 100, split="test")
    >>> positions.action_values.shape, type(positions.history(0)[0]).__name__
    ((100, 79), 'Deal')
    """
    rules = as_rules(rules)
    count = whole_number("count", count, 1, MAX_COUNT)
    return SolvedPositions(rules, Store.open(rules, as_seed(seed), one_of("split", split, SPLITS)).first(count))


@dataclass
class Store:
    """The positions of one seed and split, as far as they have been solved."""

    rules: Rules
    seed: int
    split: str
    positions: list[Position] = field(default_factory=list)
    blocks: int = 0
    counts: Counter[str] = field(default_factory=Counter)  # as a `Drawing` has them

    @classmethod
    def open(cls, rules: Rules, seed: int, split: str) -> "Store":
        check_can_be_graded(rules)
        store = cls(rules, seed, split)
        if seed == 0 and split == "test" and rules in SHIPPED:
            store.read(SHIPPED[rules])
        with contextlib.suppress(ValueError, OSError):  # a missing or damaged copy is made anew
            store.read(store.cache)
        return store

    @property
    def cache(self) -> Path:
        name = hashlib.sha256(json.dumps([VERSION, self.rules.to_dict(), self.seed, self.split]).encode()).hexdigest()
        return user_cache() / f"positions-{name[:16]}.safetensors"

    def first(self, count: int) -> list[Position]:
        self.extend(lambda: len(self.positions) >= count)
        return self.positions[:count]

    def extend(self, is_enough: Callable[[], bool]) -> None:
        """Solve more blocks, and cache them as they come."""
        if is_enough():
            return
        drawing = Drawing(self.rules, self.seed, self.split)
        drawing.counts = self.counts
        saved = self.blocks
        while not is_enough():
            if self.blocks >= _BARREN_BLOCKS and not self.positions:
                games = f"{self.blocks * GAMES:,} games of {rules_name(self.rules)}"
                raise ValueError(f"in {games}, no decision of the {self.split} split had anything at stake")
            self.positions += drawing.block(self.blocks)
            self.blocks += 1
            if self.positions and (is_enough() or self.blocks >= _SAVED_GROWTH * saved):
                self._keep()
                saved = self.blocks

    def _keep(self) -> None:
        try:
            self.cache.parent.mkdir(parents=True, exist_ok=True)
            self.write(self.cache)
        except OSError as error:
            warnings.warn(f"the positions could not be kept, and will be solved again: {error.strerror}", stacklevel=1)

    def write(self, path: Path) -> None:
        columns = dict(zip(Position._fields, zip(*self.positions, strict=True), strict=True))
        is_legal = ~np.isnan(columns["action_values"])
        tensors = {
            "observations": np.array(columns["observation"]),
            "equilibrium": np.array(columns["equilibrium"], np.float32)[is_legal],
            "action_values": np.array(columns["action_values"], np.float32)[is_legal],
            "deals": np.array(columns["deal"], np.uint64),
            "follows_poor_move": np.array(columns["follows_poor_move"]),
            "asked": np.array(columns["asked"], np.int8),
        }
        for name in ("earlier", "reach"):
            tensors[name] = np.concatenate(columns[name])
            tensors[f"{name}_lengths"] = np.array(list(map(len, columns[name])), np.int32)
        header = {"format": FORMAT, "version": VERSION, "rules": self.rules.to_dict(), "seed": self.seed}
        header |= {"split": self.split, "reference": reference_name(self.rules)}
        write_tensors(path, header | {"blocks": self.blocks, "counts": self.counts}, tensors)

    def read(self, path: Path) -> None:
        """Take the positions that a file has beyond those here."""
        header, tensors = read_tensors(path)
        check_format(path, header, FORMAT, VERSION)
        if header["blocks"] <= self.blocks:
            return
        is_legal = check_fit(self.rules, tensors["observations"]) == 1
        equilibrium = np.zeros(is_legal.shape, np.float32)
        equilibrium[is_legal] = tensors["equilibrium"]
        values = np.full(is_legal.shape, np.nan, np.float32)
        values[is_legal] = tensors["action_values"]
        earlier = np.split(tensors["earlier"], tensors["earlier_lengths"].cumsum()[:-1])
        reach = np.split(tensors["reach"], tensors["reach_lengths"].cumsum()[:-1])
        deals, poor, asked = (tensors[name].tolist() for name in ("deals", "follows_poor_move", "asked"))
        positions = map(Position, tensors["observations"], equilibrium, values, deals, earlier, poor, asked, reach)
        self.positions += list(positions)[len(self.positions) :]
        self.blocks = header["blocks"]
        self.counts = Counter(header["counts"])
