"""A method with its settings, as keywords give them or a file does."""

from collections.abc import Iterable
from typing import Any

from donburiko_agents.entrants import Loader, load, relative_to, tidy_name
from donburiko_agents.methods import DEFAULT_METHOD, MAX_WORKERS, METHODS, learner_class, method_name
from donburiko_agents.settings import BY_NAME, BY_NAMES
from donburiko_env.rules import Rules
from donburiko_env.settings import named_rules
from donburiko_env.utils import ConfigFile, InvalidValueError, PathLike, as_list, known_keys, whole_number

CONFIG_NAME = "config.json"  # in a run's folder
VERSION = 2  # of a config. In one of version 1, or of none, the method is ppo and the reward win, unless it names them.
RUN_KEYS = ("rules", "players", "seed", "eval_every", "workers")  # a file may hold these beside the settings
# Version 1 wrote each of these for both ppo and mirror, though only one of them uses it.
_WRITTEN_FOR_BOTH: dict[str, list[Any]] = {
    "opponents": [[]],
    "opponent_share": [0.5],
    "past_share": [0.1],
    "snapshots": [16],
    "secrets": [True, False],
    "gae_lambda": [0.7],
    "margin_until": [0],
    "barrier": [0],
    "magnet": [0.2],
    "exploration": [0.15],
}


class Recipe:
    """A method of training with its settings, checked.

    Attributes:
        method: a built-in method's name, or `package.module:Class`.
        learner: its class.
        settings: of the learner's own `Settings` class, such as `MMDSettings` or `PPOSettings`.
    """

    def __init__(self, method: Any = DEFAULT_METHOD, **settings: Any) -> None:
        self.method = method_name(method)
        self.learner = learner_class(method)
        refuse_others_settings(method, settings)
        self.settings = self.learner.Settings(**settings)

    def agents(self) -> dict[str, Any]:
        """The settings that hold an agent, or a tuple of them."""
        return {name: getattr(self.settings, name) for name in agent_keys(self.learner)}

    def roles(self) -> dict[str, Any]:
        """Each of those agents, under a name such as `start` or `opponents[0]`."""
        return {role: agent for name, given in self.agents().items() for role, agent in roles_of(name, given).items()}

    def to_dict(self) -> dict[str, Any]:
        """As JSON, with agents and classes by name."""
        return {"method": self.method, **self.settings.model_dump(mode="json")}


def roles_of(setting: str, given: Any) -> dict[str, Any]:
    if isinstance(given, list | tuple):
        return {f"{setting}[{index}]": agent for index, agent in enumerate(given)}
    return {} if given is None else {setting: given}


def agent_keys(method: Any) -> list[str]:
    """A setting holds agents by its type, whatever it is called."""
    fields = learner_class(method).Settings.model_fields
    return [name for name, field in fields.items() if BY_NAME in field.metadata or BY_NAMES in field.metadata]


def keys_of(method: Any) -> tuple[str, ...]:
    return "method", *learner_class(method).Settings.model_fields


def refuse_others_settings(method: Any, names: Iterable[str]) -> None:
    """Name the methods that a misplaced setting belongs to. A name that none has is left for a check of spelling."""
    own = {*keys_of(method), *RUN_KEYS}
    for name in (name for name in names if name not in own):
        if owners := [other for other in METHODS if name in keys_of(other)]:
            raise only_for(owners, name, method)


def only_for(owners: list[str], name: str, method: Any) -> InvalidValueError:
    fault = f"the method {method_name(method)} has no use for {name}, which belongs to {', '.join(owners)}"
    return InvalidValueError(f'{fault}: add method="{owners[0]}", or leave it out', name)


def read_recipe(path: PathLike, **changes: Any) -> dict[str, Any]:
    """The arguments of `train` that a TOML or JSON file gives, checked: `train(**read_recipe(path))`.

    Paths in the file are relative to it. `changes` replace its values.
    """
    config = ConfigFile(path, newest=VERSION)
    return arguments(config, config.values, **changes)


def upgraded(written: dict[str, Any], version: int) -> dict[str, Any]:
    """What a config of this version holds, as it would be written now, and with its method named."""
    if version > 1:
        return {"method": DEFAULT_METHOD} | written
    fields = learner_class(written.get("method", "ppo")).Settings.model_fields
    unused = {name: values for name, values in _WRITTEN_FOR_BOTH.items() if name not in fields}
    kept = {name: value for name, value in written.items() if value not in unused.get(name, ())}
    kept.pop("first_rounds", None)  # it asked for a curve that is no longer measured
    return {"method": "ppo", "reward": fields["reward"].default} | kept


def arguments(config: ConfigFile, written: dict[str, Any], /, **changes: Any) -> dict[str, Any]:
    """`train`'s arguments from values written in a file, whose lines are blamed for any fault."""
    with config.blame():
        written = upgraded(written | {key: changes[key] for key in changes.keys() & {"method"}}, config.version)
        method = written["method"]
        config.check_placed("rules", written.get("rules"), {"seed", *keys_of(method)})
        refuse_others_settings(method, written)
        values = known_keys(written, (*RUN_KEYS, *keys_of(method)), "the file")
        own = values.keys() - {*RUN_KEYS, "method", *changes}
        recipe = Recipe(method, **{name: values[name] for name in own})
        for name in ("seed", "eval_every"):
            whole_number(name, values.get(name, 0), 0)
        whole_number("workers", values.get("workers", 1), 1, MAX_WORKERS)
    values |= {name: value for name, value in recipe.settings if name in own} | changes
    if values.keys() & {"rules", "players"}:
        with config.blame("rules"):
            values["rules"] = named_rules(values.get("rules", "standard"), values.pop("players", None), config.folder)
    for key, given in recipe.agents().items():
        if key in own and given is not None:
            names = [written_agent(config, key, name, values.get("rules")) for name in as_list(given)]
            values[key] = names if isinstance(given, tuple) else names[0]
    if "rules" not in values:
        values["rules"] = Loader().rules_for(agent for key in agent_keys(method) for agent in as_list(values.get(key)))
    return values


def written_agent(config: ConfigFile, key: str, name: Any, rules: Rules | None) -> str:
    """An agent's name as seen from the file. It is loaded, so that a bad one is blamed on its line."""
    with config.blame(key, text=str(name)):
        if not isinstance(name, str):
            raise ValueError(f"{key} must name agents as text, not {name!r}")
        found = relative_to(config.folder, tidy_name(name))
        load(found, rules)
        return found
