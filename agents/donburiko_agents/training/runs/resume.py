"""What a run is known by, so that a resume goes on with the very same work, or is refused with what differs."""

import json
import re
import warnings
from typing import Any

import torch

from donburiko_agents.entrants import Entrant, enter, tidy_name
from donburiko_agents.methods import class_name, learner_class, method_name
from donburiko_agents.recipe import agent_keys, roles_of
from donburiko_agents.results.run_folder import RunFolder
from donburiko_agents.training.learner import Learner
from donburiko_agents.training.runs.run_settings import RunSettings
from donburiko_env.utils import as_list


def with_stored_defaults(folder: RunFolder, given: dict[str, Any]) -> dict[str, Any]:
    """The method and its settings for a resume. Those that the run left to a default keep the values that it had."""
    saved = folder.run["settings"]
    method = given.get("method", saved["method"])
    if method_name(method) != method_name(saved["method"]):
        folder.check_same(saved, {"method": method_name(method)})
    # A checkpoint of version 1 doesn't say which settings were chosen.
    chosen = {*folder.run.get("chosen", ()), "policy", *agent_keys(method)}
    defaults = _defaults(method) | {"reward": None}  # which the rules decide
    kept = {name: saved[name] for name in (defaults.keys() & saved.keys()) - chosen if saved[name] != defaults[name]}
    return kept | given | {"method": method}


def stored_workers(folder: RunFolder, given: int | None) -> int:
    """A run goes on with as many as it began with, since each has games of its own."""
    saved = folder.run["settings"].get("workers", 1)
    folder.check_same({"workers": saved}, {"workers": given or saved})
    return saved


def begin(folder: RunFolder, settings: RunSettings, learner: Learner) -> None:
    """Note what a new run is, or refuse to resume another."""
    described = json.loads(json.dumps(settings.policy_kwargs, default=_described, sort_keys=True))
    asked = settings.to_dict() | {"policy_kwargs": described}
    if folder.resumed:  # it may be older than a setting, which then had its default
        folder.run["settings"] = _defaults(settings.recipe.learner) | folder.run["settings"]
    entrants: dict[str, Entrant] = {}
    for setting, given in (getattr(learner, "given_agents", dict)() | settings.recipe.agents()).items():
        roles = {role: enter(agent, settings.rules) for role, agent in roles_of(setting, given).items()}
        entrants |= roles
        asked.setdefault(setting, [entrant.name for entrant in roles.values()])
        if folder.resumed:
            # Agents are compared by identity and not by name, so that weights can be moved.
            names = as_list(folder.run["settings"].pop(setting, None))
            if len(names) != len(roles):
                folder.check_same({setting: names}, {setting: as_list(asked[setting])})
            for role, name in zip(roles, names, strict=True):
                folder.run["entrants"].setdefault(role, _older_identity(name))
    folder.begin(asked, entrants)


def warn_if_inexact(device: torch.device) -> None:
    """Off the CPU, torch adds in no fixed order unless it is told to."""
    if device.type != "cpu" and not torch.are_deterministic_algorithms_enabled():
        warnings.warn(
            f"on {device.type}, a resumed run goes on from its checkpoint, but may not end with the same weights as an "
            "unbroken one. For that, call torch.use_deterministic_algorithms(True) before the run and its resumes",
            stacklevel=2,
        )


def _defaults(method: Any) -> dict[str, Any]:
    return learner_class(method).Settings.model_construct().model_dump(mode="json")


def _older_identity(name: str) -> dict[str, Any]:
    """A checkpoint of version 1 knew an agent by its name, or as `weights HASH` with its suffixes."""
    if not (weights := re.match(r"weights (\w+)", name)):
        return {"source": tidy_name(name), "sha256": None}
    search = {"class": "Improved"} if "+search" in name else {"rollouts": None}
    return {"sha256": weights[1], "hiding": "barred" if "+honest" in name else "allowed", **search}


def _described(value: Any) -> str:
    """Text that is the same in each process, and so without an object's address."""
    return class_name(value) if isinstance(value, type) else re.sub(r" at 0x\w+", "", repr(value))
