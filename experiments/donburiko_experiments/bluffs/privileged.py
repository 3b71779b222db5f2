"""The ground truth of recorded games, kept apart from the observations so that it can't reach a policy by mistake."""

import io
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BLUFFS, DECISION
from donburiko_agents.arena.positions import full_states_of
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import AgentLike
from donburiko_agents.search.ismcts import Search
from donburiko_env import GameRecord, fields, read_records, records_to_arrays
from donburiko_env.core.observation import FULL_STATE_SIZE
from donburiko_env.utils import PathLike, write_whole
from donburiko_experiments.bluffs.cards import labelled
from donburiko_experiments.bluffs.checks import asked_again
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.runs.recorded import Players, citations
from donburiko_experiments.tournaments.result import TournamentResult

VERSION = 1


def privileged_arrays(
    records: Iterable[GameRecord] | PathLike, agents: Mapping[str, AgentLike] | None = None
) -> dict[str, np.ndarray]:
    """What no player could see, for the same rows as `records_to_arrays`. Use it for labels, never as a policy's input.

    `privileged_cards` (n, 4, 6) is the observation's `cards` with none hidden, and `privileged_hands` (n, 4, 9) counts
    each kind in each hand, from the mover's on. Both are from before the move. `privileged_bluffs` and
    `privileged_edges` are the move's `bluff` and `edge` in `decisions.csv`, or else "" and NaN.
    `privileged_probabilities` has the probability with which the move was drawn, or NaN where that is not known.

    Args:
        records: some records, or a file of them. Probabilities are known for a tournament's `records()`, and for the
            `games.jsonl` in its folder.
        agents: for other records, their agents' names mapped to the agents that played, which are asked again.

    >>> record = GameRecord.from_dict({"rules": "micro", "decks": ["1 2 5 4 3 -2 L"], "actions": ["down 5 a", 72]})
    >>> privileged_arrays([record])["privileged_bluffs"].tolist()
    ['stash', '']
    """
    if isinstance(records, str | os.PathLike):
        records = with_probabilities(read_records(records), Path(records).expanduser().parent)
    records = list(records)
    players = {rules: Players(rules, agents) for rules in {record.rules for record in records}}
    for name in set(agents or ()) - {label for record in records for label in record.labels}:
        raise ValueError(f"agents names {name!r}, which played in none of these records")
    parts = [(np.empty((0, FULL_STATE_SIZE), np.int8), np.empty(0, DECISION), np.empty(0))]
    first = 0
    for rules, alike in itertools.groupby(records, attrgetter("rules")):
        some = list(alike)
        parts.append(_truth(some, first, players[rules]))
        first += len(some)
    whole, rows, drawn = map(np.concatenate, zip(*parts, strict=True))
    return {
        "privileged_cards": fields(whole)["true_cards"].copy(),
        "privileged_hands": fields(whole)["hands"].copy(),
        "privileged_bluffs": np.array(BLUFFS)[rows["bluff"]],
        "privileged_edges": np.where(rows["bluff"], rows["edge"], np.nan),
        "privileged_probabilities": drawn,
    }


def _truth(records: Sequence[GameRecord], first: int, players: Players) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each move: the whole state, its label, and its probability. Only the agents that were given are asked."""
    agents: dict[str, Any] = {}
    for label, cited in itertools.chain.from_iterable(map(citations, records)):
        entrant = players.entrant(label, cited) if label in players.given else None
        agents[label] = entrant and entrant.agent
    lineup = Lineup(players.rules, list(agents), list(agents.values()))
    games = Games.from_records(records, lineup.names, first)
    states = games.positions_before(games.made)
    drawn = games.drawn[games.made]
    unknown = games.seating[np.nonzero(games.made)[0], states["mover"]][np.isnan(drawn)]
    for place, (label, agent) in enumerate(agents.items()):
        if agent is None or place not in unknown:
            continue
        if isinstance(unwrapped(agent), Search):
            raise ValueError(f"the moves of {label!r} depended on the random keys of its search, which no record keeps")
        own, _, given = asked_again(games, states, lineup, place)
        drawn[own] = given
    whole = full_states_of(states, np.arange(len(states)), states["mover"])
    return whole, labelled(players.rules, states, games.actions[games.made]), drawn


def with_probabilities(records: list[GameRecord], folder: Path) -> list[GameRecord]:
    """The tournament's own records, if `folder` holds one that played these very games; or else these."""
    try:
        own = list(TournamentResult.load(folder).records())
    except ValueError:  # no run, another kind, or one that is unfinished or kept no records
        return records
    played = attrgetter("rules", "agents", "decks", "actions")
    return own if list(map(played, own)) == list(map(played, records)) else records


def save_arrays(folder: Path, records: Sequence[GameRecord], truth: Mapping[str, np.ndarray]) -> None:
    """What the players saw and what they did not go in separate files."""
    files: dict[str, Any] = {"arrays.npz": records_to_arrays(records), "privileged.npz": truth}
    for name, arrays in files.items():
        content = io.BytesIO()
        np.savez_compressed(content, version=VERSION, **arrays)
        write_whole(folder / name, content.getvalue())
