"""A grade's figures, from the answers to its questions."""

from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BAIT, NEUTRAL, STASH, DecisionLog
from donburiko_agents.arena.wilson import wilson
from donburiko_agents.solver.positions.locking import accuracy, losses
from donburiko_agents.solver.positions.solved import SolvedPositions
from donburiko_env.actions import ACTION_TEXTS, FACE_DOWN, TAKE, hides
from donburiko_env.cards import HIDDEN, NONE
from donburiko_env.core.observation import fields
from donburiko_env.render.words import observation_in_words
from donburiko_experiments.grades.losses import LockedLosses, greatest_loss, least_loss, widened
from donburiko_experiments.runs.estimates import t_quantile

Figures = dict[str, Any]

_COSTLIEST = 5
_HIDES = 0.05  # the equilibrium hides where it does so at least this often


class Marking:
    """Of one move in each position."""

    def __init__(self, positions: SolvedPositions, moves: np.ndarray) -> None:
        self._positions = positions
        self._moves = moves.astype(np.int64)
        self._accuracy = accuracy(positions.rules)
        by_move = losses(positions.action_values)
        self.losses = by_move[np.arange(len(moves)), moves]
        self._blunder = float(by_move.sum() / positions.masks.sum())

    def ev_figures(self) -> Figures:
        return self.mean_loss(self.losses) | {
            "by_right_move": {name: self.mean_loss(self.losses[some]) for name, some in self._right_moves().items()},
            "by_faced": {name: self.mean_loss(self.losses[some]) for name, some in self._faced().items()},
            "bluffing": self._bluffing(),
            "costliest": self._costliest(),
        }

    def locked_figures(self, found: LockedLosses) -> Figures:
        """An opponent who knows the frequencies may still play the equilibrium, so the loss is at least the EV loss."""
        if not len(found.ev):
            return dict.fromkeys(("locked_loss", "locked_loss_interval", "read_loss", "read_loss_interval"))
        ev_loss = max(float(found.ev.mean()), 0.0)
        loss = max(float(found.middle.mean()), ev_loss)
        low = max(least_loss(found.low), least_loss(found.ev))
        read = least_loss(found.low - found.ev), greatest_loss(found.high - found.ev, self._blunder)
        return {
            "locked_loss": loss,
            "locked_loss_interval": widened(low, greatest_loss(found.high, self._blunder), self._accuracy),
            "read_loss": loss - ev_loss,
            "read_loss_interval": widened(*read, self._accuracy),
        }

    def mean_loss(self, some: np.ndarray) -> Figures:
        if len(some) < 2:
            return {"positions": len(some), "ev_loss": None, "ev_loss_interval": None}
        interval = widened(least_loss(some), greatest_loss(some, self._blunder), self._accuracy)
        return {"positions": len(some), "ev_loss": float(some.mean()), "ev_loss_interval": interval}

    def _right_moves(self) -> dict[str, np.ndarray]:
        """By the equilibrium's likeliest move. A choice of fives is part of a take."""
        positions = self._positions
        likeliest = positions.equilibrium.argmax(axis=1)
        log = DecisionLog(positions.rules)
        log.add(positions.observations, likeliest)
        bluffs = log.finish(np.zeros((len(positions), 2)))["bluff"]
        return {
            "show": (likeliest < TAKE) & ~hides(likeliest),
            "bait": bluffs == BAIT,
            "stash": bluffs == STASH,
            "neutral": bluffs == NEUTRAL,
            "take": likeliest >= TAKE,
        }

    def _faced(self) -> dict[str, np.ndarray]:
        """A position is of one of the first three kinds, and may also be of the last."""
        seen = fields(self._positions.observations)
        is_alone = seen["took"][:, 1] != NONE
        has_hidden = (seen["cards"] == HIDDEN).any(axis=(1, 2))
        return {
            "open_cards": ~is_alone & ~has_hidden,
            "hidden_card": ~is_alone & has_hidden,
            "alone": is_alone,
            "poor_move": self._positions.follows_poor_move,
        }

    def _bluffing(self) -> Figures:
        """Of the cards that the agent played and could afford to hide. One that hides by a coin shows no difference."""
        positions = self._positions
        is_free = (self._moves < TAKE) & positions.masks[:, FACE_DOWN].any(axis=1)
        is_hidden = self._moves % 2 == 1
        should_hide = positions.equilibrium[:, FACE_DOWN].sum(axis=1) >= _HIDES
        does = _rate(is_hidden[is_free & should_hide])
        does_not = _rate(is_hidden[is_free & ~should_hide])
        figures = {"equilibrium_hides": does, "equilibrium_does_not": does_not}
        if not does["cards"] or not does_not["cards"]:
            return figures | {"difference": None, "difference_interval": None}
        # Newcombe's interval
        difference = does["hidden"] - does_not["hidden"]
        below = np.hypot(does["hidden"] - does["interval"][0], does_not["interval"][1] - does_not["hidden"])
        above = np.hypot(does["interval"][1] - does["hidden"], does_not["hidden"] - does_not["interval"][0])
        interval = [float(difference - below), float(difference + above)]
        return figures | {"difference": difference, "difference_interval": interval}

    def _costliest(self) -> list[Figures]:
        positions = self._positions
        found: dict[bytes, Figures] = {}
        for index in np.argsort(-self.losses, kind="stable"):
            if len(found) == _COSTLIEST or self.losses[index] <= self._accuracy:
                break
            observation = positions.observations[index]
            decision = {
                "observation": observation.tolist(),
                "words": observation_in_words(observation),
                "move": ACTION_TEXTS[self._moves[index]],
                "better": ACTION_TEXTS[positions.equilibrium[index].argmax()],
                "loss": float(self.losses[index]),
            }
            found.setdefault(observation.tobytes(), decision)
        return list(found.values())


def _rate(is_hidden: np.ndarray) -> Figures:
    if not len(is_hidden):
        return {"cards": 0, "hidden": None, "interval": None}
    share = float(is_hidden.mean())
    interval = wilson(share, t_quantile(np.inf) ** 2 / len(is_hidden))
    return {"cards": len(is_hidden), "hidden": share, "interval": interval}
