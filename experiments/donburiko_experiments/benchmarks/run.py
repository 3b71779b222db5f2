"""`benchmark`: check the entry, keep its folder, and score each of its members on each track."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, cast

from donburiko_agents.base.fingerprints import differ, fingerprint
from donburiko_agents.pretrained.generations import keeps_champions
from donburiko_agents.registry import AgentLike, load, name_of
from donburiko_agents.results.identity import check_identities, identity
from donburiko_agents.results.run_folder import Progress, RunFolder, open_run, versions
from donburiko_env.agent import Agent
from donburiko_env.utils import ConfigFile, PathLike, whole_number
from donburiko_experiments.benchmarks.entry import Entrant, command_for, enter_tracks
from donburiko_experiments.benchmarks.groups import track_of_group
from donburiko_experiments.benchmarks.result import FORMAT, BenchmarkResult
from donburiko_experiments.benchmarks.suite import ROLLOUTS, SEED, TRACKS, VERSION, VERSIONS
from donburiko_experiments.benchmarks.tracks import Scoring
from donburiko_experiments.runs.executors import open_executor
from donburiko_experiments.tournaments.folder import RUN

_RUN_FORMAT = "benchmark_run"

Entry = AgentLike | Mapping[str, AgentLike]
_Member = dict[str, Entrant]  # by track


@keeps_champions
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
        tracks: some of `micro`, `mini`, `duel`, `standard-2`, `standard-3` and `standard-4`. By default, all that the
            agent can play.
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
    members, skipped = _enter(agent, tracks, model)
    if version == 1 and (quick or model is not None or len(members) > 1):
        raise ValueError("version 1 of the benchmark has no quick size, no model and no groups")
    parts = [(track, number) for track in members[0] for number in range(len(members))]

    def report(place: int, note: str, percent: int) -> None:
        if progress is not None:
            progress(100 * place + percent, 100 * len(parts), note)

    with open_executor(workers, ray, executor) as pool, open_run(out, resume, "run", RUN) as folder:
        version = (version or VERSION) if folder is None else _begin(folder, members, version, bool(quick))
        scored: list[dict[str, Any]] = [{} for _ in members]
        for place, (track, number) in enumerate(parts):
            inside = track if len(members) == 1 else f"{track}/member-{number + 1}"
            told = functools.partial(report, place)
            scoring = Scoring(track, members[number][track], version, bool(quick), ROLLOUTS, folder, inside, pool, told)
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
        if folder is not None:
            result.write_into(folder.path)
    return result


def _enter(agent: Any, tracks: Any, model: Any) -> tuple[list[_Member], dict[str, str]]:
    """Each member's entrants on the tracks that all of them can play, and why the others are left out."""
    given = list(agent) if isinstance(agent, list | tuple) else [agent]
    if not given:
        raise ValueError("the group is empty: give a list of one agent or more")
    entered = [enter_tracks(one, tracks, model) for one in given]
    skipped = {track: cause for _, causes in reversed(entered) for track, cause in causes.items()}
    members = [{track: one for track, one in entrants.items() if track not in skipped} for entrants, _ in entered]
    if not members[0] or any(member.keys() != members[0].keys() for member in members):
        raise ValueError("the members of a group must all play the same tracks")
    for track in members[0]:
        by_attack = {member[track].attack: name_of(member[track].agent) for member in members}
        if len(by_attack) > 1:
            kinds = " and ".join(f"{name} gets the attack {kind!r}" for kind, name in by_attack.items())
            raise ValueError(f"the figures of a group must be of one kind, but on the track {track} {kinds}")
    return members, skipped


def _begin(folder: RunFolder, members: list[_Member], version: int | None, quick: bool) -> int:
    """Note the run, or check that it is the one that was begun: one result must not mix two. Returns its version."""
    entrants = [(track, one) for member in members for track, one in member.items()]
    asked = {
        "format": _RUN_FORMAT,
        "tracks": list(members[0]),
        "agents": [one.source for _, one in entrants],
        "quick": quick,
        "models": {track: name_of(one.model) for track, one in entrants if one.model is not None},
    }
    if folder.resumed:
        saved: dict[str, Any] = {"benchmark_version": 1, "quick": False, "models": {}} | ConfigFile(
            folder.path / RUN
        ).values
        folder.check_same(saved, asked if version is None else asked | {"benchmark_version": version})
        version = whole_number(f"the version in {folder.path / RUN}", saved["benchmark_version"], 1, max(VERSIONS))
        for (track, one), was in zip(entrants, saved.get("policies", ()), strict=False):  # as a release noted them
            if was is not None and (
                one.obstacle or differ(was, fingerprint(cast(Agent, one.live), TRACKS[track].rules))
            ):
                raise ValueError(f"can't resume {folder.path}, whose agent for {track} had other probabilities")
    else:
        folder.write_json(RUN, {"version": 1, "benchmark_version": version or VERSION, **asked})
    identities = {}
    for number, member in enumerate(members):
        for track, one in member.items():
            role = f"agent for {track}" if len(members) == 1 else f"member {number + 1} for {track}"
            identities[role] = identity(one.live, TRACKS[track].rules)
            if one.model is not None:
                identities[f"model for {track}"] = identity(load(one.model, TRACKS[track].rules), TRACKS[track].rules)
    check_identities(folder, identities)
    return version or VERSION
