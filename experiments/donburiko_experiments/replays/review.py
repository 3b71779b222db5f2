"""A game as the plain values that the pages draw."""

from collections.abc import Mapping, Sequence
from typing import Any

from donburiko_env import GameRecord, action_text
from donburiko_env.agent import AnyAgent
from donburiko_env.history import Deal, End, Forfeit, Play
from donburiko_env.render.frames import Frame
from donburiko_env.render.scene import ALL, PUBLIC, Viewpoint, as_viewpoint, standing
from donburiko_env.render.sums import showing
from donburiko_experiments.replays.beliefs import champions_beliefs
from donburiko_experiments.replays.effects import effects_in_words
from donburiko_experiments.replays.ending import frames_with_ending
from donburiko_experiments.replays.marks import Bluff, bluffs_in, marks_on
from donburiko_experiments.replays.probabilities import MoveProbs, built_in_agents

VERSION = 1


def review(
    record: GameRecord,
    probs: Mapping[int, MoveProbs],
    you: int | None = None,
    only: Viewpoint = ALL,
    agents: Mapping[str, AnyAgent] | None = None,
) -> dict[str, Any]:
    """The frames from each point of view, the bluffs, and the `probs` by move. `only` leaves all other views out.

    `agents` are those that can be asked what a hidden card did to them: by default, the record's built-in ones.
    """
    only, players = as_viewpoint(only, record.rules), range(record.rules.players)
    everything = list(frames_with_ending(record, ALL, you))
    bluffs = bluffs_in(record, everything)
    views: list[Viewpoint] = [ALL, PUBLIC, *players] if only == ALL else [only]
    choices = {}
    for index, frame in enumerate(everything):
        if not isinstance(frame.event, Deal | End | Forfeit) and only in (ALL, frame.event.player):
            made = action_text(record.actions[frame.moves - 1])
            choices[index] = {"made": made, "odds": probs.get(frame.moves - 1)}
    effects = {}
    if only == ALL:
        by_move = effects_in_words(record, built_in_agents(record) if agents is None else agents, you)
        plays = ((index, frame.moves - 1) for index, frame in enumerate(everything) if isinstance(frame.event, Play))
        effects = {index: by_move[move] for index, move in plays if move in by_move}
    return {
        "version": VERSION,
        "rules": record.rules.to_dict(),
        "names": list(record.agents or ["" for _ in players]),
        "you": you,
        "views": {
            str(view): [
                plain_frame(frame, bluffs)
                for frame in (everything if view == ALL else frames_with_ending(record, view, you))
            ]
            for view in views
        },
        "choices": choices,
        "effects": effects,
        "beliefs": champions_beliefs(record, everything, [seat for seat in players if only in (ALL, seat)]),
        "bluffs": [
            {"kind": b.kind, "player": b.player, "round": b.round, "frame": b.frame, "fooled": list(b.fooled)}
            | {"words": b.in_words(you)}
            for b in bluffs
            if only in (ALL, b.player) or b.showdown
        ],
    }


def plain_frame(frame: Frame, bluffs: Sequence[Bluff] = ()) -> dict[str, Any]:
    scene, marks = frame.scene, marks_on(frame.scene, bluffs)
    return {
        "kind": type(frame.event).__name__.lower(),
        "caption": frame.caption,
        "player": getattr(frame.event, "player", None),
        "row": getattr(frame.event, "row", None),
        "round": scene.round,
        "last_round": scene.last_round,
        "bank": scene.bank,
        "mover": scene.mover,
        "winners": list(scene.winners),
        "players": [
            {"points": scene.points[player], "hand": list(hand), "standing": standing(scene, player)}
            for player, hand in enumerate(scene.hands)
        ],
        "rows": [
            {
                "name": row.name,
                "stakes": row.stakes,
                "taker": row.taker,
                "sum": showing(row),
                "cards": [
                    {"label": card.label}
                    | ({"hidden_by": card.player} if card.face_down else {})
                    | ({"mark": marks[row.name, place]} if (row.name, place) in marks else {})
                    for place, card in enumerate(row.cards)
                ],
            }
            for row in scene.rows
        ],
    }
