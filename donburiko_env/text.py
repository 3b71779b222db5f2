"""The game as text: what a language model is told before each of its moves."""

from collections.abc import Sequence

import numpy as np

from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.agent import Observation
from donburiko_env.history import End, Event
from donburiko_env.render.words import history_in_words, observation_in_words, rules_in_words, who
from donburiko_env.rules import Rules, RulesLike, as_rules
from donburiko_env.utils import one_of, whole_number
from donburiko_env.view import Row, decode

STYLES = "full", "short"
Message = dict[str, str]  # a chat's "role" and "content"


def prompt(
    rules: RulesLike,
    observation: Observation,
    events: Sequence[Event] = (),
    seat: int | None = None,
    style: str = "full",
    history: int | None = None,
) -> str:
    """All that a seat needs for a move, with the rules first.

    Args:
        events: what the seat has seen.
        style: `full`, or `short` for small models and small budgets, which tells no events of earlier rounds.
        history: how many of the latest events a full prompt tells; None for all.

    >>> from donburiko_env import Game
    >>> game = Game("micro", decks=["1 2 3 4 5 -2 L"])
    >>> game.step("down 3 b")
    >>> print(prompt("micro", game.observe(1), style="short").partition("\\n")[2])
    Points: player 0 3, you 4
    Turns: player 0 down ? b
    a: 1
    b: 2 ?, stake 1
    Hand: 4
    Legal moves: up 4 a, down 4 a, up 4 b, down 4 b, take b.
    Reply 'Move:' and one.
    """
    rules = as_rules(rules)
    style, history = checked_style(style, history)
    if style == "short":
        return f"{_rules_in_short(rules)}\n{next_prompt(rules, observation, style=style)}"
    told = events if history is None else events[max(0, len(events) - history) :]
    start = start_of_game(told)
    parts = (
        rules_in_words(rules),
        f"Your earlier games against the same players:\n{history_in_words(told[:start], seat)}" if start else "",
        f"The game so far:\n{history_in_words(told[start:], seat)}" if told[start:] else "",
        next_prompt(rules, observation),
    )
    return "\n\n".join(filter(None, parts))


def next_prompt(
    rules: Rules, observation: Observation, events: Sequence[Event] = (), seat: int | None = None, style: str = "full"
) -> str:
    """What follows a seat's last reply in a chat. `events` are those since it was asked."""
    if style == "short":
        return f"{_table_in_short(rules, observation)}\nReply 'Move:' and one."
    parts = (
        history_in_words(events, seat),
        observation_in_words(dict(observation)),
        "Choose one of the legal moves. End your reply with 'Move:' and that move.",
    )
    return "\n\n".join(filter(None, parts))


def checked_style(style: str, history: int | None) -> tuple[str, int | None]:
    style = one_of("style", style, STYLES)
    history = None if history is None else whole_number("history", history, 0)
    if style == "short" and history:
        raise ValueError(f"the short style tells only this round, so it can't have history={history}")
    return style, history


def start_of_game(events: Sequence[Event]) -> int:
    """In a match, the events of earlier games come first."""
    return max((index for index, event in enumerate(events, 1) if isinstance(event, End)), default=0)


def _rules_in_short(rules: Rules) -> str:
    costs = "/".join(map(str, np.atleast_1d(rules.hide_cost)))
    has_ponds = "-1" in rules.deck or "-2" in rules.deck
    sentences = (
        f"Most points wins. Deck: {' '.join(rules.deck)}.",
        f"Play up to gain {rules.show_reward}, or down to hide and stake {costs}.",
        f"Take a row to go out with its stakes and total: {rules.target} ends the round, more costs the excess.",
        f"L is 0{', and makes negatives positive' * has_ponds}." * ("L" in rules.deck),
        "1/5 is 1 or 5: fives N counts N as 5." * ("1/5" in rules.deck),
        f"The game ends at {rules.goal} points, an empty bank or round {rules.rounds}." * (rules.rounds > 1),
    )
    return " ".join(filter(None, sentences))


def _table_in_short(rules: Rules, observation: Observation) -> str:
    view = decode(dict(observation))
    points = ", ".join(f"{who(player, view.seat)} {count}" for player, count in enumerate(view.points))
    turns = [
        f"{who(turn.player, view.seat)} {turn.move}{'' if turn.move == 'take' else ' ' + (turn.card or '?')} {turn.row}"
        for turn in view.turns
    ]
    lines = (
        f"Round {view.round}{', the last' * view.last_round}. Bank: {view.bank}" * (rules.rounds > 1),
        f"Points: {points}",
        f"Turns: {', '.join(turns)}" * bool(turns),
        *map(_row_in_short, view.rows),
        f"Hand: {' '.join(view.hand) or 'empty'}",
        f"Legal moves: {', '.join(ACTION_TEXTS[action] for action in np.flatnonzero(observation['action_mask']))}.",
    )
    return "\n".join(filter(None, lines))


def _row_in_short(row: Row) -> str:
    cards = " ".join(card.label or "?" for card in row.cards)
    note = ", taken" if row.taker is not None else f", stake {row.stakes}" * (row.stakes > 0)
    return f"{row.name}: {cards}{note}"
