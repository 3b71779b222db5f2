"""The rules, an observation and a history in sentences, for people and language models."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from donburiko_env.actions import ACTION_TEXTS, ROW_NAMES
from donburiko_env.history import Deal, End, Event, Forfeit, Play, Showdown, Take
from donburiko_env.rules import PRESETS, RESEARCH_FIELDS, Rules, RulesLike, as_rules
from donburiko_env.view import Card, Row, Turn, decode


def rules_name(given: RulesLike) -> str:
    """The preset that these rules are, but for any research fields; or else how they differ from `standard`.

    >>> rules_name(Rules.preset("mini", hide_cost=0))
    'mini with hide_cost 0, 2 players'
    """
    rules = as_rules(given)
    usual = dataclasses.replace(rules, **RESEARCH_FIELDS)  # type: ignore[arg-type]
    name = next((name for name in PRESETS if usual == Rules.preset(name)), "standard")
    preset = Rules.preset(name, players=rules.players)
    fields = dataclasses.asdict(rules) | rules.to_dict()
    changed = {field: value for field, value in fields.items() if getattr(rules, field) != getattr(preset, field)}
    words = (f"{field} {' '.join(value) if field == 'deck' else value}" for field, value in changed.items())
    return name + f" with {', '.join(words)}" * bool(changed) + f", {rules.players} players"


def rules_in_words(rules: RulesLike) -> str:
    """All that a player needs to know of these rules, and nothing about cards that they leave out."""
    rules = as_rules(rules)
    copies = Counter(rules.deck)
    wild, ponds = "1/5" in copies, "-1" in copies or "-2" in copies
    target = rules.target
    reward = rules.show_reward
    aside = len(rules.deck) - rules.rows - rules.players * rules.hand_size
    lines = [
        f"Donburiko is a card game for {rules.players} players, numbered from 0. The most points wins; ties share it.",
        f"The deck has {len(rules.deck)} cards: {', '.join(rules.deck)}. A card with a number is worth that number.",
        "1/5 is a wild acorn, worth 1 or 5 as the player who takes it chooses." * wild,
        "L is a loach, worth 0." * ("L" in copies)
        + " A loach makes every negative card in its row positive." * ("L" in copies and ponds),
        f"Each player starts with {counted(rules.start_points, 'point')}. There are {rules.total_points} points in "
        "all; those that no player holds and no card carries are the bank.",
        f"Each round the deck is shuffled, one face-up card starts each row ({', '.join(ROW_NAMES[: rules.rows])}), "
        f"and each player gets {counted(rules.hand_size, 'card')} that only they see."
        + f" That leaves {counted(aside, 'card')} aside, unseen."
        * (aside > 0),
        "Player 0 starts round 1, player 1 round 2, and so on. Turns go in rising order, and skip players who have "
        "taken a row. On your turn you must do one of these:",
        f"- 'up CARD ROW': play a card face up on a row with fewer than {rules.row_limit} cards"
        + (f", and gain {counted(reward, 'point')} from the bank." if reward else ". It gains you nothing."),
        f"- 'down CARD ROW': play a card face down on such a row{_hide_cost_words(rules)}",
        "- 'take ROW': take a row of 2 cards or more. You gain the points lying on it, its cards are shown and "
        "totalled, and you are out for the rest of the round."
        + " If it has wild acorns, you then say 'fives N': how many of them count as 5."
        * wild,
        f"A total from 1 to {target} gains you that many points, and exactly {target} is a Donburiko, which ends "
        f"the round at once. A total above {target} costs you the excess."
        + " A total below 0 costs you that much." * ponds
        + " Players and the bank pay only what they have.",
        "A round also ends when every player has taken a row, or the player to move has no move. The last player left "
        "plays on alone. Points on rows not taken then go to the bank.",
        f"If after a turn a player has {rules.goal} points or more, or the bank is empty, "
        + ("the round is played out and the game ends." if rules.finish_round else "the game ends.")
        + f" It ends in any case after {counted(rules.rounds, 'round')}.",
    ]
    return "\n".join(filter(None, lines))


def _hide_cost_words(rules: Rules) -> str:
    if isinstance(rules.hide_cost, tuple):
        costs = ", ".join(f"{cost} for player {seat}" for seat, cost in enumerate(rules.hide_cost))
        return f", and put some of your points on it: {costs}."
    return f", and put {rules.hide_cost} of your points on it." if rules.hide_cost else ". It costs you nothing."


def observation_in_words(observation: Any) -> str:
    """What a seat knows of the round. Given the dict with a mask, it lists the legal moves too."""
    view = decode(observation)
    lines = [
        f"You are player {view.seat}. It is round {view.round}{', the last' * view.last_round}.",
        f"Points: {_scores(view.points, view.seat)}. The bank has {view.bank}.",
        f"Your hand: {', '.join(view.hand) or 'empty'}.",
        *(_row_words(row, view.seat) for row in view.rows),
    ]
    if view.turns:
        turns = (_turn_words(turn, view.seat) for turn in view.turns)
        lines.append(f"Turns this round: {'; '.join(turns)}.")
    mover = who(view.mover, view.seat)
    lines.append(
        {
            "turn": f"To move: {mover}.",
            "fives": f"To choose how many wild acorns count as 5: {mover}.",
            "over": "The game is over.",
            "forfeited": f"The game is over: {mover} forfeited it.",
        }[view.phase]
    )
    if isinstance(observation, dict) and np.any(observation.get("action_mask")):
        lines.append(f"Legal moves: {', '.join(ACTION_TEXTS[n] for n in np.flatnonzero(observation['action_mask']))}.")
    return "\n".join(lines)


def history_in_words(events: Iterable[Event], seat: int | None = None) -> str:
    """A line for each event. With a `seat`, that player is called "you"."""
    return "\n".join(event_in_words(event, seat) for event in events)


@functools.lru_cache(1 << 14, typed=True)  # each prompt tells the whole game again
def event_in_words(event: Event, seat: int | None = None) -> str:
    match event:
        case Deal():
            rows = ", ".join(f"{name} with {card}" for name, card in zip(ROW_NAMES, event.rows, strict=False))
            hand = "" if seat is None else f" You are dealt {', '.join(event.hand)}."
            return f"Round {event.round}. Points: {_scores(event.points, seat)}. Rows start: {rows}.{hand}"
        case End():
            winners = " and ".join(who(player, seat) for player in event.winners)
            return f"The game is over. Points: {_scores(event.points, seat)}. Won by {winners}."
        case Play(face_down=True):
            deed = f"played {event.card or 'a card'} face down on row {event.row}"
            deed += f", with {points_in_words(-event.change)} on it." if event.change else "."
        case Play():
            deed = f"played {event.card} face up on row {event.row}, and {_change(event.change)}."
        case Take():
            stakes = f", with {counted(event.stakes, 'point')} on it" * (event.stakes > 0)
            deed = f"took row {event.row}{stakes}: {', '.join(event.cards)}."
        case Showdown():
            fives = "" if event.fives is None else f"counted {counted(event.fives, 'wild acorn')} as 5, "
            cheer = " Donburiko!" * (event.total == event.target)
            deed = f"{fives}totalled {event.total} and {_change(event.change)}.{cheer}"
        case Forfeit():
            deed = "forfeited the game."
    return f"{who(event.player, seat).capitalize()} {deed}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def points_in_words(count: int) -> str:
    return {0: "nothing", 1: "a point"}.get(count, f"{count} points")


def who(player: int | None, seat: int | None) -> str:
    return "you" if player == seat else f"player {player}"


def _scores(points: Iterable[int], seat: int | None) -> str:
    return ", ".join(
        f"{who(player, seat)} {'have' if player == seat else 'has'} {n}" for player, n in enumerate(points)
    )


def _change(points: int) -> str:
    return "gained nothing" if points == 0 else f"{'gained' if points > 0 else 'paid'} {counted(abs(points), 'point')}"


def _turn_words(turn: Turn, seat: int) -> str:
    card = "" if turn.move == "take" else f" {turn.card or '?'}"
    return f"{who(turn.player, seat)}: {turn.move}{card} {turn.row}"


def _row_words(row: Row, seat: int) -> str:
    text = f"Row {row.name}: {', '.join(_card_words(card, seat) for card in row.cards)}."
    if row.taker is not None:
        fives = "" if row.fives is None else f", with {counted(row.fives, 'wild acorn')} as 5"
        return f"{text} Taken by {who(row.taker, seat)}{fives}."
    return text + f" It carries {counted(row.stakes, 'point')}." * (row.stakes > 0)


def _card_words(card: Card, seat: int) -> str:
    return f"{card.label or 'unknown'}{f' (hidden by {who(card.player, seat)})' * card.face_down}"
