"""Why a game ended, for the caption of its last frame."""

from collections.abc import Iterator
from dataclasses import replace

from donburiko_env import GameRecord
from donburiko_env.history import Deal, End, Play, Showdown, Take
from donburiko_env.render.frames import Frame, events_of, frames
from donburiko_env.render.scene import ALL, PUBLIC, Viewpoint
from donburiko_env.render.words import counted, who


def frames_with_ending(
    record: GameRecord, view: Viewpoint = ALL, you: int | None = None, after: int = -1
) -> Iterator[Frame]:
    """As `frames`, whose caption for a forfeit already gives the reason."""
    for frame in frames(record, view, you, after):
        if isinstance(frame.event, End) and not record.forfeited:
            yield replace(frame, caption=f"{_reason(record, frame.event, you)} {frame.caption}")
        else:
            yield frame


def _reason(record: GameRecord, end: End, you: int | None) -> str:
    """The last table can't tell: stakes have gone back to the bank, and `finish_round` plays on past the cause."""
    rules, points, bank = record.rules, [], 0
    for event in events_of(record, PUBLIC):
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
                    return f"The bank ran out of points{f' ({end.bank} went back to it later)' * (end.bank > 0)}."
    return "That was the last round."
