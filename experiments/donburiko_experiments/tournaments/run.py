"""`tournament`: size the run, play its chunks wherever they are to be played, and keep what is finished."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from scipy import special

from donburiko_agents.entrants import AgentLike, Loader
from donburiko_agents.results.run_folder import generation_in, versions
from donburiko_env import write_records
from donburiko_env.core.random_keys import as_seed
from donburiko_env.rules import RulesLike
from donburiko_env.utils import PathLike, whole_number
from donburiko_experiments.runs.estimates import t_quantile
from donburiko_experiments.runs.runner import Runner, open_runner
from donburiko_experiments.tournaments.chunks import Chunk, TournamentError, play_chunk
from donburiko_experiments.tournaments.entrants import (
    check_different,
    checked_groups,
    chunk_games,
    cited,
    code_hash,
    enter_by_label,
)
from donburiko_experiments.tournaments.folder import TOURNAMENT, changes_since, chunk_parts, labelled_as_before
from donburiko_experiments.tournaments.plan import MAX_GAMES, MAX_MATCH, Plan, check_precision, seatings
from donburiko_experiments.tournaments.result import TournamentResult

DEFAULT_GAMES, DEFAULT_DEALS = 2000, 100  # whichever is more
PILOT_GAMES, PILOT_DEALS = 1000, 50
_NARROWING = 4  # a chunk of matches plays fewer games side by side, but by this factor at most, or batches would suffer
_FAILURE = "failure.jsonl"

_Progress = Callable[[int, int], None]


def tournament(
    agents: Mapping[str, AgentLike] | Sequence[AgentLike],
    rules: RulesLike | None = None,
    games: int | None = None,
    seed: int | None = 0,
    *,
    versus: bool = False,
    match: int | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
    precision: float | None = None,
    records: bool = False,
    shared_noise: bool = False,
    moves: int | None = None,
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
        rules: by default those that the agents were made for, or else `standard`.
        games: in all, rounded up to whole deals. By default 2,000, or 100 deals if that is more.
        versus: seat the first entrant once, against a table of each of the others.
        match: keep each agent's memory for this many games, against the same opponents in the same seats. A match
            then takes the place of a deal, in rounding `games` and as the unit of every interval.
        groups: names mapped to entrants that are runs of one method, whose interval covers the spread between them.
        precision: in place of `games`, the half-width wanted of every win share's interval. A pilot sizes the run.
        records: keep every game's moves.
        shared_noise: draw actions by game, round and turn, so that two tournaments with one seed and as many entrants
            part only where their agents differ. `compare` does this.
        moves: the most that the first entrant is asked for, shared evenly among the games. Any more are drawn at
            random, and counted in its `fallbacks`. It can't go with `precision`.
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
    if moves is not None and precision is not None:
        raise ValueError("precision sizes the run itself, so it can't go with moves")
    seed = as_seed(seed)
    match = 1 if match is None else whole_number("match", match, 1, MAX_MATCH)
    entrants = enter_by_label(agents, rules, seed, Loader(generation_in(out, resume)))
    if resume and out is not None:
        entrants = labelled_as_before(entrants, out)
    groups = checked_groups(groups, list(entrants))
    for group, members in groups.items():
        check_different({name: entrants[name] for name in members}, f"the group {group!r}")
    rules = next(iter(entrants.values())).rules
    per_deal = len(seatings(len(entrants), rules.players, bool(versus)))
    plan = Plan(
        rules=rules,
        names=tuple(entrants),
        versus=bool(versus),
        seed=seed,
        deals=_deals_asked(games, precision, per_deal * match) * match,
        chunk_games=min(map(chunk_games, entrants.values())) // min(match, _NARROWING) * match,
        records=bool(records),
        match=match,
        shared_noise=bool(shared_noise),
        moves=None if moves is None else whole_number("moves", moves, 1),
    )
    about: dict[str, Any] = {
        "entrants": {name: cited(entrant) for name, entrant in entrants.items()},
        "groups": groups,
        "precision": None,
        "versions": versions(),
        "code": {name: code_hash(entrant) for name, entrant in entrants.items()},
        "changes": [],
    }
    with open_runner(TOURNAMENT, out, resume, workers, ray, executor, may_start=True) as runner:
        if saved := runner.saved("settings"):  # another release may have cut the same games into other chunks
            plan = dataclasses.replace(plan, chunk_games=saved["chunk_games"])
        elif resume:
            warnings.warn(f"{out} holds no run to resume, so this one starts afresh", stacklevel=2)
        mended = runner.begin(_settings(plan, precision), entrants)
        if runner.path is not None:
            about["changes"] = changes_since(runner.saved("about"), about, mended, runner.path)
        if precision is not None:
            pilot = dataclasses.replace(plan, pilot=True, records=False)
            plan = _sized(plan, _play(TournamentResult(pilot, about, entrants), runner, progress), precision)
            about["precision"] = {"target": float(precision), "pilot_games": pilot.games}
        runner.note(plan=plan.to_dict(), about=about)
        result = _play(TournamentResult(plan, about, entrants), runner, progress)
        if runner.path is not None:
            result.write_into(runner.path)
            (runner.path / _FAILURE).unlink(missing_ok=True)
    return result


def _settings(plan: Plan, precision: float | None) -> dict[str, Any]:
    return {
        "rules": plan.rules.to_dict(),
        "entrants": plan.names,
        "seed": plan.seed,
        "versus": plan.versus,
        "match": plan.match if plan.match > 1 else None,
        "shared_noise": plan.shared_noise or None,
        "precision": precision and float(precision),
        "games": plan.games,
        "records": plan.records,
        "moves": plan.moves,
        "chunk_games": plan.chunk_games,
    }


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


def _play(result: TournamentResult, runner: Runner, progress: _Progress | None) -> TournamentResult:
    """Fill an empty result with the games of its plan."""
    plan = result.plan
    report = progress or (lambda done, total: None)
    play = functools.partial(play_chunk, plan, list(result.entrants.values()), runner.path)
    report(0, plan.games)
    try:
        for index, arrays in enumerate(runner.results(play, chunk_parts(plan))):
            result.add(Chunk(**arrays))
            report(plan.games_of(index).stop, plan.games)
    except TournamentError as error:
        error.finished = None if plan.pilot else result.so_far()
        runner.note(failed=error.entrant)
        if runner.path is not None and error.record is not None:
            write_records(runner.path / _FAILURE, [error.record])
        raise
    return result
