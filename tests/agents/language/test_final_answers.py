"""A reply's move is its final answer, outside any reasoning."""

import numpy as np
import pytest

from donburiko_agents import parse_reply
from donburiko_agents.language import Reply
from donburiko_env import action_text

ILLEGAL_ANSWERS = [
    "take b would lose.\nAnswer: up 9 a",
    "take b looks good.\nAnswer: take e",
    "take b looks good.\nMove: pass",
    "take b looks good.\nMove:",
    "Answer: up 9 a, and then take b",
    "Answer: pass, since take b gives them the row",
    "Answer: I don't know. Earlier I wanted take b",
    "Answer: take a or take b",
    "Answer: take b\nAnswer: up 9 a",
    "I'd take b, but I'll play up 9 a.",
    '{"reason": "take b is good", "move": "pass"}',
    '{"move": null, "reason": "take b is good"}',
    r"take b is good, so $\boxed{\text{fold}}$",
]
REJECTED = [
    "take b would lose.",
    "Taking row a is too risky.",
    "I don't want to take b.",
    "Should I take b?",
    "My opponent will take b.",
    "Their likely move: they take b",
    "Answer: take b. Wait, no.",
    "Answer: take b. Actually, take b would lose.",
    "I take b. No, take b is a mistake.",
    "Answer: take b. Wait, that's illegal.",
    "Options:\n- take a: 4 points\n- take b: -1",
    "Legal moves: take a, take b, take c.",
]
LISTS = [
    "Move: up 2 a, down 2 a, up 2 b",
    "Move: up 2 a, down 2 a",
    "Move: up 2 a, down 2 a, or up 2 b",
    "Move: up 2 a and down 2 a",
    "Move: up 2 a down 2 a",
    "Move: up 2 a; down 2 a",
    "Move: up 2 a (safe), down 2 a (a bluff)",
    "Move: up 2 a\ndown 2 a",
    "Move: 1. up 2 a 2. down 2 a",
    "Move:\n- up 2 a: safe\n- down 2 a: a bluff",
    "Move:\n1. take a\n2. take b",
    "Move: 72, 73",
    "Move: 72\n73",
    '{"move": ["up 2 a", "down 2 a"]}',
    "up 2 a, down 2 a, up 2 b",
    "take a\ntake b",
]
UNFINISHED = [
    "<think>maybe take b, but",
    "<thinking>take b",
    "[THINK]Answer: take b",
    "<THINK>take b</THINK>",
    "<reasoning>take b</reasoning>",
    "<think>a</think><think>Move: take b",
    "<think>" + "hmm " * 10_000 + "Move: take b",
    "<|channel|>analysis<|message|>Move: take b",
    Reply("Row a totals 4, so I take b and", finish_reason="length"),
    Reply("Row a totals 4, so I take b and", finish_reason="content_filter"),
    Reply("Move: 7", finish_reason="length"),
]


@pytest.mark.parametrize("reply", ILLEGAL_ANSWERS + REJECTED + LISTS + UNFINISHED, ids=lambda reply: reply[:50])
def test_a_reply_with_no_move(reply):
    assert parse_reply(reply, np.ones(79)) is None


@pytest.mark.parametrize(
    ("reply", "move"),
    [
        ("Answer: take a (total 6)", "take a"),
        ("Answer: take a, total 6", "take a"),
        ("Answer: take a - best total", "take a"),
        ("Answer: take a\nRow b is worse.", "take a"),
        ("take a (take b gives less)", "take a"),
        ("Answer: 72 (take a)", "take a"),
        ("Answer: 72 (total 6)", "take a"),
        ("Move: play the 3 (face down) on row b", "down 3 b"),
        ("Move: Since row b is full, I take a.", "take a"),
        ("Move: take a\nReason for my choice: take b gives less", "take a"),
        ("Move: take a\nThe move is safe, and next I take b", "take a"),
        ("## Final answer\n\ntake a\n\nLater I take b.", "take a"),
        ("take b is tempting. The final answer is take a, then take c.", "take a"),
        ('{"move": "take a", "reason": "the other move: take b"}', "take a"),
        ('{"reason": "Answer: take b is bad", "move": "take a"}', "take a"),
        ('```json\n{\n  "move": "take a",\n  "reason": "Move: take b"\n}\n```', "take a"),
        ("{'move': 'take a', 'reason': 'take b'}", "take a"),
        ('{"action": 72, "reason": "take b"}', "take a"),
        ('{"action": "take", "row": "a", "reason": "take b"}', "take a"),
        ('{"move": {"face": "up", "card": "3", "row": "b"}}', "up 3 b"),
        ("Answer: take b. Wait, no. Answer: up 3 a", "up 3 a"),
        ("Answer: take b, wait no, answer: up 3 a", "up 3 a"),
        ("Answer: take b. Wait, no. I play up 3 a.", "up 3 a"),
        ("Move: take b\nActually, I'll take c instead.", "take c"),
        ("Move: take a\nActually, take b would lose anyway.", "take a"),
        ("Answer: take b. No, up 3 a.", "up 3 a"),
        ("Answer: take b\nHmm, but that would lose. Better: up 3 a", "up 3 a"),
        ("[Reasoning] Row a is 6.\nMove: take a immediately", "take a"),
        ("Move: take a\nCan they do better? No.", "take a"),
        ("Move: take a, take b would lose", "take a"),
        ("Not take b, take a", "take a"),
        ("Move: take a\ntake a", "take a"),
        ("Move: 72\ntake a", "take a"),
        ("Move: fives 1. Take a later.", "fives 1"),
        ("Move: take a\n- take b gives 2\n- take c gives 1", "take a"),
        (Reply("I take a", finish_reason="STOP"), "take a"),
        ("Move: ~~take b~~ take a", "take a"),
        ("take a. take b would lose.", "take a"),
        ("I take a, because they would take b.", "take a"),
        ("[THINK]take b[/THINK]take a", "take a"),
        ("Move: take b</think>take a", "take a"),
        ("Move: take a\n<thinking>Move: take b</thinking>", "take a"),
        ("<|channel|>analysis<|message|>take b<|end|><|channel|>final<|message|>take a", "take a"),
        ("<answer>take a</answer> Then take b.", "take a"),
        (r"$\boxed{\text{take } b}$", "take b"),
        (r"Final answer: \[ \boxed{\textbf{down}\ -2\ \mathrm{a}} \]", "down -2 a"),
        (r"take b is close. $\boxed{\text{up } \frac{1}{5} \text{ c}}$", "up 1/5 c"),
        (Reply("Move: take a, because the row", finish_reason="length"), "take a"),
    ],
)
def test_the_final_answer_is_the_move(reply, move):
    assert action_text(parse_reply(reply, np.ones(79))) == move
