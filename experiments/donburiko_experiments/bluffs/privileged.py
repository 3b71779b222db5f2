"""The ground truth of recorded games, kept apart from the observations so that it can't reach a policy by mistake."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from donburiko_agents.arena.decisions import BLUFFS, DecisionLog
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.base.policy import policy_of
from donburiko_agents.entrants import AgentLike, load
from donburiko_agents.results.run_folder import RUN
from donburiko_agents.search import Search
from donburiko_env import GameRecord, Rules, action_masks, fields, read_records
from donburiko_env.core.observation import FULL_STATE_SIZE, OBSERVATION_SIZE
from donburiko_env.rules import MAX_PLAYERS
from donburiko_env.utils import PathLike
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
    lengths = [len(record.actions) for record in records]
    whole = np.concatenate([np.empty((0, FULL_STATE_SIZE), np.int8), *map(_states, records)])
    actions = np.array([action for record in records for action in record.actions], np.int64)
    games, drawn = np.arange(len(records)).repeat(lengths), np.concatenate([[], *map(_drawn, records)])
    bluffs, edges = np.zeros(len(actions), np.int8), np.zeros(len(actions))
    for name in set(agents or ()) - {name for record in records for name in record.agents or ()}:
        raise ValueError(f"agents names {name!r}, which played in none of these records")
    for rules in {record.rules for record in records if record.actions}:
        rows = np.flatnonzero(np.repeat([record.rules == rules for record in records], lengths))
        seen, log = whole[rows, :OBSERVATION_SIZE], DecisionLog(rules)
        log.add(seen, actions[rows], games[rows])
        labelled = log.finish(np.zeros((len(records), rules.players)))
        bluffs[rows], edges[rows] = labelled["bluff"], labelled["edge"]
        for name, agent in (agents or {}).items():
            seated = np.array([[name == one for one in _names(record)] for record in records])
            own = seated[games[rows], labelled["seat"]] & np.isnan(drawn[rows])
            if own.any():
                drawn[rows[own]] = _asked_again(name, agent, rules, seen[own], actions[rows[own]])
    return {
        "privileged_cards": fields(whole)["true_cards"].copy(),
        "privileged_hands": fields(whole)["hands"].copy(),
        "privileged_bluffs": np.array(BLUFFS)[bluffs],
        "privileged_edges": np.where(bluffs, edges, np.nan),
        "privileged_probabilities": drawn,
    }


def with_probabilities(records: list[GameRecord], folder: Path) -> list[GameRecord]:
    """The tournament's own records, if `folder` holds one that played these very games; or else these."""
    try:
        own = list(TournamentResult.load(folder).records()) if (folder / RUN).is_file() else []
    except ValueError:  # another kind of run, or one that is unfinished or kept no records
        return records
    is_same = [(one.rules, one.agents, one.decks, one.actions) for one in own] == [
        (one.rules, one.agents, one.decks, one.actions) for one in records
    ]
    return own if is_same else records


def _states(record: GameRecord) -> np.ndarray:
    states = [game.state(game.current_player) for _, game in zip(record.actions, record.positions(), strict=False)]
    return np.array(states, np.int8).reshape(-1, FULL_STATE_SIZE)


def _drawn(record: GameRecord) -> Any:
    fits = record.probabilities is not None and len(record.probabilities) == len(record.actions)
    return record.probabilities if fits else np.full(len(record.actions), np.nan)


def _names(record: GameRecord) -> tuple[str | None, ...]:
    return (*(record.agents or ()), *[None] * MAX_PLAYERS)[:MAX_PLAYERS]


def _asked_again(name: str, agent: AgentLike, rules: Rules, seen: np.ndarray, actions: np.ndarray) -> np.ndarray:
    live = load(agent, rules)
    if isinstance(unwrapped(live), Search):
        raise ValueError(f"the moves of {name!r} depended on the random keys of its search, which no record keeps")
    probs = policy_of(live, rules, name, "a move's probability")(seen, action_masks(rules, seen))
    drawn = probs[np.arange(len(actions)), actions]
    if not drawn.all():
        raise ValueError(
            f"the agent given for {name!r} would never make some of its moves, so it is not the one that played"
        )
    return drawn
