"""A recorded game, told as text or as frames: a scene with a caption for each deal, each action and the end."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import cast

from donburiko_env.cards import LABELS, WILD
from donburiko_env.history import Deal, End, Event, Forfeit, Play, Showdown, Take
from donburiko_env.records import GameRecord
from donburiko_env.render.scene import ALL, PUBLIC, Scene, Viewpoint, as_viewpoint, scene_of
from donburiko_env.render.sums import showdown_in_words
from donburiko_env.render.words import counted, event_in_words, who
from donburiko_env.rules import Rules


@dataclass(frozen=True)
class Frame:
    scene: Scene  # just after the event
    event: Event  # of a take that is totalled at once, the showdown
    caption: str
    moves: int  # how many have been made


def frames(record: GameRecord, view: Viewpoint = ALL, you: int | None = None, after: int = -1) -> Iterator[Frame]:
    """The frames that come of more than `after` moves, holding only what `view` may see. Captions address `you`.

    >>> record = GameRecord.from_dict({"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", 72]})
    >>> for frame in frames(record, view=1, you=1):
    ...     print(frame.caption)
    Round 1 is dealt. Player 0 starts.
    Player 0 played a card face down on row a, with a point on it.
    You took row a, and the 1 point on it: 1 + 5 = 6. Donburiko! You gained 6 points.
    That was the last round. The game is over. You won, with 11 points.
    """
    view = as_viewpoint(view, record.rules)
    history = _events_of(record, view)
    for moves, (game, events) in enumerate(zip(record.positions(), _by_move(history), strict=True)):
        if isinstance(events[0], Take):
            take = events[0]
        if moves < after:
            continue
        scene = scene_of(record.rules, game.observation, view)
        if moves == after:
            before = scene
            continue
        for event in events:
            match event:
                case Take() if len(events) > 1:
                    continue
                case Deal() if event.round > record.last_round:  # the record stops between rounds
                    return
                case Showdown():
                    taking = caption(take, you).removesuffix(".") if event.fives is None else f"Row {event.row}"
                    shown = _last_table(before, take, event) if isinstance(events[-1], Deal) else scene
                    yield Frame(shown, event, f"{taking}: {showdown_in_words(event, take.cards, you)}", moves)
                case Take():
                    choice = f" It has {counted(event.cards.count(LABELS[WILD]), 'wild acorn')} to count as 1 or 5."
                    yield Frame(scene, event, caption(event, you) + choice, moves)
                case End() if not record.forfeited:
                    yield Frame(scene, event, f"{_why_over(record.rules, history, you)} {caption(event, you)}", moves)
                case _:
                    yield Frame(scene, event, caption(event, you), moves)
        before = scene


def story(record: GameRecord, seat: int | None = None) -> str:
    """As one seat saw it; or with no seat, showing every hand and hidden card."""
    game = record.replay()
    lines = [f"Player {player} is {name}." for player, name in enumerate(record.agents or ())]
    hands = [[e.hand for e in game.history(player) if isinstance(e, Deal)] for player in range(record.rules.players)]
    for event in _events_of(record, ALL if seat is None else seat):
        if isinstance(event, Deal) and event.round > record.last_round:
            break
        lines.append(("" if isinstance(event, Deal) else "  ") + event_in_words(event, seat))
        if isinstance(event, Deal) and seat is None:
            dealt = [", ".join(hand[event.round - record.round]) for hand in hands]
            lines += [f"  Player {player} is dealt {cards}." for player, cards in enumerate(dealt)]
    if game.round <= record.last_round:
        lines.append(game.render(seat))
    if not game.is_over:
        lines.append(f"The record stops before the end of the game, with points {game.points}.")
    return "\n".join(lines)


def _events_of(record: GameRecord, view: Viewpoint) -> list[Event]:
    game = record.replay()
    if view == ALL:
        seen = zip(*map(game.history, range(record.rules.players)), strict=True)
        events = [views[views[0].player] if isinstance(views[0], Play) else views[0] for views in seen]
    elif view == PUBLIC:
        events = [replace(e, card=None) if isinstance(e, Play) and e.face_down else e for e in game.history(0)]
    else:
        return game.history(int(view))
    return [replace(event, hand=()) if isinstance(event, Deal) else event for event in events]


def _by_move(events: Iterable[Event]) -> list[list[Event]]:
    """The opening deal, and then what came of each action."""
    groups: list[list[Event]] = [[]]
    for event in events:
        if isinstance(event, Play | Take | Forfeit) or (isinstance(event, Showdown) and event.fives is not None):
            groups.append([])
        groups[-1].append(event)
    return groups


def _last_table(before: Scene, take: Take, showdown: Showdown) -> Scene:
    """The table at a showdown that ends its round, which the next deal has already cleared from observations."""
    rows, points = list(before.rows), list(before.points)
    index, row = next((index, row) for index, row in enumerate(rows) if row.name == take.row)
    cards = tuple(replace(card, label=label) for card, label in zip(row.cards, take.cards, strict=True))
    rows[index] = replace(row, cards=cards, stakes=0, taker=take.player, fives=showdown.fives)
    points[take.player] += row.stakes + showdown.change
    return replace(before, rows=tuple(rows), points=tuple(points), bank=before.bank - showdown.change, mover=None)


def _why_over(rules: Rules, history: Sequence[Event], you: int | None) -> str:
    """The last table can't tell: stakes have gone back to the bank, and `finish_round` plays on past the cause."""
    points, bank = [], 0
    for event in history:
        match event:
            case Deal():
                points, bank = list(event.points), event.bank
            case Take():
                points[event.player] += event.stakes
            case Play(face_down=True):
                points[event.player] += event.change
            case Play() | Showdown():
                points[event.player] += event.change
                bank -= event.change
                if points[event.player] >= rules.goal:
                    return f"{who(event.player, you).capitalize()} reached the goal of {counted(rules.goal, 'point')}."
                if bank == 0:
                    returned = cast(End, history[-1]).bank
                    return f"The bank ran out of points{f' ({returned} went back to it later)' * (returned > 0)}."
    return "That was the last round."


def caption(event: Event, you: int | None) -> str:
    match event:
        case Deal():
            starts = "You start" if event.starter == you else f"Player {event.starter} starts"
            return f"Round {event.round} is dealt. {starts}."
        case Take():
            stakes = f", and the {counted(event.stakes, 'point')} on it" * (event.stakes > 0)
            return f"{who(event.player, you).capitalize()} took row {event.row}{stakes}."
        case End():
            winners = " and ".join(who(player, you) for player in event.winners).capitalize()
            scores = {event.points[player] for player in event.winners}
            # After a forfeit, the winners need not have the most points.
            score = f", with {counted(max(scores), 'point')}" * (scores == {max(event.points)})
            return f"The game is over. {winners} {'won' if len(event.winners) == 1 else 'share the win'}{score}."
    return event_in_words(event, you)
