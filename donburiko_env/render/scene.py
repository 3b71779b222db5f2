"""A scene: the table from one point of view, holding only what that point of view may see."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from donburiko_env.rules import Rules
from donburiko_env.utils import one_of, whole_number
from donburiko_env.view import Card, Row, decode

FRAMES_A_SECOND = 2  # how fast scenes follow each other on a screen

Viewpoint = int | str  # a seat, or one of these two
ALL, PUBLIC = "all", "public"


def as_viewpoint(view: Any, rules: Rules, name: str = "view") -> Viewpoint:
    if isinstance(view, str):
        return one_of(f"{name} (other than a seat's number)", view, (ALL, PUBLIC))
    return whole_number(name, view, 0, rules.players - 1)


@dataclass(frozen=True)
class Scene:
    rules: Rules
    seat: int | None  # whose view it is, if it is one seat's
    round: int
    last_round: bool
    bank: int
    points: tuple[int, ...]
    hands: tuple[tuple[str | None, ...], ...]  # None for each card that can't be seen
    rows: tuple[Row, ...]
    mover: int | None  # None once the round is over
    winners: tuple[int, ...]
    phase: str  # as in `View`


def scene_of(rules: Rules, observe: Callable[[int], Any], view: Viewpoint) -> Scene:
    """The table now, given each seat's observation on request. A seat's view asks for no other's."""
    if view == ALL:
        return overlaid([_seen(rules, observe(seat)) for seat in range(rules.players)])
    return covered(_seen(rules, observe(0))) if view == PUBLIC else _seen(rules, observe(int(view)))


def _seen(rules: Rules, observation: Any) -> Scene:
    view = decode(observation)
    players = range(rules.players)
    played = [turn.player for turn in view.turns if turn.move != "take"]
    hands = tuple(view.hand if p == view.seat else (None,) * (rules.hand_size - played.count(p)) for p in players)
    winners = {
        "over": tuple(player for player in players if view.points[player] == max(view.points)),
        "forfeited": tuple(player for player in players if player != view.mover),
    }.get(view.phase, ())
    mover = None if winners else view.mover
    table = view.round, view.last_round, view.bank, view.points, hands, view.rows
    return Scene(rules, view.seat, *table, mover, winners, view.phase)


def overlaid(scenes: Sequence[Scene]) -> Scene:
    """All that the seats know between them, from each one's scene in order."""
    rows = tuple(
        replace(row, cards=tuple(scenes[card.player or 0].rows[r].cards[c] for c, card in enumerate(row.cards)))
        for r, row in enumerate(scenes[0].rows)
    )
    return replace(scenes[0], seat=None, hands=tuple(scene.hands[seat] for seat, scene in enumerate(scenes)), rows=rows)


def covered(scene: Scene) -> Scene:
    """What an onlooker sees of a scene."""

    def cover(row: Row) -> Row:
        return replace(
            row, cards=tuple(Card(None, card.player, True) if card.face_down else card for card in row.cards)
        )

    rows = tuple(cover(row) if row.taker is None else row for row in scene.rows)
    return replace(scene, seat=None, hands=tuple((None,) * len(hand) for hand in scene.hands), rows=rows)


def standing(scene: Scene, player: int) -> str:
    """What a player is doing, in a word or two; nothing if they only wait."""
    taken = [row.name for row in scene.rows if row.taker == player]
    if scene.winners:
        return "won" * (player in scene.winners)
    return "to move" if player == scene.mover else f"took {taken[0]}" if taken else ""
