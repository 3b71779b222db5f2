"""`Recipe`: every setting that decides what training makes, and the file that holds one. It needs no torch."""

import dataclasses
import math
import numbers
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from donburiko_agents.registry import is_factory, load, name_of, relative_to, tidy_name
from donburiko_env.cards import plain
from donburiko_env.checks import one_of, whole_number
from donburiko_env.files import PathLike
from donburiko_env.rewards import UNITS
from donburiko_env.settings import Settings, named_rules

CONFIG_NAME = "config.json"  # in a run's folder
POLICIES = ("rows", "flat", "raw")

_CHOICES = {"reward": tuple(UNITS), "optimizer": ("muon", "adam"), "method": ("ppo", "mirror")}
_WHOLE = {
    "steps": (1, 10**12),
    "rollout": (64, 1 << 22),
    "batch_size": (16, 1 << 22),
    "epochs": (1, 100),
    "width": (8, 1024),
    "snapshots": (1, 100),
}
_SHARES = ("opponent_share", "past_share", "exploration", "average", "margin_until")
_FRACTIONS = (*_SHARES, "learning_rate", "weight_decay", "gae_lambda")
_WEIGHTS, _MOST_WEIGHT = ("entropy", "final_entropy", "barrier", "magnet"), 10
# Settings that a method would ignore.
_UNUSED = {
    "ppo": ("magnet", "exploration"),
    "mirror": ("opponents", "opponent_share", "past_share", "snapshots", "gae_lambda", "margin_until", "barrier"),
}


@dataclass(frozen=True)
class Recipe:
    """How to train.

    Args:
        steps: the learner's decisions in all. The run ends with the first update that reaches it.
        reward: `win` or `margin`.
        opponents: agents to train against too; each is anything that `load` takes.
        opponent_share: of the games, those where the learner faces a table of `opponents`, if there are any.
        past_share: of the other games, those where it faces a snapshot of itself. In the rest it plays every seat.
        snapshots: how many are taken, at even steps.
        honest: bar the learner, and so its snapshots, from hiding cards.
        start: an agent that this policy trained, to begin from.
        policy: `rows`, which shares weights across rows and moves; `flat`, dense layers on `featurize`; `raw`, the
            same on the bare observation; or a `MaskableActorCriticPolicy` class, or its `package.module:Class`.
        width: of the built-in policies' layers; some are twice as wide.
        secrets: show the critic of `rows` every hand and hidden card.
        rollout: about how many decisions each update learns from.
        batch_size: decisions in each step of the optimiser.
        epochs: passes over each rollout.
        optimizer: `muon` for the hidden matrices with Adam for the rest, or `adam`.
        learning_rate: at the start. It falls to zero in a straight line.
        weight_decay: each step shrinks the weights by this times the learning rate.
        entropy: the weight of the entropy bonus at the start, against advantages of unit spread.
        final_entropy: its weight at the end, which it reaches by a constant ratio.
        gae_lambda: how far an advantage looks ahead before it trusts the critic.
        average: the agent is a moving average of the weights, over about this part of the steps so far.
        margin_until: under `win`, the part of the run over which the reward turns from `margin` into it.
        barrier: for `rows`, add this times the legal moves' mean log chance to the entropy. It pulls hardest on a move
            that has all but died out, as hiding does early in a game of 3 or 4.
        method: `ppo`; or `mirror`, magnetic mirror descent on branching games, for two players and one round. There a
            step is a situation, and `entropy` and `magnet` are in wins, or in sixes of points.
        magnet: for `mirror`, the weight of a pull toward the recent average of the policy.
        exploration: for `mirror`, the share of a learning seat's moves that are made at random.
    """

    steps: int = 3_000_000
    reward: str = "win"
    opponents: Any = ()
    opponent_share: float = 0.5
    past_share: float = 0.1
    snapshots: int = 16
    honest: bool = False
    start: Any = None
    policy: Any = "rows"
    width: int = 48
    secrets: bool = True
    rollout: int = 8192
    batch_size: int = 1024
    epochs: int = 1
    optimizer: str = "muon"
    learning_rate: float = 0.02
    weight_decay: float = 0.03
    entropy: float = 0.1
    final_entropy: float = 0.02
    gae_lambda: float = 0.7
    average: float = 0.05
    margin_until: float = 0.0
    barrier: float = 0.0
    method: str = "ppo"
    magnet: float = 0.2
    exploration: float = 0.15

    def __post_init__(self) -> None:
        for name in KEYS:
            object.__setattr__(self, name, _checked(name, getattr(self, name)))
        for name in _UNUSED[self.method]:
            if getattr(self, name) != getattr(Recipe, name):
                raise ValueError(f"the method {self.method} has no use for {name}: leave it out")

    @classmethod
    def of(cls, **settings: Any) -> "Recipe":
        """Like `Recipe(**settings)`, but an unknown name is a ValueError with the nearest spelling."""
        return cls(**{one_of("setting", name, KEYS): value for name, value in settings.items()})

    def to_dict(self) -> dict[str, Any]:
        """As JSON, with agents and classes by name."""
        values = {name: getattr(self, name) for name in KEYS} | {"opponents": list(map(name_of, self.opponents))}
        if isinstance(self.policy, type):
            values["policy"] = f"{self.policy.__module__}:{self.policy.__qualname__}"
        return values | {"start": None if self.start is None else name_of(self.start)}


