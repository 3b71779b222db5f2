"""`benchmark`: check the entry, keep its folder, and score each of its members on each track."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from donburiko_agents.entrants import AgentLike, Loader
from donburiko_agents.results.run_folder import Progress, RunKind, generation_in, versions
from donburiko_env.utils import PathLike, whole_number
from donburiko_experiments.benchmarks.entry import TrackEntry, command_for, enter_tracks
from donburiko_experiments.benchmarks.groups import track_of_group
from donburiko_experiments.benchmarks.result import FORMAT, BenchmarkResult
from donburiko_experiments.benchmarks.suite import ROLLOUTS, SEED, VERSION, VERSIONS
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
    settings = (
        {"benchmark_version": 1, "quick": False, "members": members} | run | {"models": list(run.get("models", ()))}
    )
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
    version: int | None = None,
    quick: bool = False,
    model: Entry | None = None,
) -> BenchmarkResult:
    """Score an agent on fixed rules, deals and opponents, and against a response of fixed effort.

    Args:
        agent: anything that `load` takes, or tracks mapped to such agents. A list of those is scored as a group, such
            as one method's seeds: each figure is their mean, and its interval also covers the spread between them.
        tracks: some of `micro`, `mini`, `duel`, `standard-2`, `standard-3` and `standard-4`. By default, that of the
            rules which the agent was made for, or else all that it can play.
        name: what reports and leaderboards call the entry.
        cost: what its training cost, in words, such as `3 hours on one GPU`.
        out: a new folder for finished games, and at the end the result as JSON, HTML and LaTeX.
        resume: go on with the same run in `out`.
        workers: play on this many processes. `ray` and `executor` are as for `tournament`, too.
        progress: called with the work done, the work in all, and a note.
        version: 2, or 1 to leave out exploitability per round. By default 2, or that of the run which is resumed.
        quick: play far fewer games against a weaker responder, for a first look. The result is marked.
        model: for an agent that is attacked through a model, one to use in place of a fitted one; or one by track.

    >>> round(benchmark("random", "micro").to_dict()["tracks"]["micro"]["nash_conv"], 2)
    6.3
    """
    for key, words in (("name", name), ("cost", cost)):
        if words is not None and not (isinstance(words, str) and words.strip()):
            raise ValueError(f"{key} must be some text, not {words!r}")
    if version is not None:
        version = whole_number("version", version, min(VERSIONS), max(VERSIONS))
    members, skipped = _enter(agent, tracks, model, Loader(generation_in(out, resume)))
    if version == 1 and (quick or model is not None or len(members) > 1):
        raise ValueError("version 1 of the benchmark has no quick size, no model and no groups")
    parts = [(track, number) for track in members[0] for number in range(len(members))]

    def report(place: int, note: str, percent: int) -> None:
        if progress is not None:
            progress(100 * place + percent, 100 * len(parts), note)

    with open_runner(_KIND, out, resume, workers, ray, executor) as runner:
        version = _begin(runner, members, version, bool(quick))
        scored: list[dict[str, Any]] = [{} for _ in members]
        for place, (track, number) in enumerate(parts):
            inside = track if len(members) == 1 else f"{track}/member-{number + 1}"
            told = functools.partial(report, place)
            scoring = Scoring(track, members[number][track], version, bool(quick), ROLLOUTS, runner, inside, told)
            scored[number][track] = scoring.scores(workers)
        figures = scored[0]
        if len(members) > 1:
            figures = {track: track_of_group([member[track] for member in scored]) for track in figures}
        sources = dict.fromkeys(scores["source"] for member in scored for scores in member.values())
        flags = ["--version", "1"] if version == 1 else ["--quick"] if quick else []
        summary = {
            "format": FORMAT,
            "version": version,
            "name": name or ", ".join(sources),
            "command": command_for(members, skipped, flags),
            "cost": cost,
            "seed": SEED,
            "versions": versions(),
            "tracks": figures,
            "skipped": skipped,
        }
        if version > 1:
            summary |= {"quick": bool(quick), "members": scored if len(members) > 1 else []}
        result = BenchmarkResult(summary)
        if runner.path is not None:
            result.write_into(runner.path)
    return result


def _enter(agent: Any, tracks: Any, model: Any, loader: Loader) -> tuple[list[_Member], dict[str, str]]:
    """Each member's entrants on the tracks that all of them can play, and why the others are left out."""
    given = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not given:
        raise ValueError("the group is empty: give a list of one agent or more")
    entered = [enter_tracks(one, tracks, model, loader) for one in given]
    skipped = {track: cause for _, causes in reversed(entered) for track, cause in causes.items()}
    members = [{track: one for track, one in entrants.items() if track not in skipped} for entrants, _ in entered]
    if not members[0] or any(member.keys() != members[0].keys() for member in members):
        raise ValueError("the members of a group must all play the same tracks")
    for track in members[0]:
        entrants = [member[track].entrant for member in members]
        check_different(dict(zip(numbered([one.name for one in entrants]), entrants, strict=True)), "the group")
        by_attack = {member[track].attack: member[track].entrant.name for member in members}
        if len(by_attack) > 1:
            kinds = " and ".join(f"{name} gets the attack {kind!r}" for kind, name in by_attack.items())
            raise ValueError(f"the figures of a group must be of one kind, but on the track {track} {kinds}")
    return members, skipped


def _begin(runner: Runner, members: list[_Member], version: int | None, quick: bool) -> int:
    """Note the run, or check that it is the one that was begun. Returns its version."""
    begun = runner.saved("settings") or {"benchmark_version": VERSION}
    version = version or whole_number("the run's version", begun.get("benchmark_version"), 1, max(VERSIONS))
    tracks = list(members[0])
    entrants = [entry.entrant for member in members for entry in member.values()]
    models = {track: entry.model for track, entry in members[0].items() if entry.model is not None}
    runner.begin(
        {
            "tracks": tracks,
            "members": len(members),
            "quick": quick,
            "models": list(models),
            "benchmark_version": version,
        },
        dict(zip(_roles(tracks, len(members)), entrants, strict=True))
        | {f"model for {track}": model for track, model in models.items()},
    )
    return version
