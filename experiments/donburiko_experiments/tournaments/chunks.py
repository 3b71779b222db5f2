"""One chunk of a tournament's games: the unit that a worker plays and that a run folder saves."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents import AgentError
from donburiko_agents.arena.decisions import play_and_log
from donburiko_agents.registry import AgentLike, load_all
from donburiko_env import Game, GameRecord, action_text
from donburiko_env.actions import WAIT
from donburiko_env.agent import AnyAgent
from donburiko_experiments.bluffs.counts import BUCKETS, count
from donburiko_experiments.tournaments.plan import Plan

_MOVES_TOLD = 60


class TournamentError(ValueError):
    """The agent `entrant` failed. `record` is the game up to that move, if one game causes it.

    `finished` is the result of the deals that were completed, if there were any.
    """

    def __init__(self, message: str, record: GameRecord | None = None) -> None:
        super().__init__(message)
        self.record = record
        self.finished: Any = None
        self.entrant = ""


@dataclasses.dataclass(frozen=True)
class Chunk:
    points: np.ndarray  # (games, players) int8
    buckets: np.ndarray  # of deals, for which...
    counts: np.ndarray  # ...these are the bluffing counts, by entrant
    fallbacks: np.ndarray  # by entrant; -1 for one that counts none
    actions: np.ndarray  # of each game in turn, if the plan keeps records
    lengths: np.ndarray  # how many actions each game had


def play_chunk(plan: Plan, agents: Sequence[AgentLike], chunk: int) -> Chunk:
    deals, places = np.divmod(np.array(plan.games_of(chunk)), len(plan.seatings))
    seating, seed = plan.seatings[places], plan.action_seed(chunk)
    loaded = load_all(agents, plan.rules, seed)
    before = _fallbacks(loaded)
    steps: list[np.ndarray] = []
    try:
        settings = {"seating": seating, "deals": plan.deal_seeds(deals), "names": plan.names, "threads": 1}
        played, decisions = play_and_log(loaded, plan.rules, steps, seed=seed, **settings)
    except AgentError as error:
        failure = _failure(plan, chunk, error, steps)
        failure.entrant = plan.names[error.agent]
        raise failure from error.__cause__
    buckets, bucket_of = np.unique(deals % BUCKETS, return_inverse=True)
    counts = count(decisions, seating, bucket_of, len(plan.names))
    made = np.array(steps).T
    return Chunk(
        points=played.points.astype(np.int8),
        buckets=buckets,
        counts=counts,
        fallbacks=np.where(before < 0, -1, _fallbacks(loaded) - before),
        actions=made[made != WAIT] if plan.records else np.empty(0, np.int8),
        lengths=(made != WAIT).sum(axis=1, dtype=np.int16),
    )


def _fallbacks(agents: Sequence[AnyAgent]) -> np.ndarray:
    counts = [getattr(agent, "fallbacks", None) for agent in agents]
    return np.array([count if isinstance(count, int) else -1 for count in counts])


def record_of(plan: Plan, game: int, actions: Sequence[int]) -> GameRecord:
    deal, place = divmod(game, len(plan.seatings))
    replay = Game(plan.rules, int(plan.deal_seeds(deal)[0]))
    for action in actions:
        replay.step(action)
    return GameRecord.from_game(replay, [plan.names[entrant] for entrant in plan.seatings[place]])


def _failure(plan: Plan, chunk: int, error: AgentError, steps: list[np.ndarray]) -> TournamentError:
    games = plan.games_of(chunk)
    if error.game is None:
        return TournamentError(f"{error}. That was in games {games[0]} to {games[-1]}; no single one repeats it")
    game, actions = games[error.game], [int(step[error.game]) for step in steps]
    record = record_of(plan, game, actions)
    moves = [action_text(action) for action in actions] if len(actions) <= _MOVES_TOLD else actions
    return TournamentError(
        f"{error}. That was in {'pilot ' * plan.pilot}game {game}, seated {list(record.agents or ())}. "
        f"To reproduce it, play the moves {moves} "
        f"in Game(rules, seed={plan.deal_seeds(game // len(plan.seatings))[0]})",
        record,
    )
