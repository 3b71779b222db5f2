"""`benchmark`: check the entry, keep its folder, and score each of its members on each track."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from donburiko_agents.entrants import AgentLike, Loader
from donburiko_agents.results.run_folder import Progress, RunKind, generation_in, versions
from donburiko_env.utils import PathLike, read_json, whole_number
from donburiko_experiments.benchmarks.entry import TrackEntry, command_for, enter_tracks
from donburiko_experiments.benchmarks.groups import track_of_group
from donburiko_experiments.benchmarks.result import FORMAT, RESULT, BenchmarkResult
from donburiko_experiments.benchmarks.sizes import check_budget, needs, size_of
from donburiko_experiments.benchmarks.suite import SEED, TRACKS, VERSION
from donburiko_experiments.benchmarks.tracks import Scoring
from donburiko_experiments.runs.runner import Runner, open_runner
from donburiko_experiments.tournaments.entrants import check_different, numbered

Entry = AgentLike | Mapping[str, AgentLike]
_Member = dict[str, TrackEntry]  # by track


def _roles(tracks: Sequence[str], members: int) -> list[str]:
    whose = ["agent"] if members == 1 else [f"member {number + 1}" for number in range(members)]
    return [f"{one} for {track}" for one in whose for track in tracks]


def _from_version_1(run: dict[str, Any]) -> dict[str, Any]:
    members = len(run["agents"]) // len(run["tracks"])
    entrants = dict(zip(_roles(run["tracks"], members), run["agents"], strict=True))
    for role, fingerprint in zip(entrants, run.get("policies", ()), strict=False):
        entrants[role]["probabilities"] = fingerprint
    settings = {"quick": False, "members": members, "calls": None} | run
    return {"settings": settings, "entrants": entrants}


_KIND = RunKind("benchmark_run", upgrade=_from_version_1)


def benchmark(
    agent: Entry | Sequence[Entry],
    tracks: Sequence[str] | str | None = None,
    *,
    name: str | None = None,
    cost: str | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    workers: int | None = None,
    ray: str | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    quick: bool = False,
    calls: int | None = None,
) -> BenchmarkResult:
    """Score an agent on fixed rules, deals and opponents, against the solver, and against a response of fixed effort.

    Args:
        agent: anything that `load` takes, or tracks mapped to such agents. A list of those is scored as a group, such
            as one method's seeds: each figure is their mean, and its interval also covers the spread between them.
        tracks: some of `micro`, `mini`, `duel`, `standard-2`, `standard-3` and `standard-4`. By default, that of the
            rules which the agent was made for, or else all that it can play.
        name: what reports and leaderboards call the entry.
        cost: what its training cost, in words, such as `3 hours on one GPU`.
        out: a new folder for finished games, and at the end the result as JSON, HTML and LaTeX.
        resume: go on with the same run in `out`. An unfinished one of an earlier version is finished as this one.
        workers: play on this many processes. `ray` and `executor` are as for `tournament`, too.
        progress: called with the work done, the work in all, and a note. The first note says what the run will need.
        quick: play far fewer games against a weaker responder, for a first look. It is never ranked.
        calls: the most times that the agent is called, in the whole run. It then plays fewer games, is ranked with
            its wider intervals, and has no exploitability.

    >>> round(benchmark("random", "micro").to_dict()["tracks"]["micro"]["nash_conv"], 2)
    6.3
    """
    for key, words in (("name", name), ("cost", cost)):
        if words is not None and not (isinstance(words, str) and words.strip()):
            raise ValueError(f"{key} must be some text, not {words!r}")
    members, skipped = _enter(agent, tracks, Loader(generation_in(out, resume)), calls is not None)
    parts = [(track, number) for track in members[0] for number in range(len(members))]
    entries = [(track, members[number][track]) for track, number in parts]
    if calls is not None:
        calls = whole_number("calls", calls, 1)
        check_budget(calls, entries)
    share = calls and calls // len(parts)
    sizes = [(track, size_of(TRACKS[track], entry, bool(quick), share)) for track, entry in entries]

    def report(place: int, note: str, percent: int) -> None:
        if progress is not None:
            progress(100 * place + percent, 100 * len(parts), note)

    with open_runner(_KIND, out, resume, workers, ray, executor) as runner:
        _begin(runner, members, bool(quick), calls)
        if earlier := _finished_earlier(runner):
            return earlier
        report(0, needs(sizes, calls), 0)
        scored: list[dict[str, Any]] = [{} for _ in members]
        for place, (track, number) in enumerate(parts):
            inside = track if len(members) == 1 else f"{track}/member-{number + 1}"
            told = functools.partial(report, place)
            scoring = Scoring(track, members[number][track], sizes[place][1], runner, inside, told)
            scored[number][track] = scoring.scores(workers)
        figures = scored[0]
        if len(members) > 1:
            figures = {track: track_of_group([member[track] for member in scored]) for track in figures}
        sources = dict.fromkeys(scores["source"] for member in scored for scores in member.values())
        flags = ["--quick"] if quick else []
        flags += ["--calls", str(calls)] if calls else []
        summary = {
            "format": FORMAT,
            "version": VERSION,
            "name": name or ", ".join(sources),
            "command": command_for(members, skipped, flags),
            "cost": cost,
            "seed": SEED,
            "versions": versions(),
            "tracks": figures,
            "skipped": skipped,
            "quick": bool(quick),
            "calls": calls,
            "members": scored if len(members) > 1 else [],
        }
        result = BenchmarkResult(summary)
        if runner.path is not None:
            result.write_into(runner.path)
    return result


def _enter(agent: Any, tracks: Any, loader: Loader, is_capped: bool) -> tuple[list[_Member], dict[str, str]]:
    """Each member's entrants on the tracks that all of them can play, and why the others are left out."""
    given = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not given:
        raise ValueError("the group is empty: give a list of one agent or more")
    entered = [enter_tracks(one, tracks, loader, is_capped) for one in given]
    skipped = {track: cause for _, causes in reversed(entered) for track, cause in causes.items()}
    members = [{track: one for track, one in entrants.items() if track not in skipped} for entrants, _ in entered]
    if not members[0] or any(member.keys() != members[0].keys() for member in members):
        raise ValueError("the members of a group must all play the same tracks")
    for track in members[0]:
        entrants = [member[track].entrant for member in members]
        check_different(dict(zip(numbered([one.name for one in entrants]), entrants, strict=True)), "the group")
    return members, skipped


def _begin(runner: Runner, members: list[_Member], quick: bool, calls: int | None) -> None:
    tracks = list(members[0])
    entrants = [entry.entrant for member in members for entry in member.values()]
    settings = {"tracks": tracks, "members": len(members), "quick": quick, "calls": calls}
    runner.begin(settings, dict(zip(_roles(tracks, len(members)), entrants, strict=True)))


def _finished_earlier(runner: Runner) -> BenchmarkResult | None:
    """The result of an earlier version has figures that this one could not work out again, so it stays."""
    if runner.path is None or not (runner.path / RESULT).exists():
        return None
    return None if read_json(runner.path / RESULT).get("version") == VERSION else BenchmarkResult.load(runner.path)
