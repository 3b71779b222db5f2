"""An entry in the benchmark: which agent plays each track, and which scores it can have."""

import copy
import os
import re
import shlex
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.oracle import sees_all_cards
from donburiko_agents.base.policy import OtherRulesWarning, PolicyAgent
from donburiko_agents.networks.network import TrainedAgent
from donburiko_agents.pretrained.champions import has_champion
from donburiko_agents.registry import AgentLike, load, name_of, weights_hash
from donburiko_env.agent import AnyAgent
from donburiko_env.rules import Rules
from donburiko_env.utils import as_integer, as_list, one_of
from donburiko_experiments.benchmarks.suite import ATTACKS, SEED, TRACKS
from donburiko_experiments.exploits.attacks import attack_kind, obstacle
from donburiko_experiments.exploits.run import load_model


@dataclass(frozen=True)
class Entrant:
    agent: AgentLike  # as it was given, since a factory is called anew for each chunk
    live: AnyAgent
    obstacle: str | None  # why no best response to its own policy can be found, if so
    model: AgentLike | None = None  # given for the responder to plan against, if it has an obstacle

    @property
    def source(self) -> dict[str, Any]:
        return {"source": name_of(self.agent), "sha256": weights_hash(self.live)}

    @property
    def attack(self) -> str:
        return attack_kind(self.live, self.obstacle, self.model)

    @property
    def training_steps(self) -> int | None:
        training = getattr(unwrapped(self.live), "training", None)
        return as_integer(training.get("steps_done")) if isinstance(training, dict) else None

    def trained_against(self, field: Sequence[str]) -> list[str]:
        """Those of the field that its weights name as opponents in training, or those that they began as did."""
        met = _opponents(self.live)
        return [one for one in field if one in met]


def _opponents(agent: AnyAgent) -> set[str]:
    core = unwrapped(agent)
    training = getattr(getattr(core, "base", core), "training", None)
    if not isinstance(training, dict):
        return set()
    met = {str(one) for one in as_list(training.get("opponents"))}
    start = str(training.get("start"))
    if isinstance(core, PolicyAgent) and has_champion(core.rules) and re.fullmatch(r"champion:\d", start):
        met |= _opponents(load(start, core.rules))
    return met


def enter_tracks(agent: Any, tracks: Any, model: Any = None) -> tuple[dict[str, Entrant], dict[str, str]]:
    """The entrant of each track, in the suite's order; and why the agent can't play others, if none were named."""
    by_track = isinstance(agent, Mapping)
    offered = [one_of("track", name, TRACKS) for name in (agent if by_track else TRACKS)]
    asked = offered if tracks is None else [one_of("track", name, TRACKS) for name in as_list(tracks)]
    if not asked:
        raise ValueError(f"name at least one track of {', '.join(TRACKS)}")
    if lacking := [name for name in asked if name not in offered]:
        raise ValueError(f"no agent is given for the track {lacking[0]}")
    models = model if isinstance(model, Mapping) else dict.fromkeys(ATTACKS, model)
    models = {one_of("track for a model", name, ATTACKS): one for name, one in models.items()}
    entrants = {}
    skipped = {}
    for name in (name for name in TRACKS if name in asked):
        rules = TRACKS[name].rules
        try:
            own = _for_rules(agent[name] if by_track else agent, rules)
            live = load(own, rules, SEED)
        except ValueError as error:
            if by_track or tracks is not None:
                raise ValueError(f"on the track {name}: {error}") from error
            skipped[name] = str(error)
            continue
        try:
            entrants[name] = _entrant(own, live, models.get(name), rules)
        except ValueError as error:
            raise ValueError(f"on the track {name}: {error}") from error
    if not entrants:
        raise ValueError(next(iter(skipped.values())))
    return entrants, skipped


def _entrant(agent: AgentLike, live: AnyAgent, model: AgentLike | None, rules: Rules) -> Entrant:
    if sees_all_cards(live):
        raise ValueError(f"{name_of(agent)} sees all cards, so it can't enter the benchmark")
    reason = obstacle(live, rules, name_of(agent))
    if model is not None:
        load_model(model, rules)
        if reason is None:
            raise ValueError(f"{name_of(agent)} is attacked through its own policy, so it takes no model")
    return Entrant(agent, live, reason, model)


def _for_rules(agent: Any, rules: Rules) -> Any:
    """A live network plays other rules as its file would. Any other `PolicyAgent` is tied to its own."""
    if not isinstance(agent, PolicyAgent) or agent.rules == rules:
        return agent
    if not isinstance(agent, TrainedAgent):
        raise ValueError(f"{name_of(agent)} was made for other rules: give an agent for each track, or a factory")
    fault = f"{name_of(agent)} was trained for other rules: {agent.rules.differences(rules)}"
    warnings.warn(fault, OtherRulesWarning, stacklevel=2)
    agent = copy.copy(agent)
    agent.rules = rules
    return agent


def command_for(members: Sequence[dict[str, Entrant]], skipped: dict[str, str], flags: Sequence[str]) -> str | None:
    """What repeats the run, unless it can't be typed, as when an agent is a live one."""
    entrants = [entrant for member in members for entrant in member.values()]
    models = {entrant.model for entrant in entrants if isinstance(entrant.model, str | os.PathLike)}
    if len(models) > 1 or not all(isinstance(one.agent, str | os.PathLike) for one in entrants):
        return None
    if not all(isinstance(one.model, str | os.PathLike | None) for one in entrants):
        return None
    names = [{track: name_of(entrant.agent) for track, entrant in member.items()} for member in members]
    if all(len(set(by_track.values())) == 1 for by_track in names):
        words = [next(iter(by_track.values())) for by_track in names]
        if len(names[0]) + len(skipped) < len(TRACKS):
            words += [word for track in names[0] for word in ("--track", track)]
    else:
        words = [f"{track}={name}" for by_track in names for track, name in by_track.items()]
    if len(members) > 1:
        words.append("--group")
    words += [word for model in models for word in ("--model", name_of(model))]
    return shlex.join(["donburiko", "benchmark", *words, *flags])
