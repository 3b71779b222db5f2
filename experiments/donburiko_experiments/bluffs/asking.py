"""Victims that only name their moves: the record says what they did, and they are asked about the shown position."""

import copy
import functools
import itertools
from collections.abc import Sequence

import numpy as np

from donburiko_agents.arena.table import Memories, ask_move, tell_ending
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.language.agent import LanguageAgent
from donburiko_agents.language.turns import Turn, ask_together
from donburiko_env.actions import TAKE
from donburiko_env.agent import AnyAgent, remembers
from donburiko_env.core.random_keys import CHOICES, streams
from donburiko_env.game import Game
from donburiko_env.records import GameRecord
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup


def ask_again(
    table: np.ndarray, games: Games, records: Sequence[GameRecord], lineup: Lineup, match: int, seed: int
) -> None:
    """Fill in these victims' free choices. Each run of `match` records is a match, through which a memory lasts."""

    def follow_match(place: int, agent: AnyAgent, first: int) -> int:
        memories: Memories = {}
        seats = np.flatnonzero(games.seating[first] == place).tolist()
        for game in range(first, first + match):
            try:
                _follow_game(agent, seats, records[game], table, game, memories)
            except Exception as error:
                fault = f"agent {lineup.names[place]!r} failed when asked again in game {games.numbers[game]}"
                raise ValueError(f"{fault}: {type(error).__name__}: {error}") from error
        return first

    for place, agent in enumerate(lineup.agents):
        if agent is None or place in lineup.with_probabilities():
            continue
        firsts = [first for first in range(0, len(records), match) if place in games.seating[first]]
        keys = streams(seed, CHOICES, games.numbers[firsts]).tolist()
        turns = [Turn(key, first, place) for key, first in zip(keys, firsts, strict=True)]
        core = unwrapped(agent)
        concurrency = core.concurrency if isinstance(core, LanguageAgent) else 1
        ask_together(functools.partial(follow_match, place, agent), turns, concurrency)


def _follow_game(
    agent: AnyAgent, seats: list[int], record: GameRecord, table: np.ndarray, number: int, memories: Memories
) -> None:
    """A memory is built by asking the agent again at each of its turns, and the record's move is made regardless."""
    answered = table["step"] + 1 < len(record.actions)
    own = np.flatnonzero((table["game"] == number) & table["free_choice"] & np.isin(table["victim"], seats) & answered)
    cards = dict(zip(table["step"][own].tolist(), own.tolist(), strict=True))
    # A language model remembers only events, which it can be told all at once.
    builds_memory = remembers(agent) and not isinstance(unwrapped(agent), LanguageAgent)
    for step, (game, action) in enumerate(itertools.zip_longest(record.positions(), record.actions)):
        if action is None:
            continue
        if builds_memory and game.current_player in seats:
            _ask(agent, game, memories)
        if step in cards:
            card = table[cards[step]]
            shown = game.clone()
            shown.step(action - 1)
            seat = shown.current_player
            spare = {seat: copy.deepcopy(memories[seat])} if seat in memories else {}
            card["taken_if_shown"] = _ask(agent, shown, spare) == TAKE + card["row"]
            card["taken_if_hidden"] = record.actions[step + 1] == TAKE + card["row"]
    if remembers(agent) and game.is_over:
        for seat in seats:
            tell_ending(agent, seat, game.history(seat), memories)


def _ask(agent: AnyAgent, game: Game, memories: Memories) -> int:
    seat = game.current_player
    return ask_move(agent, game.observe(seat), seat, functools.partial(game.history, seat), memories)
