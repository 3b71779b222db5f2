"""A method with its settings, as keywords give them or a file does. It needs no torch for `ppo` and `mirror`."""

import contextlib
import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from donburiko_agents.entrants import load, name_of, relative_to, tidy_name
from donburiko_agents.methods import METHODS, class_name, learner_class, method_name
from donburiko_agents.settings import BY_NAME, BY_NAMES, MirrorSettings, PolicySettings, PPOSettings, Settings
from donburiko_env.rules import Rules
from donburiko_env.settings import named_rules
from donburiko_env.utils import (
    ConfigFile,
    InvalidValueError,
    MissingExtraError,
    PathLike,
    as_list,
    known_keys,
    one_of,
    whole_number,
)

CONFIG_NAME = "config.json"  # in a run's folder
CURVE_KEYS = ("first_rounds", "eval_every")
RUN_KEYS = ("rules", "players", "seed", *CURVE_KEYS)  # what a file may hold beside a method's settings
_PPO = PPOSettings()
_MIRROR = MirrorSettings()
_SETTINGS: dict[str, type[PolicySettings]] = {"ppo": PPOSettings, "mirror": MirrorSettings}
# What each method did before these were settings, and so what a run that doesn't name them goes on with.
_BEFORE_SETTINGS = {"rnad": {"exploration": 0.0, "momentum": 0.9}, "mmd": {"momentum": 0.9, "solo_share": 1.0}}


@dataclass(frozen=True)
class Recipe:
    """The settings of `ppo` and `mirror` in one flat value, as their runs and weights store them.

    `PPOSettings` and `MirrorSettings` explain each. Those of the other method must stay at their defaults.
    """

    steps: int = _PPO.steps
    reward: str = _PPO.reward
    opponents: Any = _PPO.opponents
    opponent_share: float = _PPO.opponent_share
    past_share: float = _PPO.past_share
    snapshots: int = _PPO.snapshots
    honest: bool = _PPO.honest
    start: Any = _PPO.start
    policy: Any = _PPO.policy
    width: int = _PPO.width
    secrets: bool = _PPO.secrets
    rollout: int = _PPO.rollout
    batch_size: int = _PPO.batch_size
    epochs: int = _PPO.epochs
    optimizer: str = _PPO.optimizer
    learning_rate: float = _PPO.learning_rate
    weight_decay: float = _PPO.weight_decay
    entropy: float = _PPO.entropy
    final_entropy: float = _PPO.final_entropy
    gae_lambda: float = _PPO.gae_lambda
    average: float = _PPO.average
    margin_until: float = _PPO.margin_until
    barrier: float = _PPO.barrier
    method: str = "ppo"
    magnet: float = _MIRROR.magnet
    exploration: float = _MIRROR.exploration

    def __post_init__(self) -> None:
        object.__setattr__(self, "method", one_of("method", method_name(self.method), _SETTINGS))
        own = dict(self.settings())
        for name in KEYS:
            value = tuple(as_list(self.opponents)) if name == "opponents" else getattr(self, name)
            if name not in (*own, "method") and value != getattr(Recipe, name):
                raise InvalidValueError(f"the method {self.method} has no use for {name}: leave it out", name)
            object.__setattr__(self, name, own.get(name, value))

    @classmethod
    def of(cls, **settings: Any) -> "Recipe":
        """Like `Recipe(**settings)`, but an unknown name is a ValueError with the nearest spelling."""
        return cls(**{one_of("setting", name, KEYS): value for name, value in settings.items()})

    def settings(self) -> PolicySettings:
        """Those that the method uses."""
        kind = _SETTINGS[self.method]
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def to_dict(self) -> dict[str, Any]:
        """As JSON, with agents and classes by name."""
        values = {name: getattr(self, name) for name in KEYS} | {"opponents": list(map(name_of, self.opponents))}
        return values | {
            "policy": class_name(self.policy),
            "start": None if self.start is None else name_of(self.start),
        }


KEYS = tuple(field.name for field in dataclasses.fields(Recipe))


