"""`round_values`: one frozen table of win shares by score, and the openings of the self-play that it was fitted to."""

import contextlib
import functools
import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np

from donburiko_agents.pretrained.champions import CHAMPIONS, FOLDER, champion
from donburiko_agents.results.tensor_files import blame_file, check_format, digest, read_tensors, write_tensors
from donburiko_agents.scripted import Honest
from donburiko_agents.search.fitted_values import RoundValues, play_on, random_openings
from donburiko_env.core.random_keys import ROUND_VALUES, streams
from donburiko_env.core.rewards import final_values
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import PathLike, user_cache
from donburiko_env.utils.checks import whole_numbers

FORMAT = "value_table"
VERSION = 1
_SHIPPED_GAMES = 30_000  # from the game's start, and as many again from random scores
_CACHED_GAMES = 4000
_LISTED_GAMES = 2000  # whose rounds make up the list of openings


class ValueTable:
    """Each seat's share of the win, by the points after some rounds. `round_values` returns one.

    Attributes:
        reference: the agent whose self-play it comes from. Rules of one round need none.
        opening_points: (openings, players), for every round of some of those games.
        opening_rounds: (openings,), the rounds that were played before each.
    """

    reward = "win"

    def __init__(self, rules: Rules, reference: str | None, tensors: dict[str, np.ndarray]) -> None:
        self.rules = rules
        self.reference = reference
        self._tensors = tensors
        self.opening_points = tensors["opening_points"].astype(np.int64)
        self.opening_rounds = tensors["opening_rounds"].astype(np.int64)
        self.opening_points.flags.writeable = False  # every caller shares one table
        self.opening_rounds.flags.writeable = False
        self._regressions = [RoundValues(rules, self.reward) for _ in tensors["weights"]]
        for regression, weights in zip(self._regressions, tensors["weights"], strict=True):
            regression.weights[:] = weights

    @property
    def sha256(self) -> str:
        """A hash of the table and the openings, which a result can cite."""
        return digest(self._tensors)

    def __call__(self, points: Any, rounds: Any) -> np.ndarray:
        """(n, players) win shares, from (n, players) points by seat, and the rounds played: one number, or n.

        Where those end the game, the shares are its result.
        """
        rules = self.rules
        if np.ndim(points) != 2 or np.shape(points)[1] != rules.players:
            raise ValueError(f"points must have shape (n, {rules.players}), not {np.shape(points)}")
        points = whole_numbers("points", np.ravel(points), 0, rules.total_points).reshape(-1, rules.players)
        rounds = whole_numbers("rounds", rounds, 0, rules.rounds, len(points))
        banks = rules.total_points - points.sum(axis=1)
        if (banks < 0).any():
            raise ValueError(
                f"the points {points[banks.argmin()].tolist()} are more than the {rules.total_points} in all"
            )
        goes_on = (points.max(axis=1) < rules.goal) & (banks > 0) & (rounds < rules.rounds)
        shares = final_values(points, self.reward)
        shares[goes_on] = self._between_rounds(points[goes_on], rounds[goes_on])
        return shares

    def _between_rounds(self, points: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        shares = np.empty(points.shape)
        for starter, regression in enumerate(self._regressions):
            some = rounds % len(self._regressions) == starter
            shares[some] = regression(points[some], rounds[some])
        return shares

    @classmethod
    def fit(cls, rules: Rules) -> Self:
        """From the self-play of `champion:2` where there is one, and otherwise of `honest`."""
        start = np.full((1, rules.players), rules.start_points)
        if rules.rounds == 1:
            weights = RoundValues(rules, cls.reward).weights[None]
            return cls(rules, None, {"weights": weights, "opening_points": start, "opening_rounds": np.zeros(1)})
        is_shipped = rules in CHAMPIONS
        agent = champion(rules, generation=2) if is_shipped else Honest(rules)
        games = _SHIPPED_GAMES if is_shipped else _CACHED_GAMES
        seed = int(streams(VERSION, ROUND_VALUES, 0)[0])
        random_points, random_rounds = random_openings(rules, games, seed)
        points = np.concatenate([start.repeat(games, axis=0), random_points])
        rounds = np.concatenate([np.zeros(games, np.int64), random_rounds])
        played = play_on(rules, agent.probabilities, points, rounds, seed)
        outcomes = final_values(played.final_points, cls.reward)[played.games]
        # A regression knows a player only by their place in the order of play, which won't do if the seats differ.
        parts = 1 if len(set(rules.hide_costs)) == 1 else rules.players
        regressions = [RoundValues(rules, cls.reward) for _ in range(parts)]
        for starter, regression in enumerate(regressions):
            some = played.rounds % parts == starter
            if some.any():
                regression.fit(played.points[some], played.rounds[some], outcomes[some])
        listed = played.games < _LISTED_GAMES
        tensors = {
            "weights": np.array([regression.weights for regression in regressions]),
            "opening_points": played.points[listed].astype(np.int8),
            "opening_rounds": played.rounds[listed].astype(np.int8),
        }
        return cls(rules, "champion:2" if is_shipped else "honest", tensors)

    def save(self, path: PathLike) -> None:
        header = {"format": FORMAT, "version": VERSION, "rules": self.rules.to_dict(), "reference": self.reference}
        write_tensors(path, header, self._tensors)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        header, tensors = read_tensors(path)
        check_format(path, header, FORMAT, VERSION)
        with blame_file(path):
            return cls(as_rules(header["rules"]), header["reference"], tensors)


def round_values(rules: RulesLike = "standard") -> ValueTable:
    """The table that values a round's end, as `round_values(rules)(points, rounds)`.

    Those of `duel` and `standard` are shipped, and come from the self-play of `champion:2`. Any other is fitted to the
    self-play of `honest` on first use, and cached. With one round there is only the result to look up.

    >>> round_values("duel")([[20, 9], [10, 10]], 2).round(2).tolist()
    [[1.0, 0.0], [0.52, 0.48]]
    """
    return _table(as_rules(rules))


def shipped_path(rules: Rules) -> Path:
    return FOLDER / f"values-{CHAMPIONS[rules]}.safetensors"


@functools.lru_cache(maxsize=32)
def _table(rules: Rules) -> ValueTable:
    if rules.rounds == 1:
        return ValueTable.fit(rules)
    if rules in CHAMPIONS:
        return ValueTable.load(shipped_path(rules))
    name = hashlib.sha256(json.dumps(rules.to_dict()).encode()).hexdigest()[:16]
    path = user_cache() / f"values-{VERSION}-{name}.safetensors"
    with contextlib.suppress(ValueError, OSError):  # a missing or damaged one is fitted again
        return ValueTable.load(path)
    table = ValueTable.fit(rules)
    with contextlib.suppress(OSError):  # a cache that can't be written only costs the next process its time
        path.parent.mkdir(parents=True, exist_ok=True)
        table.save(path)
    return table
