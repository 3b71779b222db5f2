"""`Oracle`: the one kind of agent that a table shows all the cards."""

from abc import ABC, abstractmethod
from typing import Any, NoReturn

import numpy as np

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.policy import checked
from donburiko_env.actions import FACE_DOWN
from donburiko_env.agent import Observation

SEES_ALL_CARDS = "sees all cards: it is a control, and not a fair player."  # follows its name, in results


class Oracle(ABC):
    """A base for agents that see every hand and every hidden card of the round, but not the decks of later rounds."""

    @abstractmethod
    def probabilities(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """(n, 79) probabilities, for what `BatchEnv.state` gives each mover. `fields(states)` names its parts.

        A table calls this, with states that come straight from the engine and so are not checked.
        """

    def act(self, observation: Observation) -> NoReturn:
        raise ValueError("an oracle must see all cards, so it plays only in batches of games, such as a tournament's")


def sees_all_cards(agent: Any) -> bool:
    """Whether a table shows this live agent all the cards. An agent that merely holds an oracle is shown none."""
    return isinstance(unwrapped(agent), Oracle)


def ask_oracle(agent: Any, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """The checked probabilities of an agent that `sees_all_cards`."""
    oracle: Any = unwrapped(agent)
    masks = masks.copy()
    if oracle is not agent:  # it is +honest
        masks[:, FACE_DOWN] = 0
    return checked(oracle.probabilities(states, masks.copy()), masks)


def check_named_as_oracle(name: str, agent: Any) -> None:
    """A name goes into every table, file and record, so there it can't be lost."""
    if sees_all_cards(agent) and "oracle" not in name.lower():
        raise ValueError(f"{name!r} sees all cards, so its name must hold the word 'oracle', as in '{name} oracle'")
