"""`AGENT+oracle`: the move that does best in rollouts from the true cards, with the agent's policy in every seat."""

import numpy as np

from donburiko_agents.arena.positions import after, copies, play_out
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.oracle import Oracle
from donburiko_agents.base.policy import Policy, policy_of
from donburiko_agents.base.repeats import keys_of_rows
from donburiko_agents.search.over_policy import TIE_BREAK
from donburiko_agents.search.value_table import round_values
from donburiko_env.agent import AnyAgent
from donburiko_env.cards import HIDDEN, KINDS
from donburiko_env.core.observation import FULL_STATE, OBSERVATION_SIZE
from donburiko_env.core.random_keys import SEARCH, as_seed, streams
from donburiko_env.core.rewards import final_values
from donburiko_env.core.state import OVER, new_states
from donburiko_env.core.worlds import WORLD, fit, misfit
from donburiko_env.jit import Array, as_record, copy_into, entry_point
from donburiko_env.rules import MAX_ROW_LIMIT, MAX_ROWS, RulesLike, as_rules
from donburiko_env.utils import whole_number

ROLLOUTS = 16  # for each legal move
MAX_ROLLOUTS = 1000
_AT_ONCE = 1 << 10  # rollouts of one move each, over the positions that are searched together


class RolloutOracle(Oracle):
    """`+search` does much the same from the posterior, so what separates the two is mostly knowing the cards.

    Its random numbers follow from the seed and the position, which makes it one fixed function.
    """

    def __init__(
        self, base: AnyAgent, name: str, rules: RulesLike = "standard", seed: int | None = 0, rollouts: int = ROLLOUTS
    ) -> None:
        self.base = base
        self.rules = as_rules(rules)
        self.seed = as_seed(seed)
        self.rollouts = whole_number("rollouts", rollouts, 1, MAX_ROLLOUTS)
        self.base_name = name
        self._base_policy()

    @property
    def name(self) -> str:
        return f"{self.base_name}+oracle" + ("" if self.rollouts == ROLLOUTS else f":{self.rollouts}")

    @property
    def sha256(self) -> str | None:
        """Of the base policy's weights, if it has any."""
        return getattr(unwrapped(self.base), "sha256", None)

    def probabilities(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        probabilities = np.zeros(masks.shape)
        size = max(_AT_ONCE // self.rollouts, 1)
        for start in range(0, len(masks), size):
            some = np.arange(start, min(start + size, len(masks)))
            probabilities[some, self._values(states[some], masks[some]).argmax(axis=1)] = 1
        return probabilities

    def _base_policy(self) -> Policy:
        return policy_of(self.base, self.rules, self.base_name, "an oracle")

    def _values(self, states: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """The mover's win share after each legal move, and less than any for the others."""
        worlds = new_states(self.rules, len(states))
        if fault := _lay_out(states, np.zeros(1, WORLD), worlds):
            raise misfit(fault, "a state")
        owners, actions = np.nonzero(masks)
        moved = after(copies(worlds, owners), actions)
        rollouts = copies(moved, np.arange(len(moved)).repeat(self.rollouts))
        position_keys = streams(self.seed, SEARCH, 0) ^ keys_of_rows(states)
        # Every move of a position meets the same luck.
        numbers = np.tile(np.arange(self.rollouts), len(moved))
        keys = streams(position_keys[owners].repeat(self.rollouts), SEARCH, numbers)
        policy = self._base_policy()
        play_out(rollouts, {0: policy}, np.zeros((len(rollouts), self.rules.players), np.int64), keys)
        points = rollouts["points"][:, : self.rules.players].astype(np.int64)
        shares = round_values(self.rules)(points, rollouts["round"].astype(np.int64))
        # The points don't always tell that a game is over: stakes may have refilled an empty bank.
        over = rollouts["phase"] == OVER
        shares[over] = final_values(points[over], "win")
        own = shares[np.arange(len(shares)), worlds["mover"][owners].repeat(self.rollouts)]
        values = np.full(masks.shape, -1.0)
        values[owners, actions] = own.reshape(-1, self.rollouts).mean(axis=1)
        return values + TIE_BREAK * policy(np.ascontiguousarray(states[:, :OBSERVATION_SIZE]), masks)


@entry_point
def _lay_out(full_states: Array, scratch: Array, worlds: Array) -> int:
    """Find a world that fits each mover's observation, and put the true cards in it. Returns any fault of `fit`."""
    for index in range(len(worlds)):
        world = worlds[index]
        fault = fit(world, full_states[index, :OBSERVATION_SIZE], np.uint64(0), scratch[0])
        if fault:
            return fault
        truth = as_record(full_states[index], FULL_STATE)
        copy_into(world["cards"], truth["true_cards"])
        for offset in range(world["rules"]["players"]):
            player = (truth["seat"] + offset) % world["rules"]["players"]
            copy_into(world["hands"][player], truth["hands"][offset])
            world["held"][player] = 0
            for kind in range(KINDS):
                world["held"][player] |= int(world["hands"][player, kind] > 0) << kind
            for row in range(MAX_ROWS):
                for slot in range(MAX_ROW_LIMIT):
                    if world["seen"][player, row, slot] != HIDDEN:
                        world["seen"][player, row, slot] = world["cards"][row, slot]
    return 0
