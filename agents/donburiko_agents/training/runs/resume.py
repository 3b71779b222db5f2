"""What a run is known by, so that a resume goes on with the very same work, or is refused with what differs."""

import json
import re
import warnings
from typing import Any

import torch

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import searches, weights_hash
from donburiko_agents.entrants.identity import identity
from donburiko_agents.methods import class_name, method_name
from donburiko_agents.recipe import agent_settings, default_settings
from donburiko_agents.results.identities import Identity, differences
from donburiko_agents.results.run_folder import RunFolder
from donburiko_agents.training.learner import Learner
from donburiko_agents.training.runs.checkpoint import Checkpoint
from donburiko_env.rules import Rules


def stored_defaults(saved: Checkpoint, method: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Settings that the run began with by default, and that now have another default. They keep their stored values."""
    if saved.asked.get("method", "ppo") != method_name(method):
        return {}
    defaults = default_settings(method)
    # A checkpoint of version 1 doesn't say which settings were chosen.
    chosen = {*given, *saved.notes.get("chosen", ()), "policy", *agent_settings(method)}
    unchosen = [name for name in defaults if name in saved.asked and name not in chosen]
    return {name: saved.asked[name] for name in unchosen if saved.asked[name] != defaults[name]}


def what_is_asked(learner: Learner, config: dict[str, Any], policy_kwargs: dict[str, Any] | None) -> dict[str, Any]:
    """The config as a checkpoint holds it. Weights are known by their hash, so that they and the run can be moved."""
    asked = config | {"policy_kwargs": json.loads(json.dumps(policy_kwargs or {}, default=_described, sort_keys=True))}
    for setting, given in _given_agents(learner).items():
        if isinstance(given, list):
            asked[setting] = list(map(_hash_or_name, given, config[setting]))
        else:
            asked[setting] = _hash_or_name(given, config.get(setting))
    return asked


def identities_of(learner: Learner, rules: Rules) -> dict[str, Identity]:
    """Of each agent that the learner was given."""
    agents: dict[str, Any] = {}
    for setting, given in _given_agents(learner).items():
        if isinstance(given, list):
            agents |= {f"{setting}[{index}]": agent for index, agent in enumerate(given)}
        elif given is not None:
            agents[setting] = given
    return {name: identity(agent, rules) for name, agent in agents.items()}


def check_same_run(
    folder: RunFolder, saved: Checkpoint, method: Any, asked: dict[str, Any], identities: dict[str, Identity]
) -> None:
    """The saved run may be older than a setting, which then had its default."""
    defaults = default_settings(method) | {"method": "ppo", "policy_kwargs": asked["policy_kwargs"]}
    folder.check_same(defaults | saved.asked, {"method": asked["method"]} | asked)
    for name, was in saved.notes.get("identities", {}).items():
        for _, words in differences(was, identities.get(name, {})):
            raise ValueError(f"can't resume {folder.path}, which differs in {name}: it has {words}")


def warn_if_inexact(device: torch.device) -> None:
    """Off the CPU, torch adds in no fixed order unless it is told to."""
    if device.type != "cpu" and not torch.are_deterministic_algorithms_enabled():
        warnings.warn(
            f"on {device.type}, a resumed run goes on from its checkpoint, but may not end with the same weights as an "
            "unbroken one. For that, call torch.use_deterministic_algorithms(True) before the run and its resumes",
            stacklevel=2,
        )


def _given_agents(learner: Learner) -> dict[str, Any]:
    return getattr(learner, "given_agents", dict)()


def _hash_or_name(agent: Any, name: str | None) -> str | None:
    digest = weights_hash(agent)
    if digest is None:
        return name
    search = "+search" if searches(agent) else ""
    honest = "" if unwrapped(agent) is agent else "+honest"
    return f"weights {digest}{search}{honest}"


def _described(value: Any) -> str:
    """Text that is the same in each process, and so without an object's address."""
    return class_name(value) if isinstance(value, type) else re.sub(r" at 0x\w+", "", repr(value))
