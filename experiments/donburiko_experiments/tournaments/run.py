"""`tournament`: size the run, play its chunks wherever they are to be played, and keep what is finished."""

import dataclasses
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from scipy import special

from donburiko_agents.pretrained.generations import keeps_champions
from donburiko_agents.registry import AgentLike
from donburiko_agents.results.run_folder import open_run, versions
from donburiko_env import write_records
from donburiko_env.core.random_keys import as_seed
from donburiko_env.rules import RulesLike, as_rules
from donburiko_env.utils import PathLike, whole_number
from donburiko_experiments.runs.estimates import t_quantile
from donburiko_experiments.runs.executors import in_order, open_executor
from donburiko_experiments.tournaments.chunks import TournamentError, play_chunk
from donburiko_experiments.tournaments.entrants import MODEL_CHUNK_GAMES, Entrants, checked_groups, enter
from donburiko_experiments.tournaments.folder import RUN, TournamentFolder
from donburiko_experiments.tournaments.plan import MAX_GAMES, MAX_MATCH, Plan, check_precision, seatings
from donburiko_experiments.tournaments.result import TournamentResult

DEFAULT_GAMES, DEFAULT_DEALS = 2000, 100  # whichever is more
PILOT_GAMES, PILOT_DEALS = 1000, 50
_NARROWING = 4  # a chunk of matches plays fewer games side by side, but by this factor at most, or batches would suffer
_FAILURE = "failure.jsonl"

_Progress = Callable[[int, int], None]
_Where = tuple[TournamentFolder | None, Executor | None, _Progress | None]


@keeps_champions
def tournament(
    agents: Mapping[str, AgentLike] | Sequence[AgentLike],
    rules: RulesLike = "standard",
    games: int | None = None,
    seed: int | None = 0,
    *,
    versus: bool = False,
    match: int | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    precision: float | None = None,
    records: bool = False,
    shared_noise: bool = False,
    out: PathLike | None = None,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    executor: Executor | None = None,
    progress: _Progress | None = None,
) -> TournamentResult:
    """Play each deal in every distinct seating of the entrants.

    Args:
        agents: names mapped to agents, or a list of agents; each is anything that `load` takes.
        games: in all, rounded up to whole deals. By default 2,000, or 100 deals if that is more.
        versus: seat the first entrant once, against a table of each of the others.
        match: keep each agent's memory for this many games, against the same opponents in the same seats. A match
            then takes the place of a deal, in rounding `games` and as the unit of every interval.
        groups: names mapped to entrants that are runs of one method, whose interval covers the spread between them.
        precision: in place of `games`, the half-width wanted of every win share's interval. A pilot sizes the run.
        records: keep every game's moves.
        shared_noise: draw actions by game, round and turn, so that two tournaments with one seed and as many entrants
            part only where their agents differ. `compare` does this.
        out: a new folder for finished chunks, and at the end the result in every format.
        resume: go on with the same run in `out`.
        workers: play on this many processes.
        ray: play on the Ray cluster at this address, or on a `local` one.
        executor: play on this. Results are the same wherever they are played.
        progress: called with the games finished and the games in all.

    >>> result = tournament(["honest", "random"], "duel", games=200)
    >>> result.scores.shape, result.to_dict()["agents"]["honest"]["interval"][0] > 0.9
    ((100, 2), True)
    """
    rules, seed = as_rules(rules), as_seed(seed)
    match = 1 if match is None else whole_number("match", match, 1, MAX_MATCH)
    entrants = enter(agents, rules, seed)
    per_deal = len(seatings(len(entrants.names), rules.players, bool(versus)))
    deals = _deals_asked(games, precision, per_deal * match) * match
    chunk_games = entrants.chunk_games // min(match, _NARROWING) * match
    plan = Plan(rules, entrants.names, bool(versus), seed, deals, chunk_games, bool(records), match=match)
    plan = dataclasses.replace(plan, shared_noise=bool(shared_noise))
    about: dict[str, Any] = {"entrants": entrants.sources, "groups": checked_groups(groups, entrants.names)}
    about |= {"precision": None, "versions": versions(), "code": entrants.code, "changes": []}
    with open_executor(workers, ray, executor) as pool, open_run(out, resume, "run", RUN, may_start=True) as run:
        folder = None if run is None else TournamentFolder(run.path)
        if run is not None and folder is not None:
            if resume and not run.resumed:
                warnings.warn(f"{run.path} holds no run to resume, so this one starts afresh", stacklevel=2)
            if run.resumed and (folder.read()["asked"].get("chunk_games"), chunk_games) == (64, MODEL_CHUNK_GAMES):
                plan = dataclasses.replace(plan, chunk_games=64)  # what the first release gave a language model
            asked = {"rules": rules.to_dict(), "entrants": entrants.sources, "seed": seed, "versus": plan.versus}
            asked |= {
                "match": match if match > 1 else None,
                "shared_noise": plan.shared_noise or None,
            }
            asked |= {"precision": precision and float(precision), "games": plan.games, "records": plan.records}
            mended = folder.begin(run, asked | {"chunk_games": plan.chunk_games}, entrants.live, rules)
            about["changes"] = folder.changes(about, mended)
        if precision is not None:
            pilot = dataclasses.replace(plan, pilot=True, records=False)
            plan = _sized(plan, _play(pilot, entrants, about, (folder, pool, progress)), precision)
            about["precision"] = {"target": float(precision), "pilot_games": pilot.games}
        if folder is not None:
            folder.settle(plan, about)
        result = _play(plan, entrants, about, (folder, pool, progress))
        if folder is not None:
            result.write_into(folder.path)
            (folder.path / _FAILURE).unlink(missing_ok=True)
    return result


