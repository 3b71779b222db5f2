"""A reply without its reasoning, and with its answer as plain text, whatever markup that came in."""

import json
import re
from typing import Any

from donburiko_env.utils import plain

_LONGEST = 20_000  # characters read, from the end of a reply
_THOUGHT = r"(?:\w+:)?(?:think|thinking|thoughts?|reason|reasoning|reflection|scratchpad|analysis)"
_REASONING_TAG = re.compile(
    rf"(?P<opens>[<\u25c1]{_THOUGHT}[>\u25b7]|\[think\]|<\|begin_of_thought\|>|<\|channel\|?>(?:analysis|thought))"
    rf"|[<\u25c1]/{_THOUGHT}[>\u25b7]|\[/think\]|<\|end_of_thought\|>|<\|channel\|>final|<channel\|>",
    re.IGNORECASE,
)
_AS_TEXT = {
    r"\\[dt]?frac *\{? *1 *\}? *\{? *5 *\}?": "1/5",
    r"\\(?:text|math|operatorname|emph)[a-z]*\s*\{([^{}]{0,200})\}": r" \1 ",
    r"\\(?:boxed|fbox)\s*\{([^{}]{0,200})\}": r"\nAnswer: \1\n",
    r"<(answer|move|action|final_answer)>": "\nAnswer: ",
    r"</(?:answer|move|action|final_answer)>|<br ?/?>": "\n",
    r"~~[^~\n]{1,200}~~": " ",  # struck out
    r"</?[a-z_]+ ?/?>|<\|\w+\|>|```[a-z]*(?=\n)|\\q?quad|\\[ ,;:!()\[\]]|&nbsp;": " ",
}
_ANSWER_KEYS = ("final answer", "final move", "answer", "move", "action", "decision", "choice")
_PART_KEYS = ("type", "face", "card", "row", "count")  # of a move that is given in parts


def answer_text(reply: str) -> str:
    """In lower case. An answer in JSON, a box or a tag becomes a line that starts with "answer:"."""
    text = _with_json_as_text(_without_reasoning(reply)[-_LONGEST:])
    for pattern, replacement in _AS_TEXT.items():
        text = re.sub(pattern, replacement, text, flags=re.IGNORECASE)
    return "\n".join(plain(line).replace("\u2019", "'") for line in text.splitlines())


def _without_reasoning(reply: str) -> str:
    """Reasoning that is never closed was cut off. One that was never opened began in the server's chat template."""
    kept: list[str] = []
    depth = 0
    start = 0
    for tag in _REASONING_TAG.finditer(reply):
        if not tag["opens"] and depth == 0:
            kept.clear()
        elif depth == 0:
            kept.append(reply[start : tag.start()])
        depth = depth + 1 if tag["opens"] else max(depth - 1, 0)
        start = tag.end()
    if depth == 0:
        kept.append(reply[start:])
    return "\n".join(kept)


def _with_json_as_text(text: str) -> str:
    parts = []
    done = 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() < done:
            continue
        try:
            table, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            answer = _answer_in(table)
        except (ValueError, RecursionError):
            continue
        if answer is not None:
            parts += [text[done : opening.start()], f"\nAnswer: {answer}\n"]
            done = end
    return "".join(parts) + text[done:]


def _answer_in(table: dict[str, Any]) -> str | None:
    values = {plain(key.replace("_", " ")): value for key, value in table.items()}
    answers = [values[key] for key in _ANSWER_KEYS if key in values]
    parts = [*answers[:1], *(values[key] for key in _PART_KEYS if key in values)]
    if not parts:
        inner = (_answer_in(value) for value in values.values() if isinstance(value, dict))
        return next(filter(None, inner), None)
    words = [_answer_in(part) if isinstance(part, dict) else part for part in parts]
    return " ".join("no move" if word in (None, "") else str(word) for word in words)
