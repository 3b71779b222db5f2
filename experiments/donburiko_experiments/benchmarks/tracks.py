"""One agent on one track: a tournament against the field, and then an exact best response or the responder."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from donburiko_agents import exploitability
from donburiko_env.utils import read_json
from donburiko_experiments.benchmarks import suite
from donburiko_experiments.benchmarks.entry import TrackEntry
from donburiko_experiments.benchmarks.scores import SCORES
from donburiko_experiments.benchmarks.suite import SEED, TRACKS
from donburiko_experiments.exploits.run import round_exploitability
from donburiko_experiments.exploits.search_exploiter import search_exploiter
from donburiko_experiments.runs.runner import Runner
from donburiko_experiments.tournaments.entrants import numbered
from donburiko_experiments.tournaments.folder import TOURNAMENT
from donburiko_experiments.tournaments.run import tournament

_SCORES = "win_share", "interval", "margin", "margin_interval"
_LEFT_OUT = "the quick size leaves out version 1's responder"


@dataclass(frozen=True)
class Scoring:
    track: str
    entry: TrackEntry
    version: int
    quick: bool
    rollouts: int  # of version 1's responder
    runner: Runner
    inside: str  # where in the folder its files go
    progress: Callable[[str, int], None]  # told a note, and the per cent that is done

    def scores(self, threads: int | None) -> dict[str, Any]:
        track = TRACKS[self.track]
        scores = self._against_field()
        cause = self.entry.obstacle or (_LEFT_OUT if self.quick and track.first_rounds else None)
        if cause:
            missing = [score for score in track.scores if score != "win_share"]
            scores |= dict.fromkeys(missing)
            scores |= dict.fromkeys(SCORES[score].interval for score in missing if score != "nash_conv")
            scores["missing"] = dict.fromkeys(missing, cause)
        elif track.first_rounds:
            scores |= self._against_responder()
        else:
            scores["nash_conv"] = self._nash_conv(threads)
        if self.version > 1 and track.first_rounds:
            scores |= self._per_round()
        self.progress(self.track, 100)
        return scores

    def _part(self, name: str) -> dict[str, Any]:
        return self.runner.inside(f"{self.inside}/{name}")

    def _report(self, note: str, start: int, stop: int) -> Callable[[int, int], None]:
        """For a part that takes the track from `start` to `stop` per cent."""
        return lambda done, total: self.progress(f"{self.track}, {note}", start + (stop - start) * done // total)

    def _against_field(self) -> dict[str, Any]:
        track = TRACKS[self.track]
        entry = self.entry
        games = track.games
        if self.quick:
            games = suite.QUICK_GAMES_IF_SLOW if entry.obstacle else suite.QUICK_GAMES
        how = self._part("field")
        name = numbered([*track.field, entry.entrant.name])[-1]
        if how.get("resume"):  # a release labelled it otherwise
            name = TOURNAMENT.read(how["out"])["settings"]["entrants"][0]
        agents = {name: entry.entrant} | {one: one for one in track.field}
        how["progress"] = self._report("the field", 0, 10)
        played = tournament(agents, track.rules, games, SEED, versus=True, shared_noise=True, **how).to_dict()
        own = played["agents"][name]
        cells = played["head_to_head"][name]
        scores = {
            **entry.entrant.cited(),
            "generation": own.get("generation"),
            "training_steps": entry.training_steps,
            **{key: played[key] for key in ("rules", "games", "fair_share")},
            **{key: own[key] for key in (*_SCORES, "fallbacks")},
            "field": {
                one: {"sha256": played["agents"][one]["sha256"]} | {key: cells[one][key] for key in _SCORES}
                for one in track.field
            },
            "bluffing": played["bluffing"]["agents"][name],
            "changes": played["changes"],
            "missing": {},
        }
        if self.version > 1:
            scores["deception"] = played["deception"]["agents"][name]
            scores["cut_off"] = own.get("cut_off", 0)
            scores["trained_against"] = entry.trained_against(track.field)
        return scores

    def _against_responder(self) -> dict[str, Any]:
        track = TRACKS[self.track]
        how: dict[str, Any] = {"games": track.responder_games or 1, "first_rounds": track.first_rounds, "positions": 0}
        how |= {
            "progress": self._report("the response", 10, 100 if self.version == 1 else 50),
            **self._part("responder"),
        }
        found = search_exploiter(self.entry.entrant, track.rules, "win", self.rollouts, SEED, **how).to_dict()
        keys = "rollouts", "first_rounds", "first_round_gain", "first_round_gain_interval"
        scores = {key: found[key] for key in keys}
        if track.responder_games:
            scores |= {f"responder_{key}": found[key] for key in ("games", "win_share", "interval")}
        return scores

    def _per_round(self) -> dict[str, Any]:
        entry = self.entry
        size = suite.QUICK_ATTACK if self.quick else suite.ATTACKS[self.track]
        how: dict[str, Any] = {
            "rollouts": size.rollouts,
            "model_rounds": size.model_rounds if entry.model is None else None,
        }
        how |= {"progress": self._report("exploitability per round", 50, 100), **self._part("rounds")}
        rules = TRACKS[self.track].rules
        found = round_exploitability(entry.entrant, rules, size.rounds, SEED, entry.model, **how).to_dict()
        scores = {
            "round_exploitability": found["exploitability"],
            "round_exploitability_interval": found["interval"],
            "round_rollouts": found["rollouts"],
            **{key: found[key] for key in ("attack", "rounds", "model", "model_rounds", "values_sha256")},
        }
        if base := found.get("base"):
            scores |= {"base_exploitability": base["exploitability"], "base_exploitability_interval": base["interval"]}
        return scores

    def _nash_conv(self, threads: int | None) -> float:
        saved = f"{self.inside}/exact.json"
        if self.runner.path is not None:
            with contextlib.suppress(ValueError, KeyError, TypeError):  # a missing or damaged one is computed again
                return float(read_json(self.runner.path / saved)["nash_conv"])
        how: dict[str, Any] = {
            "mistakes": 0,
            "threads": threads or 1,
            "progress": self._report("the response", 10, 100),
        }
        found = exploitability(self.entry.entrant, TRACKS[self.track].rules, "margin", seed=SEED, **how)
        self.runner.write_json(saved, found.to_dict())
        return found.nash_conv
