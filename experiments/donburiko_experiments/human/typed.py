"""Moves as people type them."""

from donburiko_env.actions import ACTION_TEXTS
from donburiko_env.utils import plain

_FILLERS = {"play", "put", "face", "on", "onto", "row", "the", "my"}
_SYNONYMS = {"loach": "l", "wild": "1/5", "hide": "down", "faceup": "up", "facedown": "down", "five": "fives"}
_INITIALS = {"u": "up", "d": "down", "t": "take", "f": "fives"}
_BY_WORDS = {tuple(sorted(text.lower().split())): text for text in ACTION_TEXTS}


def typed_move(line: str) -> str | None:
    """The one move that these words make, in any order. Nothing is guessed, as a move can't be taken back.

    >>> typed_move("Take C"), typed_move("play loach face down on row A."), typed_move("d -2 d"), typed_move("up 3")
    ('take c', 'down L a', 'down -2 d', None)
    """
    words = plain(line.replace(",", " ")).strip(" .!'\"").replace("face-", "face ").split()
    words = [_SYNONYMS.get(word, word) for word in words if word not in _FILLERS]
    initialled = [_INITIALS.get(word, word) for word in words[:1]] + words[1:]
    return _BY_WORDS.get(tuple(sorted(words))) or _BY_WORDS.get(tuple(sorted(initialled)))
