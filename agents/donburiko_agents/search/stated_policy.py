"""Whether an agent's `policy` is what it really plays. A figure that is worked out from the policy depends on that."""

import contextlib
import copy
from typing import Any

import numpy as np

from donburiko_agents.base.fingerprints import is_ours, sample_positions
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.policy import OtherPlayError, Policy, PolicyAgent, checked, policy_of, trusting
from donburiko_agents.search.ismcts import Search
from donburiko_env.actions import action_text
from donburiko_env.agent import AnyAgent
from donburiko_env.core.random_keys import SEARCH, streams
from donburiko_env.render.words import observation_in_words
from donburiko_env.rules import Rules

TOLERANCE = 1e-3  # a network's last bits may depend on what else is in a batch
STAND_IN = "This is the figure of a stand-in: the search with its seed frozen. In play it draws anew at every move."
_GAMES = 24
_STEPS = 48  # of random play, which reach the later rounds of a game
_WATCHED_GAMES = 4
_WATCHED_STEPS = 4
_WATCHED_COPIES = 256  # make a batch as large as any in a tournament


def has_stand_in(agent: AnyAgent) -> bool:
    """Whether it is `search:N`, whose policy is one frozen draw of its search, on purpose."""
    return isinstance(unwrapped(agent), Search)


def departure(agent: Any, rules: Rules, name: str) -> str | None:
    """Where the agent's play differs from its policy in a sample of positions, if it does. A broken policy raises."""
    with contextlib.suppress(Exception):
        agent = copy.deepcopy(agent)  # so that asking moves none of its counters or generators
    observations, masks = sample_positions(rules, _GAMES, _STEPS)
    stated = policy_of(agent, rules, name, "a best response")(observations, masks)
    return _difference(agent, rules, name, observations, masks, stated)


class Watched:
    """A user's policy, held to the answers that it gave one at a time: some of them are asked again in every batch."""

    def __init__(self, agent: AnyAgent, rules: Rules, name: str, purpose: str) -> None:
        self._asked = agent, rules, name, purpose
        observations, masks = sample_positions(rules, _WATCHED_GAMES, _WATCHED_STEPS)
        self._observations = observations
        self._masks = masks
        self._stated = np.concatenate(list(map(policy_of(*self._asked), observations[:, None], masks[:, None])))
        self.policy(observations.repeat(_WATCHED_COPIES, axis=0), masks.repeat(_WATCHED_COPIES, axis=0))

    def policy(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        count = len(masks)
        masks = np.concatenate([masks, self._masks])
        probs = policy_of(*self._asked)(np.concatenate([observations, self._observations]), masks)
        if words := _widest_gap(self._observations, self._stated, probs[count:], f"in a batch of {len(masks):,}"):
            raise OtherPlayError(self._asked[2], words)
        return probs[:count]


def watched(agent: AnyAgent, rules: Rules, name: str, purpose: str) -> AnyAgent:
    """Our own policies are functions of the observation, and need no watching."""
    return agent if is_ours(unwrapped(agent)) else Watched(agent, rules, name, purpose)


def played_policy(agent: Any, rules: Rules, name: str, purpose: str) -> Policy:
    """`policy_of`, which also refuses the agent if it would play otherwise in any position that it is asked about."""
    policy = policy_of(watched(agent, rules, name, purpose), rules, name, purpose)
    if has_stand_in(agent) or not _has_own_in_play(agent):
        return policy

    def ask(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        stated = policy(observations, masks)
        if words := _difference(agent, rules, name, observations, masks, stated):
            raise OtherPlayError(name, words)
        return stated

    return ask


def difference_in_words(observation: np.ndarray, action: int, stated: float, played: float, when: str) -> str:
    return (
        f"its policy gives '{action_text(action)}' {stated:.1%}, but {when} it gave it {played:.1%}, "
        f"in this information state:\n{observation_in_words(observation)}"
    )


def _has_own_in_play(agent: AnyAgent) -> bool:
    core: Any = unwrapped(agent)
    owner = getattr(core.policy, "__self__", None)
    return isinstance(owner, PolicyAgent) and getattr(owner.in_play, "__func__", None) is not PolicyAgent.in_play


def _difference(
    agent: Any, rules: Rules, name: str, observations: np.ndarray, masks: np.ndarray, stated: np.ndarray
) -> str | None:
    keys = streams(0, SEARCH, np.arange(len(masks)))
    try:
        played = checked(trusting(agent, rules)(observations.copy(), masks.copy(), keys), masks)
    except Exception as error:
        raise ValueError(f"agent {name!r} failed in play: {type(error).__name__}: {error}") from error
    return _widest_gap(observations, stated, played, "in play")


def _widest_gap(observations: np.ndarray, stated: np.ndarray, played: np.ndarray, when: str) -> str | None:
    gaps = np.abs(played - stated)
    if gaps.max(initial=0) <= TOLERANCE:
        return None
    row, action = divmod(int(gaps.argmax()), gaps.shape[1])
    return difference_in_words(observations[row], action, stated[row, action], played[row, action], when)
