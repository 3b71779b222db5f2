"""Victims that only name their moves: the record says what they did, and they are asked about the shown position."""

import copy
import functools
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
from donburiko_env.records import GameRecord, Match
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup


def ask_again(table: np.ndarray, games: Games, records: Sequence[GameRecord], lineup: Lineup, seed: int) -> None:
    """Fill in these victims' free choices. A memory lasts through a match."""
    matches = _matches(records)

    def follow_match(place: int, agent: AnyAgent, first: int) -> int:
        memories: Memories = {}
        seats = np.flatnonzero(games.seating[first] == place).tolist()
        if remembers(agent) and (match := records[first].match) and match.game:
            raise ValueError(
                f"{lineup.names[place]!r} has a memory, so game {games.numbers[first]} must follow "
                "the earlier games of its match"
            )
        for game in matches[first]:
            try:
                _follow_game(agent, seats, records[game], table, game, memories)
            except Exception as error:
                fault = f"agent {lineup.names[place]!r} failed when asked again in game {games.numbers[game]}"
                raise ValueError(f"{fault}: {type(error).__name__}: {error}") from error
        return first

    for place, agent in enumerate(lineup.agents):
        if agent is None or place in lineup.with_probabilities():
            continue
        firsts = [first for first in matches if place in games.seating[first]]
        keys = streams(seed, CHOICES, games.numbers[firsts]).tolist()
        turns = [Turn(key, first, place) for key, first in zip(keys, firsts, strict=True)]
        core = unwrapped(agent)
        concurrency = core.concurrency if isinstance(core, LanguageAgent) else 1
        ask_together(functools.partial(follow_match, place, agent), turns, concurrency)


def _matches(records: Sequence[GameRecord]) -> dict[int, list[int]]:
    """The places of each match's games, by that of its first."""
    matches: dict[int, list[int]] = {}
    firsts: dict[tuple[Match, tuple[str, ...]], int] = {}  # by the game that would come next
    for place, record in enumerate(records):
        match = record.match or Match(0)
        first = firsts.pop((match, record.labels), place)
        firsts[match._replace(game=match.game + 1), record.labels] = first
        matches.setdefault(first, []).append(place)
    return matches


def _follow_game(
    agent: AnyAgent, seats: list[int], record: GameRecord, table: np.ndarray, number: int, memories: Memories
) -> None:
    """A memory is built by asking the agent again at each of its turns, and the record's move is made regardless."""
    answered = table["step"] + 1 < len(record.actions)
    own = np.flatnonzero((table["game"] == number) & table["free_choice"] & np.isin(table["victim"], seats) & answered)
    # A language model remembers only events, which it can be told all at once.
    builds_memory = remembers(agent) and not isinstance(unwrapped(agent), LanguageAgent)
    for step, game in enumerate(record.positions()):
        if step >= len(record.actions):
            continue
        if builds_memory and game.current_player in seats:
            _ask(agent, game, memories)
        answers = {}  # the blind hider often chooses the card that was played
        for place in own[table["step"][own] == step]:
            card = table[place]
            if card["action"] not in answers:
                shown = game.clone()
                shown.step(int(card["action"]) - 1)
                seat = shown.current_player
                spare = {seat: copy.deepcopy(memories[seat])} if seat in memories else {}
                answers[card["action"]] = _ask(agent, shown, spare)
            card["taken_if_shown"] = answers[card["action"]] == TAKE + card["row"]
            card["taken_if_hidden"] = record.actions[step + 1] == TAKE + card["row"]
    if remembers(agent) and game.is_over:
        for seat in seats:
            tell_ending(agent, seat, game.history(seat), memories)


def _ask(agent: AnyAgent, game: Game, memories: Memories) -> int:
    seat = game.current_player
    return ask_move(agent, game.observe(seat), seat, functools.partial(game.history, seat), memories)
