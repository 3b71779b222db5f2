"""A scene as ASCII text, laid out in columns for a person at a terminal."""

from collections.abc import Sequence

from donburiko_env.render.scene import Scene, standing
from donburiko_env.render.sums import showing
from donburiko_env.render.words import counted
from donburiko_env.view import Card, Row


def sketch(scene: Scene, names: Sequence[str] | None = None) -> str:
    """A card in brackets was played face down."""
    state = ": game over" if scene.winners else ", the last" * scene.last_round
    lines = [f"Round {scene.round}{state}. Bank {scene.bank}, goal {scene.rules.goal}."]
    lines += _columns([(f"row {row.name}", " ".join(map(_card, row.cards)), _worth(row)) for row in scene.rows])
    lines += _columns(
        [
            (
                "You" if player == scene.seat else f"Player {player}" + (f" ({names[player]})" if names else ""),
                f"{counted(scene.points[player], 'point'):>9}",
                "hand: " + (" ".join(label or "?" for label in hand) or "empty"),
                standing(scene, player),
            )
            for player, hand in enumerate(scene.hands)
        ]
    )
    return "\n".join(lines)


def _card(card: Card) -> str:
    return f"[{card.label or '?'} by {card.player}]" if card.face_down else str(card.label)


def _worth(row: Row) -> str:
    if row.taker is not None:
        return f"total {showing(row)}, taken by player {row.taker}"
    return f"sum {showing(row)}" + f", with {counted(row.stakes, 'point')} on it" * (row.stakes > 0)


def _columns(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [("  " + "   ".join(map(str.ljust, line, widths))).rstrip() for line in lines]
