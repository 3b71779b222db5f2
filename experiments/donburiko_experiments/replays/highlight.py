"""Finding a bluff that is worth showing."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BAIT, play_and_log
from donburiko_agents.entrants import AgentLike, enter_all, name_of
from donburiko_env import Game, GameRecord
from donburiko_env.actions import WAIT
from donburiko_env.cards import NONE
from donburiko_env.core.random_keys import DEALS, as_seed, streams
from donburiko_env.history import Play
from donburiko_env.render.frames import Frame, frames
from donburiko_env.rules import MAX_ROUNDS, RulesLike
from donburiko_env.utils import whole_number
from donburiko_experiments.replays.export import replay_gif
from donburiko_experiments.replays.marks import Bluff, bluffs_in

MAX_GAMES = 20_000
_SHORTLIST = 40  # games that are gone through frame by frame


@dataclass(frozen=True)
class Highlight:
    record: GameRecord
    bluff: Bluff
    clip: slice  # of the game's frames

    def gif(self) -> bytes:
        return replay_gif(self.record, clip=self.clip)

    def to_dict(self) -> dict[str, Any]:
        return {"bluff": self.bluff.in_words(), "round": self.bluff.round, "record": self.record.to_dict()}

    def __str__(self) -> str:
        return f"Round {self.bluff.round}: {self.bluff.in_words()}"


def highlight(
    agent: AgentLike = "champion", rules: RulesLike | None = None, games: int = 500, seed: int = 0
) -> Highlight:
    """Of the baits in an agent's games against itself, one that costs its taker much and is quick to follow."""
    games = whole_number("games", games, 1, MAX_GAMES)
    (entrant,) = enter_all([agent], rules, as_seed(seed))
    rules, label, cited = entrant.rules, name_of(agent), entrant.cited()
    deals, steps = streams(as_seed(seed), DEALS, np.arange(games)) >> np.uint64(1), list[np.ndarray]()
    seating = np.zeros((games, rules.players), int)
    _, rows = play_and_log([entrant.agent], rules, steps, seed=seed, seating=seating, deals=deals.tolist())
    found = []
    for number in _shortlist(rows):
        game = Game(rules, int(deals[number]))
        for actions in steps:
            if actions[number] != WAIT:
                game.step(actions[number])
        record = GameRecord.from_game(game, [label] * rules.players, [cited] * rules.players)
        told = list(frames(record))
        for bluff in bluffs_in(record, told):
            if bluff.kind == "bait" and bluff.fooled and bluff.showdown and bluff.showdown.change < 0:
                clip = slice(bluff.frame - 1, bluff.last_frame + 1)
                found.append((_appeal(bluff, told), Highlight(record, bluff, clip)))
    if not found:
        raise ValueError(f"nobody fell for a bait of {label} in {games:,} games: try more, or another agent")
    return max(found, key=lambda scored: scored[0])[1]


def _shortlist(rows: np.ndarray) -> list[int]:
    """The games whose baits cost their takers most, with a preference for those laid early in a round."""
    rows = rows[np.argsort(rows["game"], kind="stable")]
    rounds = rows["game"].astype(np.int64) * (MAX_ROUNDS + 1) + rows["round"]
    turns = np.arange(len(rows)) - np.searchsorted(rounds, rounds)
    taken = (rows["bluff"] == BAIT) & (rows["taker"] != NONE) & (rows["taker"] != rows["seat"])
    best_first = np.argsort((rows["taker_gain"] + rows["edge"] + turns / 2)[taken], kind="stable")
    return list(dict.fromkeys(rows["game"][taken][best_first].tolist()))[:_SHORTLIST]


def _appeal(bluff: Bluff, told: list[Frame]) -> float:
    """The harm done to a taker who had cards to play instead, less a little for all that a viewer must take in."""
    last, taker = told[bluff.last_frame].scene, bluff.fooled[0]
    loss = told[bluff.frame].scene.points[taker] - last.points[taker]
    cards = [card for row in last.rows for card in row.cards]
    clutter = len(cards) / 3 + sum(card.face_down for card in cards) + bluff.last_frame - bluff.frame
    meddling = sum(isinstance(f.event, Play) and f.event.row == bluff.row for f in told[bluff.frame : bluff.last_frame])
    return loss - bluff.edge + 3 * bool(last.hands[taker]) - clutter - 2 * meddling
