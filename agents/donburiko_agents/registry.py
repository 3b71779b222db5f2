"""From what a user calls an agent to the agent."""

import importlib.util
import os
import pkgutil
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

import numpy as np

from donburiko_agents.base.no_hiding import unwrapped, without_hiding
from donburiko_agents.base.policy import OtherRulesWarning, PolicyAgent
from donburiko_agents.language.agent import LanguageAgent, with_rules
from donburiko_agents.language.servers import is_llm, llm
from donburiko_agents.networks.network import Network
from donburiko_agents.networks.row_network import LookaheadNetwork, RowNetwork
from donburiko_agents.pretrained.champions import champion
from donburiko_agents.results.tensor_files import WEIGHTS_NAME, read_tensors
from donburiko_agents.scripted import Bluffer, Greedy, Honest, Random, Style
from donburiko_agents.search import Search
from donburiko_agents.search.adaptive import Adaptive
from donburiko_agents.search.improved import Improved
from donburiko_agents.search.over_policy import ROLLOUTS, PolicySearch
from donburiko_agents.search.rollout_oracle import RolloutOracle
from donburiko_agents.solver import tabular
from donburiko_agents.solver.nash import nash
from donburiko_agents.solver.subgames.resolver import Resolver
from donburiko_agents.solver.tabular import TabularPolicy
from donburiko_env.agent import AnyAgent, has_policy
from donburiko_env.core.random_keys import AGENTS, streams
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import PathLike
from donburiko_env.utils.checks import suggestion

_BUILT_IN: dict[str, Callable[..., AnyAgent]] = {
    "random": Random,
    "greedy": Greedy,
    "honest": Honest,
    "bluffer": Bluffer,
    "style": Style,
    "adaptive": Adaptive,
    "search": Search,
    "nash": nash,
    "champion": champion,
}
# For agents that take a setting after a colon: its name, its type and an example.
_SETTINGS: dict[str, tuple[str, type, str]] = {
    "bluffer": ("rate", float, "bluffer:0.3"),
    "style": ("style", str, "style:baiter"),
    "adaptive": ("rollouts", int, "adaptive:500"),
    "search": ("simulations", int, "search:200"),
    "nash": ("reward", str, "nash:win"),
    "champion": ("generation", int, "champion:1"),
    "+oracle": ("rollouts", int, "champion+oracle:50"),
    "+search": ("rollouts", int, "champion+search:500"),
    "+resolve": ("cards", int, "champion+resolve:2"),
}
_FACTORY = re.compile(r"([^\W\d]\w*(?:\.\w+)*):([^\W\d]\w*(?:\.\w+)*)")
_HONEST, _TRUSTED = "+honest", "trusted:"
_SUFFIX = re.compile(
    r"(?P<base>.*\S)\s*(?P<suffix>\+\s*(honest|(?P<method>search|resolve|oracle)(\s*:\s*(?P<setting>[^+/\\]*))?))",
    re.IGNORECASE,
)

SCRIPTED = ("random", "greedy", "honest", "bluffer")


class Model(Protocol):
    """A Stable-Baselines3 model."""

    def predict(self, observation: Any) -> Any: ...


AgentLike = AnyAgent | Model | PathLike  # anything that `load` takes