KEYS = tuple(field.name for field in dataclasses.fields(Recipe))
FILE_KEYS = ("rules", "players", "seed", *KEYS)


def _checked(name: str, value: Any) -> Any:
    if name in _WHOLE:
        is_round = isinstance(value, float) and math.isfinite(value) and value.is_integer()  # as in steps = 1e6
        return whole_number(name, int(value) if is_round else value, *_WHOLE[name])
    if name in _CHOICES:
        return one_of(name, plain(value) if isinstance(value, str) else value, _CHOICES[name])
    if name in (*_FRACTIONS, *_WEIGHTS):
        most = 1 if name in _FRACTIONS else _MOST_WEIGHT
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
            raise ValueError(f"{name} must be a number from 0 to {most}, not {value!r}")
        return float(value)
    if name in ("honest", "secrets") and not isinstance(value, bool):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    if name == "opponents":
        return tuple(value) if isinstance(value, list | tuple) else () if value is None else (value,)
    if name == "policy" and not isinstance(value, type) and not is_factory(value):
        return one_of(name, plain(value) if isinstance(value, str) else value, POLICIES)
    return value


def read_recipe(path: PathLike, **changes: Any) -> dict[str, Any]:
    """The arguments of `train` that a TOML or JSON file gives, checked: `train(**read_recipe(path))`.

    Paths in the file are relative to it. `changes` replace its values.
    """
    settings = Settings(path, FILE_KEYS)
    return arguments(settings, settings.values, **changes)


def arguments(settings: Settings, written: dict[str, Any], /, **changes: Any) -> dict[str, Any]:
    """`train`'s arguments from values written in a file, whose lines are blamed for any fault."""
    folder, values = Path(os.path.expanduser(settings.path)).parent, dict(written)
    with settings.blame():
        values |= {name: _checked(name, value) for name, value in values.items() if name in KEYS}
        whole_number("seed", values.get("seed", 0), 0)
    values |= changes
    with settings.blame("rules"):
        values["rules"] = named_rules(values.get("rules", "standard"), values.pop("players", None), folder)

    def found(key: str, names: Iterable[Any]) -> list[str]:
        paths = []
        for name in names:
            with settings.blame(key, text=str(name)):
                if not isinstance(name, str):
                    raise ValueError(f"{key} must name agents as text, not {name!r}")
                paths.append(relative_to(folder, tidy_name(name)))
                load(paths[-1], values["rules"])
        return paths

    if "opponents" in values and "opponents" not in changes:
        values["opponents"] = found("opponents", values["opponents"])
    if values.get("start") is not None and "start" not in changes:
        values["start"] = found("start", [values["start"]])[0]
    return values
