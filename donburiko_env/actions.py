"""The 79 actions, as numbers and as text."""

from typing import Any

from donburiko_env.cards import KINDS, LABELS, plain
from donburiko_env.checks import as_integer, suggestion
from donburiko_env.rules import MAX_ROWS

ROW_NAMES = "abcd"
PLACES = 2 * MAX_ROWS  # ways to play one card: on each row, face up or face down
TAKE = KINDS * PLACES
FIVES = TAKE + MAX_ROWS
NUM_ACTIONS = FIVES + 3

ACTION_TEXTS = (
    *(f"{face} {label} {row}" for label in LABELS for row in ROW_NAMES for face in ("up", "down")),
    *(f"take {row}" for row in ROW_NAMES),
    *(f"fives {count}" for count in range(NUM_ACTIONS - FIVES)),
)
_NUMBERS = {text.lower(): number for number, text in enumerate(ACTION_TEXTS)}


class IllegalActionError(ValueError):
    """An action that the rules don't allow now, or something that is no action. Nothing has changed."""


def action_number(action: Any) -> int:
    """The number of an action that is given as a number or as text.

    >>> action_number("up 3 b"), action_number(" Take  C"), action_number(77)
    (18, 74, 77)
    """
    if isinstance(action, str):
        text = plain(action)
        if text not in _NUMBERS:
            raise IllegalActionError(
                f"{action!r} is not an action{suggestion(text, ACTION_TEXTS)}: "
                "the forms are 'up 3 b', 'down -2 a', 'take c' and 'fives 1'"
            )
        return _NUMBERS[text]
    if action is None:
        raise IllegalActionError("the action is missing (None), and there is no pass")
    number = as_integer(action)
    if number is None:
        raise IllegalActionError(f"{action!r} is not an action: an action is one integer, or its text")
    if not 0 <= number < NUM_ACTIONS:
        raise IllegalActionError(f"{number} is out of range: actions are numbered 0 to {NUM_ACTIONS - 1}")
    return number


def action_text(action: Any) -> str:
    """An action in words.

    >>> action_text(57)
    'down -2 a'
    """
    return ACTION_TEXTS[action_number(action)]
