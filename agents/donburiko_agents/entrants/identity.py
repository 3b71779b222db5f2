"""What an agent is, through every wrapper, so that no result, record or resumed run mixes two agents."""

import json
from typing import Any

from donburiko_agents.base.fingerprints import fingerprint, is_ours
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants.attributes import held_agents, own_state, settings
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.results.identities import NAME_THE_AGENT, Identity
from donburiko_agents.search.ismcts import Search
from donburiko_agents.search.over_policy import PolicySearch
from donburiko_agents.search.rollout_oracle import RolloutOracle
from donburiko_env.agent import AnyAgent, has_policy, remembers
from donburiko_env.rules import Rules

_NAME_THE_MODEL = "its text function has no name: give its LanguageAgent one, as model="


def identity(agent: AnyAgent, rules: Rules, may_ask: bool = True) -> Identity:
    """All that can be known of how a live agent plays, without a call to a language model.

    That is its class, its weights and its other state, and the same for each agent that it holds. A policy that has no
    weights is also known by its probabilities on fixed observations. Unless it `may_ask`, a user's agent is known by
    its attributes alone, counters among them.

    >>> from donburiko_agents import load
    >>> found = identity(load("bluffer:0.3+search:50", "duel"), Rules.preset("duel"))
    >>> found["rollouts"], found["base.class"]
    (50, 'Bluffer')
    """
    return json.loads(json.dumps(_identity(agent, rules, may_ask, ())))


def _identity(agent: Any, rules: Rules, may_ask: bool, holders: tuple[int, ...]) -> Identity:
    core: Any = unwrapped(agent)
    found: Identity = {"class": type(core).__name__, "hiding": "allowed" if core is agent else "barred"}
    if isinstance(core, LanguageAgent):
        named = {"model": core.model} if core.model else {"unknown": _NAME_THE_MODEL}
        style = {} if core.style == "full" else {"style": core.style}  # stored identities name none
        return found | named | style | {"history": core.history, "reask": core.reask}
    if isinstance(name := getattr(core, "identity", None), str):
        return found | {"identity": name}
    holders = *holders, id(core)
    held = {name: one for name, one in held_agents(core) if id(unwrapped(one)) not in holders}
    weights = None if held else getattr(core, "sha256", None)
    if isinstance(weights, str):
        found["weights"] = weights
        if is_ours(core):
            return found
    if isinstance(core, Search | PolicySearch | RolloutOracle):
        found["seed"] = core.seed
    elif has_policy(core) and (not held if is_ours(core) else may_ask) and (means := fingerprint(core, rules)):
        found["probabilities"] = means
    if is_ours(core):
        found |= settings(core, with_arrays="probabilities" not in found)
        if isinstance(core, PolicySearch):
            found |= core.own_play._asdict()
        elif remembers(core):
            found["name"] = getattr(core, "name", None)
    else:
        found |= {key: one for key, one in own_state(core, rules, may_ask).items() if key not in found}
        if (cause := found.pop("unknown", None)) and "probabilities" not in found:
            found["unknown"] = f"{cause}: {NAME_THE_AGENT}"
    found["holds"] = list(held)
    for name, one in held.items():
        inner = _identity(one, rules, may_ask, holders)
        if "unknown" in inner:
            found["unknown"] = f"in its {name}, {inner.pop('unknown')}"
        found |= {f"{name}.{key}": value for key, value in inner.items()}
    return found