def keys_of(method: Any = "ppo") -> tuple[str, ...]:
    return KEYS if method_name(method) in _SETTINGS else ("method", *learner_class(method).Settings.model_fields)


def agent_settings(method: Any) -> list[str]:
    """Those of the method's settings that name agents. A user's setting is one by its type, whatever it is called."""
    if method_name(method) in _SETTINGS:
        return ["opponents", "start"]
    fields = learner_class(method).Settings.model_fields
    return [name for name, field in fields.items() if BY_NAME in field.metadata or BY_NAMES in field.metadata]


def default_settings(method: Any) -> dict[str, Any]:
    """As a run's files hold them."""
    if method_name(method) in _SETTINGS:
        return Recipe(method=method).to_dict()
    return learner_class(method).Settings.model_construct().model_dump(mode="json")


def refuse_others_settings(method: Any, names: Iterable[str]) -> None:
    """Name the methods that a misplaced setting belongs to. A name that none has is left for a check of spelling."""
    own = {*keys_of(method), *RUN_KEYS}
    for name in (name for name in names if name not in own):
        owners = []
        for other in METHODS:
            with contextlib.suppress(MissingExtraError):
                if name in (_SETTINGS.get(other) or learner_class(other).Settings).model_fields:
                    owners.append(other)
        if owners:
            raise InvalidValueError(
                f"unknown setting {name!r} for the method {method_name(method)}: it belongs to {', '.join(owners)}",
                name,
            )


def checked_settings(method: Any = "ppo", **values: Any) -> tuple[Settings, dict[str, Any]]:
    """The method's settings, and the same as a run's files hold them."""
    refuse_others_settings(method, values)
    if method_name(method) in _SETTINGS:
        recipe = Recipe.of(method=method, **values)
        return recipe.settings(), recipe.to_dict()
    settings = learner_class(method).Settings(**values)
    return settings, {"method": method_name(method), **settings.model_dump(mode="json")}


def stored_settings(written: dict[str, Any]) -> dict[str, Any]:
    """What a stored run trained with, including the settings that did not exist when it was written."""
    return _BEFORE_SETTINGS.get(written.get("method", "ppo"), {}) | written


def read_recipe(path: PathLike, **changes: Any) -> dict[str, Any]:
    """The arguments of `train` that a TOML or JSON file gives, checked: `train(**read_recipe(path))`.

    Paths in the file are relative to it. `changes` replace its values.
    """
    config = ConfigFile(path)
    return arguments(config, config.values, **changes)


def arguments(config: ConfigFile, written: dict[str, Any], /, **changes: Any) -> dict[str, Any]:
    """`train`'s arguments from values written in a file, whose lines are blamed for any fault."""
    with config.blame():
        config.check_placed("rules", written.get("rules"), {"seed", *KEYS})
        method = changes.get("method", written.get("method", "ppo"))
        refuse_others_settings(method, written)
        values = known_keys(written, (*RUN_KEYS, *keys_of(method)), "the file")
        own = {name: values[name] for name in values.keys() - {*RUN_KEYS, "method", *changes}}
        values |= {name: value for name, value in checked_settings(method, **own)[0] if name in own}
        for name in ("seed", *CURVE_KEYS):
            whole_number(name, values.get(name, 0), 0)
    values |= changes
    with config.blame("rules"):
        values["rules"] = named_rules(values.get("rules", "standard"), values.pop("players", None), config.folder)
    for key in [key for key in agent_settings(method) if own.get(key) is not None]:
        if isinstance(values[key], list | tuple):
            values[key] = [written_agent(config, key, name, values["rules"]) for name in as_list(own[key])]
        else:
            values[key] = written_agent(config, key, own[key], values["rules"])
    return values


def written_agent(config: ConfigFile, key: str, name: Any, rules: Rules) -> str:
    """An agent's name as seen from the file. It is loaded, so that a bad one is blamed on its line."""
    with config.blame(key, text=str(name)):
        if not isinstance(name, str):
            raise ValueError(f"{key} must name agents as text, not {name!r}")
        found = relative_to(config.folder, tidy_name(name))
        load(found, rules)
        return found
