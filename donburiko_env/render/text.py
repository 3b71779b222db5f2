"""The table as plain ASCII text."""

from typing import Any

from donburiko_env.render.words import counted
from donburiko_env.view import Card, Row, View, decode


def table_text(observation: Any, public: bool = False) -> str:
    """The table as the observer sees it, or with `public` as an onlooker does."""
    view = decode(observation)
    lines = [f"Round {view.round}{' (the last)' if view.last_round else ''}, bank {view.bank}: {_status(view)}"]
    lines += [f"  {row.name}: {_row_text(row, public)}" for row in view.rows]
    for player, points in enumerate(view.points):
        hand = f", hand: {' '.join(view.hand) or 'empty'}" if player == view.seat and not public else ""
        lines.append(f"  player_{player}: {counted(points, 'point')}{hand}")
    return "\n".join(lines)


def _status(view: View) -> str:
    if view.phase == "over":
        winners = [f"player_{player}" for player, points in enumerate(view.points) if points == max(view.points)]
        return f"game over, won by {' and '.join(winners)}"
    doing = {"turn": "to move", "fives": "to choose how many wild acorns count as 5", "forfeited": "forfeited the game"}
    return f"player_{view.mover} {doing[view.phase]}"


def _row_text(row: Row, public: bool) -> str:
    text = " ".join(_card_text(card, public and row.taker is None) for card in row.cards)
    if row.taker is not None:
        return f"{text}  (taken by player_{row.taker}{'' if row.fives is None else f', fives {row.fives}'})"
    return f"{text}  ({counted(row.stakes, 'point')} on it)" if row.stakes else text


def _card_text(card: Card, covered: bool) -> str:
    if not card.face_down:
        return str(card.label)
    return f"[{'?' if covered or card.label is None else card.label} by {card.player}]"
