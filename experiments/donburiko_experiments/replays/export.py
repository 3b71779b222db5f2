"""A recorded game as one HTML page, or as a GIF."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from donburiko_agents.entrants import AgentLike
from donburiko_env import GameRecord
from donburiko_env.history import Play, Showdown
from donburiko_env.render.frames import Frame, frames
from donburiko_env.render.scene import ALL, Scene, Viewpoint
from donburiko_env.render.words import event_in_words
from donburiko_experiments.human.web.page import replay_page
from donburiko_experiments.replays.marks import Bluff, bluffs_in, marks_on
from donburiko_experiments.replays.review import review

MAX_GIF_FRAMES = 1000  # all are held in memory at once
_USUAL_SECONDS, _BLUFF_SECONDS, _SHOWDOWN_SECONDS, _LAST_SECONDS = 1.8, 3.0, 3.5, 5.0


def replay_html(record: GameRecord, view: Viewpoint = ALL, agents: Mapping[str, AgentLike | None] | None = None) -> str:
    """A page that steps through the game and fetches nothing. With a seat's `view`, it holds no other's secrets.

    It shows the probabilities of the agents that the record cites. `agents` gives others by their labels, such as live
    agents or those of an older record, with None for a person.
    """
    return replay_page(review(record, None, _seat(view), view, agents))


def replay_gif(record: GameRecord, view: Viewpoint = ALL, clip: slice = slice(None)) -> bytes:
    """An animation of the game, or of a `clip` of its frames, from a seat's view, `public` or `all`."""
    from donburiko_env.render.picture import gif, picture

    bluffs = bluffs_in(record, list(frames(record)))
    shown = list(enumerate(frames(record, view, _seat(view))))[clip]
    if not 0 < len(shown) <= MAX_GIF_FRAMES:
        raise ValueError(f"a GIF takes 1 to {MAX_GIF_FRAMES:,} frames, not {len(shown):,}; an HTML replay takes any")
    played = {bluff.frame: bluff for bluff in bluffs}

    def pictures() -> Iterator[tuple[Any, float]]:
        for index, frame in shown:
            for scene, caption, seconds in _shots(frame, played.get(index), view):
                image = picture(
                    scene, record.agents, caption, marks_on(scene, bluffs), getattr(frame.event, "row", None)
                )
                yield image, _LAST_SECONDS if index == shown[-1][0] else seconds

    return gif(pictures())


def _shots(frame: Frame, bluff: Bluff | None, view: Viewpoint) -> Iterator[tuple[Scene, str, float]]:
    """Where all cards show, a bluff lands face down as the others see it, and is then turned over for the viewer."""
    scene, event = frame.scene, frame.event
    if bluff is None or not isinstance(event, Play) or event.card is None:
        yield scene, frame.caption, _SHOWDOWN_SECONDS if isinstance(event, Showdown) else _USUAL_SECONDS
        return
    meaning = f"a {bluff.kind}, which makes the row {'worse' if bluff.kind == 'bait' else 'better'} than it looks"
    if view != ALL:
        yield scene, f"{frame.caption} It is {meaning}.", _BLUFF_SECONDS
        return
    rows = tuple(
        replace(row, cards=(*row.cards[:-1], replace(row.cards[-1], label=None))) if row.name == bluff.row else row
        for row in scene.rows
    )
    yield replace(scene, rows=rows), event_in_words(replace(event, card=None)), _BLUFF_SECONDS
    yield scene, f"Only player {bluff.player} knows that the card is {bluff.card}: {meaning}.", _BLUFF_SECONDS


def _seat(view: Viewpoint) -> int | None:
    return None if isinstance(view, str) else int(view)