def _deals_asked(games: Any, precision: Any, per_deal: int) -> int:
    """The deals of the run; or with a `precision`, those of its pilot. The deals of a match count as one."""
    if precision is None:
        if games is None:
            return max(DEFAULT_DEALS, -(-DEFAULT_GAMES // per_deal))
        return -(-whole_number("games", games, 1, MAX_GAMES) // per_deal)
    check_precision(precision, games)
    return max(PILOT_DEALS, -(-PILOT_GAMES // per_deal))


def _sized(plan: Plan, pilot: TournamentResult, precision: float) -> Plan:
    """Fix the size before any counted deal is seen: stopping once an interval looks narrow would bias it."""
    freedom, scores = pilot.plan.matches - 1, pilot.scores.reshape(pilot.plan.matches, plan.match, -1).mean(axis=1)
    variance = scores.var(axis=0, ddof=1).max() * freedom / special.chdtri(freedom, 0.975)  # its upper bound
    for_spread = variance * (t_quantile(freedom) / max(precision, 1e-9)) ** 2
    deals = math.ceil(max(for_spread, 2 / max(precision, 1e-9), PILOT_DEALS))  # 2 / precision serves with no spread
    sized = dataclasses.replace(plan, deals=deals * plan.match)
    if sized.games > MAX_GAMES:
        raise ValueError(f"precision {precision} needs {sized.games:,} games, over the limit of {MAX_GAMES:,}")
    return sized


def _play(plan: Plan, entrants: Entrants, about: dict[str, Any], where: _Where) -> TournamentResult:
    folder, pool, progress = where
    result = TournamentResult(plan, about)
    missing = [index for index in range(plan.chunks) if folder is None or folder.load(plan, index) is None]
    keep = None if folder is None else lambda index, chunk: folder.save(plan, index, chunk)
    shared = plan, entrants.agents, None if folder is None else folder.path.absolute()
    fresh, to_play = in_order(pool, play_chunk, shared, missing, keep), set(missing)
    try:
        for index in range(plan.chunks):
            if progress is not None:
                progress(plan.games_of(index).start, plan.games)
            result.add(next(fresh) if folder is None or index in to_play else folder.load(plan, index))  # type: ignore[arg-type]
    except TournamentError as error:
        error.finished = None if plan.pilot else result.so_far()
        if folder is not None:
            folder.note_failure(error.entrant)
        if folder is not None and error.record is not None:
            write_records(folder.path / _FAILURE, [error.record])
        raise
    finally:
        fresh.close()
    if progress is not None:
        progress(plan.games, plan.games)
    return result
