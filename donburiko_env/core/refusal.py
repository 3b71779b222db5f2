"""Why an action was refused, in the words of the rules."""

from typing import Any

from donburiko_env import actions
from donburiko_env.actions import FIVES, ROW_NAMES, TAKE, IllegalActionError, action_text, kind_played, row_of
from donburiko_env.cards import LABELS, WILD
from donburiko_env.core.engine import is_over
from donburiko_env.core.legal import is_legal
from donburiko_env.core.state import CHOOSING_FIVES, hide_cost_of
from donburiko_env.jit import Record


def legal_actions(state: Record) -> list[int]:
    legal = int(state["legal"])
    return [action for action in range(actions.NUM_ACTIONS) if is_legal(legal, action)]


def refusal(state: Record, action: Any, prefix: str = "") -> IllegalActionError:
    """The error for an action that is not legal in `state`. It tells only what the mover knows."""
    if is_over(state):
        return IllegalActionError(f"{prefix}the game is over, so there are no legal moves")
    legal, rule = legal_actions(state), None
    try:
        number = actions.action_number(action)
        broken = _broken_rule(state, number)
        rule, reason = broken.format(they="you", their="your"), broken.format(they="they", their="their")
        reason = f"player {state['mover']} can't play '{action_text(number)}' ({number}): {reason}"
    except IllegalActionError as error:
        reason = str(error)
    moves = ", ".join(f"{action_text(move)} ({move})" for move in legal)
    refused = IllegalActionError(f"{prefix}{reason}. Legal moves: {moves}")
    refused.rule, refused.legal = rule, legal
    return refused


def _broken_rule(state: Record, action: int) -> str:
    mover = state["mover"]
    if state["phase"] == CHOOSING_FIVES:
        if action < FIVES:
            return "{they} must first choose how many wild acorns count as 5"
        return f"the row holds only {(state['cards'][state['took'][mover]] == WILD).sum()} wild acorn"
    if action >= FIVES:
        return "fives are chosen only after taking a row with wild acorns"
    row = row_of(action)
    if row >= state["rules"]["rows"]:
        return f"these rules have no row {ROW_NAMES[row]}"
    if row in state["took"]:
        return f"row {ROW_NAMES[row]} has been taken"
    if action >= TAKE:
        return "a row must have at least 2 cards to be taken"
    if not state["hands"][mover, kind_played(action)]:
        return f"there is no {LABELS[kind_played(action)]} in {{their}} hand"
    if state["sizes"][row] == state["rules"]["row_limit"]:
        return f"row {ROW_NAMES[row]} is full, at {state['sizes'][row]} cards"
    if (cost := hide_cost_of(state["rules"], mover)) > 1:
        return f"playing face down takes {cost} points to put on the card, and {{they}} have {state['points'][mover]}"
    return "playing face down takes a point to put on the card, and {they} have none"
