"""Agents that count how often they have been asked a question, and so seem to mix when they don't."""

import numpy as np

_SHUFFLES = 10_000  # so each test wrongly suspects one agent in this many


def order_matters(questions: np.ndarray, answers: np.ndarray) -> bool:
    """Whether answers to the same question agree less with the one before, or with the first, than chance allows.

    `questions` has a number for each distinct one, and both are in order of time. These are permutation tests.
    """
    order = questions.argsort(kind="stable")
    questions = questions[order]
    answers = answers[order]
    firsts = questions.searchsorted(questions)
    random = np.random.default_rng(0)

    def agrees_too_little(partners: np.ndarray) -> bool:
        found = np.sum(answers == answers[partners])
        shuffles = (answers[np.argsort(questions + random.random(len(questions)))] for _ in range(_SHUFFLES))
        return all(np.sum(shuffled == shuffled[partners]) > found for shuffled in shuffles)

    return agrees_too_little(np.maximum(np.arange(len(answers)) - 1, firsts)) or agrees_too_little(firsts)
