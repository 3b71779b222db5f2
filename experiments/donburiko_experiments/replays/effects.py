"""What each hidden card of a recorded game did to the chance that its row was taken, in words."""

from collections.abc import Mapping

from donburiko_agents import load
from donburiko_agents.pretrained.champions import has_champion
from donburiko_env import GameRecord
from donburiko_env.actions import ROW_NAMES
from donburiko_env.agent import AnyAgent
from donburiko_env.cards import NONE
from donburiko_env.render.words import who
from donburiko_experiments.bluffs.cards import hidden_cards
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup


def effects_in_words(record: GameRecord, agents: Mapping[str, AnyAgent], you: int | None = None) -> dict[int, str]:
    """By move. The words rest on the card and on the victim's hand, so they are only for a view of all cards.

    A built-in agent stands in for a victim whose policy is not among `agents`, such as a person.
    """
    rules = record.rules
    names = record.labels
    given = Lineup(rules, names, [None if seat == you else agents.get(name) for seat, name in enumerate(names)])
    known = given.quick()
    stand_in = "champion" if has_champion(rules) else "honest"
    lineup = Lineup(
        rules, names, [agent if seat in known else load(stand_in, rules) for seat, agent in enumerate(given.agents)]
    )
    cards = hidden_cards(Games.from_records([record]))
    for seat in range(rules.players):
        lineup.measure_action(cards, seat)
    words = {}
    for card, shown in zip(cards.table, cards.shown, strict=True):
        victim = who(int(card["victim"]), you)
        row = ROW_NAMES[card["row"]]
        if card["victim"] == NONE:
            said = "No opponent was left in the round to take this row."
        elif not shown["legal"]:
            said = "Played face up, this card would have ended the game."
        elif not card["free_choice"]:
            said = f"Hidden or shown, this card left {victim} no move but to take row {row}."
        else:
            place = "your seat" if card["victim"] == you else f"the seat of {victim}"
            subject = victim.capitalize() if card["victim"] in known else f"In {place}, the agent {stand_in}"
            said = (
                f"{subject} would take row {row} next with a chance of {card['taken_if_hidden']:.0%}. "
                f"Face up, the chance would be {card['taken_if_shown']:.0%}."
            )
        words[int(card["step"])] = said
    return words
