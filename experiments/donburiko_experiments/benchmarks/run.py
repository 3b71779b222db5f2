"""`benchmark`: each track is a tournament against its field, and then an exact best response or the responder."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any, cast

from donburiko_agents import exploitability
from donburiko_agents.pretrained.generations import keeps_champions
from donburiko_agents.registry import AgentLike, name_of
from donburiko_agents.results.run_folder import Progress, RunFolder, open_run, part_of, versions
from donburiko_env.agent import Agent
from donburiko_env.utils import ConfigFile, PathLike
from donburiko_experiments.benchmarks.entry import Entrant, command_for, enter_tracks
from donburiko_experiments.benchmarks.result import FORMAT, BenchmarkResult
from donburiko_experiments.benchmarks.scores import INTERVALS
from donburiko_experiments.benchmarks.suite import ROLLOUTS, SEED, TRACKS, VERSION
from donburiko_experiments.parallel.executors import open_executor
from donburiko_experiments.studies.search_exploiter import search_exploiter
from donburiko_experiments.tournaments.entrants import numbered
from donburiko_experiments.tournaments.fingerprints import differ, fingerprint
from donburiko_experiments.tournaments.folder import RUN
from donburiko_experiments.tournaments.run import tournament

_RUN_FORMAT = "benchmark_run"
_SCORES = "win_share", "interval", "margin", "margin_interval"

_Report = Callable[[int, int], None]


@keeps_champions
def benchmark(
    agent: AgentLike | Mapping[str, AgentLike],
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
) -> BenchmarkResult:
    """Score an agent on fixed rules, deals and opponents, and against a response of fixed effort.

    Args:
        agent: anything that `load` takes, or tracks mapped to such agents.
        tracks: some of `micro`, `mini`, `duel`, `standard-2`, `standard-3` and `standard-4`. By default, all that the
            agent can play.
        name: what reports and leaderboards call the entry.
        cost: what its training cost, in words, such as `3 hours on one GPU`.
        out: a new folder for finished games, and at the end the result as JSON, HTML and LaTeX.
        resume: go on with the same run in `out`.
        workers: play on this many processes. `ray` and `executor` are as for `tournament`, too.
        progress: called with the work done, the work in all, and a note.

    >>> round(benchmark("random", "micro").to_dict()["tracks"]["micro"]["nash_conv"], 2)
    6.3
    """
    for key, words in (("name", name), ("cost", cost)):
        if words is not None and not (isinstance(words, str) and words.strip()):
            raise ValueError(f"{key} must be some text, not {words!r}")
    entrants, skipped = enter_tracks(agent, tracks)
    figures: dict[str, Any] = {}

    def report(start: int, stop: int, note: str, done: int, total: int) -> None:
        """A part takes its track from `start` to `stop` per cent."""
        if progress is not None:
            progress(100 * len(figures) + start + (stop - start) * done // total, 100 * len(entrants), note)

    with open_executor(workers, ray, executor) as pool, open_run(out, resume, "run", RUN) as folder:
        if folder is not None:
            _begin(folder, entrants)
        for track, entrant in entrants.items():
            playing = functools.partial(report, 0, 10, f"{track}, the field")
            responding = functools.partial(report, 10, 100, f"{track}, the response")
            scores = _against_field(track, entrant, folder, pool, playing)
            if entrant.obstacle:
                missing = [score for score in TRACKS[track].scores if score != "win_share"]
                scores |= {key: None for score in missing for key in (score, INTERVALS[score]) if key}
                scores["missing"] = dict.fromkeys(missing, entrant.obstacle)
            elif TRACKS[track].first_rounds:
                scores |= _against_responder(track, entrant, folder, pool, responding)
            else:
                scores["nash_conv"] = _nash_conv(track, entrant, folder, workers, responding)
            responding(1, 1)
            figures[track] = scores
        name = name or ", ".join(dict.fromkeys(scores["source"] for scores in figures.values()))
        about: dict[str, Any] = {"name": name, "command": command_for(entrants, skipped), "cost": cost}
        about |= {"seed": SEED, "versions": versions()}
        result = BenchmarkResult({"format": FORMAT, "version": VERSION, **about, "tracks": figures, "skipped": skipped})
        if folder is not None:
            result.write_into(folder.path)
    return result


def _begin(folder: RunFolder, entrants: dict[str, Entrant]) -> None:
    """Note the agents, or check that they are those that began the run: one result must not mix two."""
    asked = {"format": _RUN_FORMAT, "tracks": list(entrants), "agents": [one.source for one in entrants.values()]}
    policies = [
        None if one.obstacle else fingerprint(cast(Agent, one.live), TRACKS[track].rules)
        for track, one in entrants.items()
    ]
    if not folder.resumed:
        folder.write_json(RUN, {"version": VERSION, **asked, "policies": policies})
        return
    saved = ConfigFile(folder.path / RUN).values
    folder.check_same(saved, asked)
    for track, was, now in zip(entrants, saved.get("policies", ()), policies, strict=False):
        if differ(was, now):
            raise ValueError(f"can't resume {folder.path}, whose agent for {track} had other probabilities")


def _against_field(
    track: str, entrant: Entrant, folder: RunFolder | None, pool: Executor | None, progress: _Report
) -> dict[str, Any]:
    rules, field, games = TRACKS[track].rules, TRACKS[track].field, TRACKS[track].games
    name = numbered([*field, name_of(entrant.agent)])[-1]
    agents, where = {name: entrant.agent} | {one: one for one in field}, part_of(folder, f"{track}/field", RUN)
    played = tournament(
        agents, rules, games, SEED, versus=True, shared_noise=True, executor=pool, progress=progress, **where
    ).to_dict()
    own, cells = played["agents"][name], played["head_to_head"][name]
    return {
        **entrant.source,
        "generation": own.get("generation"),
        "training_steps": entrant.training_steps,
        **{key: played[key] for key in ("rules", "games", "fair_share")},
        **{key: own[key] for key in (*_SCORES, "fallbacks")},
        "field": {
            one: {"sha256": played["agents"][one]["sha256"]} | {key: cells[one][key] for key in _SCORES}
            for one in field
        },
        "bluffing": played["bluffing"]["agents"][name],
        "changes": played["changes"],
        "missing": {},
    }


def _against_responder(
    track: str, entrant: Entrant, folder: RunFolder | None, pool: Executor | None, progress: _Report
) -> dict[str, Any]:
    rules, games = TRACKS[track].rules, TRACKS[track].responder_games
    sizes: dict[str, Any] = {"games": games or 1, "first_rounds": TRACKS[track].first_rounds, "positions": 0}
    where = part_of(folder, f"{track}/responder", RUN)
    found = search_exploiter(
        entrant.agent, rules, "win", ROLLOUTS, SEED, executor=pool, progress=progress, **sizes, **where
    ).to_dict()
    scores = {key: found[key] for key in ("rollouts", "first_rounds", "first_round_gain", "first_round_gain_interval")}
    return scores | {f"responder_{key}": found[key] for key in ("games", "win_share", "interval") if games}


def _nash_conv(track: str, entrant: Entrant, folder: RunFolder | None, threads: int | None, progress: _Report) -> float:
    saved = f"{track}/exact.json"
    if folder is not None:
        with contextlib.suppress(ValueError, KeyError, TypeError):  # a missing or damaged one is computed again
            return float(ConfigFile(folder.path / saved).values["nash_conv"])
    found = exploitability(
        entrant.agent, TRACKS[track].rules, "margin", seed=SEED, mistakes=0, threads=threads or 1, progress=progress
    )
    if folder is not None:
        folder.write_json(saved, found.to_dict())
    return found.nash_conv
