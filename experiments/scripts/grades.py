"""Check the grades themselves: how often their intervals cover the truth, and whether the reference decides the order.

python experiments/scripts/grades.py coverage mini duel
python experiments/scripts/grades.py reference duel
"""

import itertools
import sys

import numpy as np

from donburiko_agents import enter
from donburiko_agents.base.policy import draw
from donburiko_agents.solver.positions.drawing import Drawing
from donburiko_agents.solver.positions.solved import SolvedPositions, Store
from donburiko_env import Rules
from donburiko_experiments.grades.figures import Marking
from donburiko_experiments.grades.losses import LockedLosses, exact_losses, locked_losses
from donburiko_experiments.grades.questions import LockedState, Questions

AGENTS = "random", "honest", "champion:1", "champion:2", "champion:3"
STATES = 100
DRAWS = 2  # of the answers in each locked state
TRIALS = 500
BUDGETS = 200, 2000
SECOND_REFERENCE = "bluffer"
POSITIONS = 600


def everything(rules, positions):
    locked = [LockedState(rules, one) for one in [one for one in positions if one.asked][:STATES]]
    return Questions(0, SolvedPositions(rules, positions), locked, 4)


def coverage(rules):
    """The truth is the exact mean over the shipped positions, and each trial draws a grade's worth of them anew."""
    random = np.random.default_rng(1)
    store = Store.open(rules, 0, "test")
    pool = everything(rules, store.positions)
    usual = [Questions.within(store, budget) for budget in BUDGETS]  # which both ask four times
    for name in "random", "honest", "champion:3":
        entrant = enter(name, rules)
        ev, locked = (exact.mean() for exact in exact_losses(entrant, pool))
        policy = entrant.agent.policy(pool.positions.observations, pool.positions.masks)
        states = pool.locked * DRAWS
        answers = []
        for state in states:
            own = entrant.agent.policy(state.observations, state.masks).repeat(pool.repeats, axis=0)
            answers.append(draw(own, random.random(len(own))).reshape(-1, pool.repeats))
        found = locked_losses(states, answers)
        print(f"{name}: EV loss {ev:.4f}, node-locked loss {locked:.4f}")
        print(f"  estimated at {found.middle.mean():.4f}, between {found.low.mean():.4f} and {found.high.mean():.4f}")
        for budget, size in zip(BUDGETS, usual, strict=True):
            covered = np.zeros(2)
            for _ in range(TRIALS):
                some = random.integers(len(policy), size=len(size.positions))
                moves = draw(policy[some], random.random(len(some)))
                marking = Marking(SolvedPositions(rules, [store.positions[index] for index in some]), moves)
                low, high = marking.mean_loss(marking.losses)["ev_loss_interval"]
                covered[0] += low <= ev <= high
                drawn = LockedLosses(*np.array(found)[:, random.integers(len(states), size=len(size.locked))])
                low, high = marking.locked_figures(drawn)["locked_loss_interval"]
                covered[1] += low <= locked <= high
            print(f"  with {budget} calls, covered {covered[0] / TRIALS:.1%} and {covered[1] / TRIALS:.1%}", flush=True)


def reference(rules):
    """Exact losses, with 1.96 standard errors."""
    drawing = Drawing(rules, 1, "test", enter(SECOND_REFERENCE, rules).agent)
    drawn = itertools.chain.from_iterable(map(drawing.block, itertools.count()))
    pools = {
        "shipped": everything(rules, Store.open(rules, 0, "test").positions),
        SECOND_REFERENCE: everything(rules, list(itertools.islice(drawn, POSITIONS))),
    }
    for (source, pool), name in itertools.product(pools.items(), AGENTS):
        found = exact_losses(enter(name, rules), pool)
        ev, locked = (f"{one.mean():.4f} +- {1.96 * one.std() / len(one) ** 0.5:.4f} of {len(one)}" for one in found)
        print(f"{source}, {name}: EV loss {ev}; node-locked loss {locked}", flush=True)


for preset in sys.argv[2:]:
    print(preset)
    {"coverage": coverage, "reference": reference}[sys.argv[1]](Rules.preset(preset, players=2))
