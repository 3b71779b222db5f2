"""`SearchExploiter`: what the responder won from an agent, and where."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from rich.console import Group

from donburiko_agents.results.display import Displayed, table, text
from donburiko_agents.search.responses import Responses, gains_by_deal
from donburiko_agents.search.stated_policy import STAND_IN
from donburiko_env import fields
from donburiko_env.actions import FIVES, TAKE, action_text, hides
from donburiko_env.cards import NONE
from donburiko_env.core.rewards import REWARDS, final_values
from donburiko_env.render.words import observation_in_words, rules_name
from donburiko_env.rules import as_rules
from donburiko_experiments.estimates import mean_interval, share_interval
from donburiko_experiments.output.figures import estimate
from donburiko_experiments.replays.probabilities import by_move

RARE = 0.01  # a move that the target makes less often than this
_KINDS = ("face up", "face down", "take", "fives")

_Value = Callable[[np.ndarray, np.ndarray], np.ndarray]  # the gains of actions in observations, from fresh rollouts


class SearchExploiter(Displayed):
    """What `search_exploiter` returns. `to_dict()` is what `--json` prints. Intervals are 95%, over deals."""

    def __init__(
        self,
        about: dict[str, Any],
        free: Responses,
        honest: Responses | None,
        positions: int,
        value: _Value | None = None,
    ) -> None:
        self._rules, self._is_win = as_rules(about["rules"]), about["reward"] == "win"
        self._summary = {"format": "search_exploiter", "version": 1, **about, **self._scores(free)}
        self._summary |= {"sources": self._sources(free), "positions": self._positions(free, positions, value)}
        self._summary["without_hiding"] = None if honest is None else self._scores(honest)
        if honest is not None:
            worth = self._mean(self._gains(free) - self._gains(honest))
            self._summary |= dict(zip(("hiding_worth", "hiding_worth_interval"), worth.values(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._summary)

    def _by_deal(self, by_game: np.ndarray) -> np.ndarray:
        return by_game.reshape(-1, self._rules.players).mean(axis=1)

    def _gains(self, played: Responses, moves: np.ndarray | None = None) -> np.ndarray:
        return gains_by_deal(played, self._rules.players, moves)

    def _mean(self, by_deal: np.ndarray, most: float | None = None) -> dict[str, Any]:
        most = most or (1 if self._is_win else self._rules.total_points)
        mean, variance = float(by_deal.mean()), float(by_deal.var(ddof=len(by_deal) > 1))
        return {"gain": mean, "interval": mean_interval(mean, variance, len(by_deal), -most, most)}

    def _scores(self, played: Responses) -> dict[str, Any]:
        own = np.arange(len(played["points"])), np.arange(len(played["points"])) % self._rules.players
        shares, margins = (self._by_deal(final_values(played["points"], reward)[own]) for reward in REWARDS)
        share, variance = float(shares.mean()), float(shares.var(ddof=len(shares) > 1))
        figures = (
            share,
            share_interval(share, variance, len(shares)),
            *self._mean(margins, self._rules.total_points).values(),
        )
        keys = "win_share", "interval", "margin", "margin_interval", "first_round_gain", "first_round_gain_interval"
        return dict(zip(keys, (*figures, *self._mean(self._gains(played)).values()), strict=True))

    def _sources(self, played: Responses) -> dict[str, Any]:
        """The gains by turn, and those by kind of move, each add up to the whole with `later_rounds`."""
        actions, seen = played["actions"], fields(played["observations"])
        turns = (seen["turns"] != NONE).sum(axis=1) + (actions < FIVES)
        kinds = np.array([2 + (action >= FIVES) if action >= TAKE else int(hides(action)) for action in actions], int)

        def part(moves: np.ndarray) -> dict[str, Any]:
            return self._mean(self._gains(played, moves)) | {"moves": int(moves.sum())}

        return {
            "by_turn": {str(turn): part(turns == turn) for turn in np.unique(turns).tolist()},
            "by_move": {_KINDS[kind]: part(kinds == kind) for kind in np.unique(kinds).tolist()},
            "rare_moves": part(played["probs"][np.arange(len(actions)), actions] < RARE),
            "later_rounds": self._mean(self._by_deal(played["later"])),
        }

    def _positions(self, played: Responses, count: int, value: _Value | None) -> list[dict[str, Any]]:
        """The moves that seemed to gain most, each in a position of its own."""
        order = np.argsort(-played["gains"], kind="stable")
        order = order[np.sort(np.unique(played["observations"][order], axis=0, return_index=True)[1])]
        chosen = order[played["gains"][order] > 0][:count]
        observations = played["observations"][chosen]
        gains = played["gains"][chosen] if value is None else value(observations, played["actions"][chosen])
        positions = []
        for index, seen, gain in zip(chosen, observations, gains.tolist(), strict=True):
            probs = by_move(played["probs"][index])
            move = action_text(played["actions"][index])
            plays = ", ".join(f"{usual} ({prob:.0%})" for usual, prob in list(probs.items())[:3] if prob >= RARE)
            words = (
                f"{observation_in_words(seen)}\nThe agent would play {plays}. The responder played {move}, which the "
                f"agent gives {probs.get(move, 0):.1%}, and gained about {self._estimate(gain, None)} {self._unit}."
            )
            positions.append(
                {"observation": seen.tolist(), "policy": probs, "move": move, "gain": gain, "words": words}
            )
        return positions

    @property
    def _unit(self) -> str:
        return "points of win share" if self._is_win else "points of margin"

    def _estimate(self, gain: float, interval: list[float] | None) -> str:
        return estimate(gain, interval, "gap" if self._is_win else "fine points")

    def __rich__(self) -> Group:
        summary, sources = self._summary, self._summary["sources"]
        scores = [
            [
                name,
                estimate(score["win_share"], score["interval"], "share"),
                estimate(score["margin"], score["margin_interval"], "points"),
                self._estimate(score["first_round_gain"], score["first_round_gain_interval"]),
            ]
            for name, score in {"free to hide": summary, "barred from hiding": summary["without_hiding"]}.items()
            if score
        ]
        parts = {f"turn {turn}": part for turn, part in sources["by_turn"].items()} | sources["by_move"]
        parts[f"moves that the agent gives under {RARE:.0%}"] = sources["rare_moves"]
        rows = [
            [name, f"{part['moves']:,}", self._estimate(part["gain"], part["interval"])] for name, part in parts.items()
        ]
        rows += [["later rounds, beyond their estimate", "", self._estimate(*sources["later_rounds"].values())]] * (
            self._rules.rounds > 1
        )
        lines = ["The responder's scores are lower bounds: a better response may exist."]
        if summary.get("stand_in"):
            lines.append(STAND_IN)
        if summary["without_hiding"]:
            worth = self._estimate(summary["hiding_worth"], summary["hiding_worth_interval"])
            lines.append(f"In the first round, hiding is worth {worth} {self._unit} to this responder.")
            lines.append("That is a difference of two attacks, and so no bound.")
        generation = f" (champion:{summary['generation']})" * (
            bool(summary["generation"]) and "champion:" not in summary["agent"]
        )
        return Group(
            text(
                f"{summary['agent']}{generation} at {rules_name(self._rules)}; {summary['games']:,} games and "
                f"{summary['first_rounds']:,} first rounds, at {summary['rollouts']:,} rollouts a move; "
                f"seed {summary['seed']}\n"
            ),
            table(
                f"The responder, with 95% intervals. The fair share is {1 / self._rules.players:.1%}.",
                ["Responder", "Win share", "Point margin", f"First-round gain, in {self._unit}"],
                scores,
            ),
            text("\n".join(lines) + "\n", "bold"),
            table("Where the first-round gain came from", ["Source", "Moves", "Gain"], rows),
            *[text("The costliest positions", "bold")] * bool(summary["positions"]),
            *(
                text(f"\n{number}. {position['words']}".replace(".\n", ".\n   "))
                for number, position in enumerate(summary["positions"], 1)
            ),
        )

    __repr__ = Displayed.__str__
