"""The action figures that every tournament reports, measured once a chunk's games are over."""

import contextlib
import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from donburiko_agents.base.fingerprints import is_ours
from donburiko_agents.base.no_hiding import unwrapped
from donburiko_env.agent import AnyAgent
from donburiko_experiments.bluffs.cards import hidden_cards
from donburiko_experiments.bluffs.figures import ACTION
from donburiko_experiments.bluffs.games import Games
from donburiko_experiments.bluffs.lineup import Lineup
from donburiko_experiments.bluffs.tables import also_differs
from donburiko_experiments.bluffs.totals import add_cards, by_group, summarise
from donburiko_experiments.tournaments.plan import Plan

_MOST_GAMES = 10_000  # so that a long tournament is no slower for it
_FEWEST_DEALS = 200  # or matches


def games_to_measure(plan: Plan) -> int:
    """The games with numbers below this are measured. They are whole deals, or whole matches."""
    per_unit = len(plan.seatings) * plan.match
    units = max(-(-_MOST_GAMES // per_unit), _FEWEST_DEALS)
    return 0 if plan.pilot else min(units * per_unit, plan.games)


def add_action(
    totals: np.ndarray,
    plan: Plan,
    agents: Sequence[AnyAgent],
    numbers: np.ndarray,
    actions: np.ndarray,
    buckets: np.ndarray,
) -> None:
    """Measure the games with these `numbers`, each of which has a row of `actions` and a bucket of `totals`."""
    deals, places = np.divmod(numbers, len(plan.seatings))
    games = Games.from_seeds(plan.rules, numbers, plan.seatings[places], plan.deal_seeds(deals), actions)
    cards = hidden_cards(games, control=True)
    lineup = _spare_lineup(plan, agents)
    for victim in lineup.quick():
        # A position that never arose must not end a tournament. These choices are then reported as unasked.
        with contextlib.suppress(ValueError):
            lineup.measure_action(cards, victim)
    add_cards(totals, cards.table, games.seating, buckets, ACTION)


def action_figures(totals: np.ndarray, measured: int, plan: Plan) -> dict[str, Any]:
    """A tournament's `deception`, from the totals of this many games."""
    figures = summarise(by_group(totals, plan.names), ACTION)
    notes = []
    if measured < plan.games:
        notes.append(f"These figures cover {measured:,} of the games; 'donburiko deception' measures them all.")
    if unasked := [name for name, group in figures["victims"].items() if group["all"]["unasked"]]:
        notes.append(f"They leave out the choices of {', '.join(unasked)}; 'donburiko deception --ask' measures those.")
    return {"games": measured, "also_differs": also_differs(plan.rules), **figures, "notes": notes}


def _spare_lineup(plan: Plan, agents: Sequence[AnyAgent]) -> Lineup:
    """The agents that are quick to ask. Users' own are copied, since a question could change their later games."""
    quick = Lineup(plan.rules, plan.names, agents).quick()
    spares: list[Any] = [None] * len(agents)
    for place in set(quick) - ({0} if plan.moves else set()):
        if is_ours(unwrapped(agents[place])):
            spares[place] = agents[place]
            continue
        with contextlib.suppress(Exception):  # one that can't be copied is reported as unasked
            spares[place] = copy.deepcopy(agents[place])
    return Lineup(plan.rules, plan.names, spares)
