"""Finding the move in what a language model wrote."""

import re

import numpy as np

from donburiko_env.actions import NUM_ACTIONS, action_number
from donburiko_env.utils import plain

_LONGEST = 20_000  # characters read, from the end of a reply
_NUMBERS = {"zero": "0", "none": "0", "one": "1", "two": "2", "both": "2", "three": "3", "four": "4", "five": "5"}
_NAMES = {
    r"\b(?:1 ?/ ?5 )?wild(?: acorns?| cards?)?(?: 1 ?/ ?5)?\b|\b1 ?/ ?5\b": "1/5",
    r"\bloach(?: l\b)?": "l",
    r"\b(?:minus|negative|pond) -?(?=\d)|(?<![^ ])- (?=\d)(?=\d (?:face|up|down|on|[a-d]\b))": "-",
    r"\bface[ -]?(?=up|down)": "",
    r"\bhide\b": "down",
    r"\b(?:the|my|card|acorn|pond|row|on|onto|to|in|at)\b": "",
}
_CARD = r"(?<![\w/-])(?P<card>1/5|-[12]|[1-5l])(?![\w/])"
_ROW = r"(?P<row>[a-d])\b"
_MOVES = [
    re.compile(pattern)
    for pattern in (
        rf"\b(?P<face>up|down) (?:a )?{_CARD} {_ROW}",
        rf"{_CARD} (?P<face>up|down) {_ROW}",
        rf"{_CARD} {_ROW} (?P<face>up|down)\b",
        r"\b(?:take|takes|taking) (?P<taken>[a-d])\b",
        r"\bfives (?P<fives>[0-2])\b",
        r"\b(?P<fives>[0-2]) (?:1/5 )?(?:as 5|fives)\b",
    )
]
_ANSWER = re.compile(r"\b(?:answer|move|action|decision|choice)(?: is)?[ *_\"']*[:=]")
_ANSWER_LINE = re.compile(r"[\W_]*(?:(?:my|final) )*" + _ANSWER.pattern)
_ARTICLE = re.compile(
    r"\btak(?:e|es|ing) a (?!(?:and|as|because|for|instead|is|now|or|rather|since|to|with)\b|row [a-d]\b)(?=[a-z]{2})"
)
_REFUSAL = re.compile(r"(?:\bnot|n't|\bnever|\bthan|\binstead of|\bavoid) (?:play(?:ing)? )?$")


def parse_reply(reply: str, mask: np.ndarray) -> int | None:
    """The legal action that a reply settles on, or None.

    That is the first move after its last "Move:" or "Answer:" (by preference one that starts a line), or else the
    last move that it names. If that move is
    illegal the result is None: another that the reply only mentioned is not put in its place.

    >>> parse_reply("Row A looks risky, so I'll play the **3** face down on row B.", np.ones(79))
    19
    """
    lines = [plain(line).replace("\u2019", "'") for line in reply[-_LONGEST:].rpartition("</think>")[2].splitlines()]
    text = " . ".join(lines)
    marked = [index for index, line in enumerate(lines) if _ANSWER_LINE.match(line)]
    *before, answer = _ANSWER.split(" . ".join(lines[marked[-1] :]), maxsplit=1) if marked else _ANSWER.split(text)
    number = re.fullmatch(r"[^\w-]*(\d{1,2})\W*", answer)
    if number:
        action = int(number[1])
    elif before and (moves := _moves_in(answer)):
        action = moves[0]
    elif moves := _moves_in(text):
        action = moves[-1]
    else:
        return None
    return action if action < NUM_ACTIONS and mask[action] else None


def _moves_in(text: str) -> list[int]:
    text = re.sub(r"[^\w/'.;-]|_|(?<!n)'|'(?!t)", " ", text)
    text = " ".join(_NUMBERS.get(word, word) for word in re.sub(r"[.;]", " . ", text).split())
    text = _ARTICLE.sub("", text)
    for pattern, name in _NAMES.items():
        text = re.sub(pattern, name, text)
    text = " ".join(text.split())
    found = sorted((match for pattern in _MOVES for match in pattern.finditer(text)), key=re.Match.start)
    return [_action(match.groupdict()) for match in found if not _REFUSAL.search(text[: match.start()][-30:])]


def _action(parts: dict[str, str]) -> int:
    if "taken" in parts:
        return action_number(f"take {parts['taken']}")
    if "fives" in parts:
        return action_number(f"fives {parts['fives']}")
    return action_number(f"{parts['face']} {parts['card']} {parts['row']}")