def load(agent: AgentLike, rules: RulesLike = "standard", seed: int | None = 0) -> AnyAgent:
    """An agent for these rules.

    Args:
        agent: a built-in name, such as `honest` or `bluffer:0.3`; a weights file, or the run folder that holds one;
            `package.module:factory`, called as `factory(rules, seed)`; a live MaskablePPO model; or a live agent,
            which comes back as it is. After a name, `+honest` masks out that agent's hiding, `+search` improves
            its policy by search, and `+resolve` safely re-solves the end of each round.
            `trusted:model.zip` unpickles a saved MaskablePPO, and `trusted:RUN` restores the
            learner of a training run's folder, whatever its class. Either can run any code.
            `+oracle` makes a control that sees all cards.
            `llm:MODEL` asks a language model on an OpenAI-compatible server.
        seed: for the actions that `act` draws.

    >>> load("bluffer:0.3", "duel").rate
    0.3
    """
    rules = as_rules(rules)
    if isinstance(agent, os.PathLike):
        return _from_file(Path(agent), rules, seed)
    if not isinstance(agent, str):
        return _live(agent, rules, seed, repr(agent))
    agent = tidy_name(agent)
    if agent.endswith(_HONEST):
        return without_hiding(load(agent.removesuffix(_HONEST), rules, seed), rules, seed)
    if (suffixed := _SUFFIX.fullmatch(agent)) and not os.path.exists(agent):
        effort = {} if suffixed["setting"] is None else _setting(f"+{suffixed['method']}", suffixed["setting"])
        wrappers: dict[str, Any] = {"search": with_search, "resolve": with_resolving, "oracle": with_oracle}
        return wrappers[suffixed["method"]](suffixed["base"], rules, seed, **effort)
    if agent.startswith(_TRUSTED):
        return _from_trusted(agent.removeprefix(_TRUSTED).strip(), rules, seed)
    if is_llm(agent) and not is_factory(agent):
        return llm(agent, rules, seed)
    name, colon, setting = agent.partition(":")
    if name in _BUILT_IN:
        return _BUILT_IN[name](rules, seed, **(_setting(name, setting) if colon else {}))
    if _is_file(agent, Path()):
        return _from_file(Path(agent), rules, seed)
    if is_factory(agent):
        return _live(_call_factory(agent, rules, seed), rules, seed, f"what {agent} returned")
    raise ValueError(
        f"unknown agent {agent!r}{suggestion(name, _BUILT_IN)}: "
        f"give one of {', '.join(_BUILT_IN)}, a weights file, llm:MODEL, or package.module:factory"
    )


def with_search(
    agent: AgentLike, rules: RulesLike = "standard", seed: int | None = 0, rollouts: int = ROLLOUTS
) -> Improved:
    """`AGENT+search` for a live agent too. It plays for the reward that the agent was trained for, or else to win."""
    base = load(agent, rules, seed)
    if resolves(base):
        raise ValueError(f"+search can't go after +resolve, as in {name_of(agent)}+search: each rollout would re-solve")
    made = getattr(unwrapped(base), "training", None) or getattr(unwrapped(base), "about", None)
    reward = "margin" if isinstance(made, dict) and made.get("reward") == "margin" else "win"
    return Improved(base, name_of(agent), rules, seed, reward, rollouts)


def with_oracle(agent: AgentLike, rules: RulesLike = "standard", seed: int | None = 0, **effort: int) -> RolloutOracle:
    """`AGENT+oracle` for a live agent too, which must have a policy. `rollouts` are for each legal move."""
    return RolloutOracle(load(agent, rules, seed), name_of(agent), rules, seed, **effort)


def with_resolving(
    agent: AgentLike,
    rules: RulesLike = "standard",
    seed: int | None = 0,
    cards: int | None = None,
    max_histories: int | None = None,
) -> Resolver:
    """`AGENT+resolve` for a live agent too, which must have a policy.

    Args:
        cards: it re-solves once the hands hold this many cards or fewer in all. None is 3.
        max_histories: it waits for another card while the subgame is larger. None is 2 million, or 20 million if
            `cards` is given.
    """
    base = load(agent, rules, seed)
    if searches(base) or resolves(base):
        raise ValueError(f"+resolve asks its base about thousands of positions a move, and {name_of(agent)} searches")
    return Resolver(base, name_of(agent), rules, seed, cards, max_histories)


def resolves(agent: AnyAgent) -> bool:
    """Whether the agent re-solves, which is too slow to roll out. With more than two players it plays its base."""
    core = unwrapped(agent)
    return isinstance(core, Resolver) and core.rules.players == 2


