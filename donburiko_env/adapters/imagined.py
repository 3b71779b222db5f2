"""A whole game that fits one seat's history, as `Game.sample` finds one round that fits an observation."""

import random
from collections import Counter
from collections.abc import Sequence

from donburiko_env.actions import FIVES, action_number
from donburiko_env.history import Deal, Event, Play, Showdown, Take
from donburiko_env.rules import Rules


def imagine(rules: Rules, events: Sequence[Event], seat: int, draw: random.Random) -> tuple[list[list[str]], list[int]]:
    """Decks and actions that give `seat` these events, with the cards that it never saw placed uniformly at random."""
    starts = [index for index, event in enumerate(events) if isinstance(event, Deal)]
    decks, actions = [], []
    for start, stop in zip(starts, [*starts[1:], len(events)], strict=False):
        deck, made = _round(rules, events[start:stop], seat, draw)
        decks.append(deck)
        actions += made
    return decks, actions


def _round(rules: Rules, events: Sequence[Event], seat: int, draw: random.Random) -> tuple[list[str], list[int]]:
    deal = events[0]
    assert isinstance(deal, Deal)
    shown = {event.row: iter(event.cards[1:]) for event in events if isinstance(event, Take)}
    plays = [event for event in events if isinstance(event, Play)]
    known = [next(shown[play.row]) if play.row in shown else play.card for play in plays]
    others = [card for play, card in zip(plays, known, strict=True) if card and play.player != seat]
    unseen = list((Counter(rules.deck) - Counter([*deal.rows, *deal.hand, *others])).elements())
    draw.shuffle(unseen)
    cards, actions = iter(known), []
    hands: list[list[str]] = [[] for _ in range(rules.players)]
    for event in events:
        if isinstance(event, Play):
            hands[event.player].append(next(cards) or unseen.pop())
            actions.append(
                action_number(f"{'down' if event.face_down else 'up'} {hands[event.player][-1]} {event.row}")
            )
        elif isinstance(event, Take):
            actions.append(action_number(f"take {event.row}"))
        elif isinstance(event, Showdown) and event.fives is not None:
            actions.append(FIVES + event.fives)
    hands[seat] = list(deal.hand)
    for hand in hands:
        hand += [unseen.pop() for _ in range(rules.hand_size - len(hand))]
        draw.shuffle(hand)
    return [*deal.rows, *(card for hand in hands for card in hand), *unseen], actions
