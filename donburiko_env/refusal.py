"""Why an action was refused, in the words of the rules."""

from typing import Any

from donburiko_env.actions import (
    ACTION_TEXTS,
    FIVES,
    NUM_ACTIONS,
    PLACES,
    ROW_NAMES,
    TAKE,
    IllegalActionError,
    action_number,
)
from donburiko_env.cards import LABELS, WILD
from donburiko_env.compiler import Record
from donburiko_env.engine import is_over
from donburiko_env.legal import is_legal
from donburiko_env.state import CHOOSING_FIVES


def legal_actions(state: Record) -> list[int]:
    legal = int(state["legal"])
    return [action for action in range(NUM_ACTIONS) if is_legal(legal, action)]


def refusal(state: Record, action: Any, prefix: str = "") -> IllegalActionError:
    """The error for an action that is not legal in `state`. It tells only what the mover knows."""
    if is_over(state):
        return IllegalActionError(f"{prefix}the game is over, so there are no legal moves")
    try:
        number = action_number(action)
        reason = (
            f"player {state['mover']} can't play '{ACTION_TEXTS[number]}' ({number}): {_broken_rule(state, number)}"
        )
    except IllegalActionError as error:
        reason = str(error)
    moves = ", ".join(f"{ACTION_TEXTS[legal]} ({legal})" for legal in legal_actions(state))
    return IllegalActionError(f"{prefix}{reason}. Legal moves: {moves}")


def _broken_rule(state: Record, action: int) -> str:
    mover = state["mover"]
    if state["phase"] == CHOOSING_FIVES:
        if action < FIVES:
            return "the taker must first choose how many wild acorns count as 5"
        return f"the row holds only {(state['cards'][state['took'][mover]] == WILD).sum()} wild acorn"
    if action >= FIVES:
        return "fives are chosen only after taking a row with wild acorns"
    row = action - TAKE if action >= TAKE else action % PLACES // 2
    if row >= state["rules"]["rows"]:
        return f"these rules have no row {ROW_NAMES[row]}"
    if row in state["took"]:
        return f"row {ROW_NAMES[row]} has been taken"
    if action >= TAKE:
        return "a row must have at least 2 cards to be taken"
    if not state["hands"][mover, action // PLACES]:
        return f"there is no {LABELS[action // PLACES]} in their hand"
    if state["sizes"][row] == state["rules"]["row_limit"]:
        return f"row {ROW_NAMES[row]} is full, at {state['sizes'][row]} cards"
    return "playing face down takes a point to put on the card, and they have none"