def searches(agent: AnyAgent) -> bool:
    """Whether the agent is one of ours that take long over each move."""
    return isinstance(unwrapped(agent), Search | PolicySearch)


def load_all(agents: Sequence[AgentLike], rules: Rules, seed: int) -> list[AnyAgent]:
    """Load each agent with a seed of its own."""
    seeds = streams(seed, AGENTS, np.arange(len(agents))) >> np.uint64(33)  # 31 bits, which any library takes
    loaded = [load(agent, rules, own) for agent, own in zip(agents, seeds.tolist(), strict=True)]
    for agent, own in zip(map(unwrapped, loaded), seeds.tolist(), strict=True):
        if not has_policy(agent) and hasattr(agent, "reseed"):  # a policy's actions are drawn by the table
            agent.reseed(own)
    return loaded


def tidy_name(agent: str) -> str:
    """A typed name without stray spaces, and with built-in names in lower case.

    >>> tidy_name(" Bluffer : 0.3 + HONEST")
    'bluffer:0.3+honest'
    """
    if (suffixed := _SUFFIX.fullmatch(agent.strip())) and not os.path.exists(agent):
        return tidy_name(suffixed["base"]) + "".join(suffixed["suffix"].lower().split())
    name, colon, setting = map(str.strip, agent.lower().partition(":"))
    return name + colon + setting if name in _BUILT_IN else agent.strip()


def relative_to(folder: Path, agent: str) -> str:
    """A tidy name as seen from `folder`: a relative path to weights starts there, and anything else is as it was."""
    if agent.startswith(_TRUSTED):
        return _TRUSTED + str(folder / os.path.expanduser(agent.removeprefix(_TRUSTED).strip()))
    bare = agent if os.path.exists(folder / agent) else without_suffixes(agent)
    is_file = bare.partition(":")[0] not in _BUILT_IN and not is_llm(bare) and _is_file(bare, folder)
    return str(folder / os.path.expanduser(agent)) if is_file else agent


def without_suffixes(agent: str) -> str:
    """A tidy name without its `+honest`, `+search` and `+resolve`."""
    return without_suffixes(suffixed["base"]) if (suffixed := _SUFFIX.fullmatch(agent)) else agent


def _is_file(agent: str, folder: Path) -> bool:
    named_like_one = re.search(r"[/\\]|\.(safetensors|zip)$", agent)
    return bool(named_like_one or (agent and os.path.exists(folder / os.path.expanduser(agent))))


def runs_code(agent: str) -> bool:
    """Whether loading this name runs code that is not ours, or reaches a model."""
    return agent.strip().startswith(_TRUSTED) or is_llm(agent) or is_factory(agent)


def is_factory(agent: object) -> bool:
    """Whether `agent` names user code to call, as package.module:factory does."""
    if not isinstance(agent, str) or agent.strip().startswith(_TRUSTED):
        return False
    name = agent.partition("+")[0].strip()
    if not _FACTORY.fullmatch(name) or name.partition(":")[0].lower() in _BUILT_IN:
        return False
    return not is_llm(name) or _is_defined(name)  # the user may have a module called llm


def _is_defined(name: str) -> bool:
    module, _, factory = name.partition(":")
    try:
        found = module in sys.modules or importlib.util.find_spec(module)
        return bool(found) and hasattr(importlib.import_module(module), factory.partition(".")[0])
    except (Exception, SystemExit):
        return True  # calling it will name the fault


def name_of(agent: AgentLike) -> str:
    """What an agent is, in a word: as it was typed, or a built-in's name with its setting, or else its class."""
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    core: Any = unwrapped(cast(AnyAgent, agent))
    is_ours = type(core) in _BUILT_IN.values() or isinstance(core, PolicySearch | Resolver)
    return (core.name if is_ours else type(core).__name__) + _HONEST * (core is not agent)


def weights_hash(agent: AnyAgent) -> str | None:
    """The `sha256` of a live agent's weights, if it has any."""
    digest = getattr(unwrapped(agent), "sha256", None)
    return digest if isinstance(digest, str) else None


def _setting(name: str, text: str) -> dict[str, Any]:
    if name not in _SETTINGS:
        raise ValueError(f"the agent {name} takes no setting, but was given {text!r}")
    setting, convert, example = _SETTINGS[name]
    try:
        return {setting: convert(text)}
    except ValueError:
        raise ValueError(f"{text!r} won't do as {name}'s {setting}: write it like {example}") from None


def _from_file(path: Path, rules: Rules, seed: int | None) -> AnyAgent:
    path = Path(os.path.expanduser(path))
    if (path / "checkpoint.safetensors").is_file() and not (path / WEIGHTS_NAME).exists():
        raise ValueError(
            f"{path} has no {WEIGHTS_NAME}, so only its learner's code can play it. "
            f"If you trust whoever made it, name it as trusted:{path}"
        )
    path = path / WEIGHTS_NAME if path.is_dir() else path
    header, tensors = read_tensors(path)
    kinds: dict[str, Any] = {tabular.FORMAT: TabularPolicy} | {
        kind.FORMAT: kind for kind in (RowNetwork, LookaheadNetwork)
    }
    return kinds.get(str(header.get("format")), Network).from_tensors(path, header, tensors, rules, seed)


def _from_trusted(path: str, rules: Rules, seed: int | None) -> AnyAgent:
    if path and (folder := Path(os.path.expanduser(path))).is_dir():
        # By name, as learners are: a learner may itself load agents.
        load_run = pkgutil.resolve_name("donburiko_agents.training.runs.trusted:load_run")
        return _live(load_run(folder, rules, seed), rules, seed, f"the agent of {folder}")

    from donburiko_agents.training.sb3.live import model_as_agent
    from donburiko_agents.training.sb3.zips import unpickle

    return model_as_agent(unpickle(path), rules, seed)


def _call_factory(name: str, rules: Rules, seed: int | None) -> Any:
    try:
        return pkgutil.resolve_name(name)(rules, seed)
    except (Exception, SystemExit) as error:
        raise ValueError(f"can't make the agent {name!r}: {type(error).__name__}: {error}") from error


def _live(agent: Any, rules: Rules, seed: int | None, name: str) -> AnyAgent:
    # A model's `policy` is its torch module, not our method. Only a user who has a model gets torch imported.
    if hasattr(agent, "predict") and hasattr(getattr(agent, "policy", None), "get_distribution"):
        from donburiko_agents.training.sb3.live import model_as_agent

        return model_as_agent(agent, rules, seed)
    if isinstance(agent, type):
        raise ValueError(f"{name} is a class: pass an instance of it")
    kinds = (["policy"], ["act"], ["new_memory", "decide"])
    if not any(all(callable(getattr(agent, method, None)) for method in methods) for methods in kinds):
        raise ValueError(f"{name} is not an agent: it needs a policy method, an act method, or new_memory and decide")
    if isinstance(agent, PolicyAgent) and agent.rules != rules:
        fault = f"{name_of(agent)} was made for other rules: it has {agent.rules.differences(rules)}"
        if isinstance(unwrapped(agent), TabularPolicy):
            raise ValueError(fault)
        warnings.warn(fault, OtherRulesWarning, stacklevel=3)
    if isinstance(core := unwrapped(agent), LanguageAgent) and (made_for := as_rules(core.rules)) != rules:
        fault = f"{name_of(agent)} was made for other rules, and is told these instead"
        warnings.warn(f"{fault}: it has {made_for.differences(rules)}", OtherRulesWarning, stacklevel=3)
        return with_rules(core, rules) if core is agent else without_hiding(with_rules(core, rules))
    return agent
