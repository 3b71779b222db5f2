"""Asking a model about many games at once, and letting its agent know which game each question is from."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import NamedTuple


class Turn(NamedTuple):
    key: int  # random bits of this game, which a rerun repeats
    game: int  # its place in the batch
    agent: int | None = None  # the mover's place in the line-up


# A variable and not an argument, so that it passes through wrappers such as `+honest`.
TURN: ContextVar[Turn | None] = ContextVar("turn", default=None)
# How often each question has been asked in this turn, by all the models in the mover.
ASKED: ContextVar[Counter[str] | None] = ContextVar("asked", default=None)
STOPPING: ContextVar[threading.Event | None] = ContextVar("stopping", default=None)


def ask_together(ask: Callable[[int], int], turns: Sequence[Turn], concurrency: int) -> list[int | None]:
    """`ask(game)` for each turn. After a failure no more are begun, and it is raised once the rest have finished."""
    failed = threading.Event()

    def one(turn: Turn) -> int | None:
        TURN.set(turn)
        ASKED.set(Counter())
        STOPPING.set(failed)
        try:
            return None if failed.is_set() else ask(turn.game)
        except BaseException:
            failed.set()
            raise

    contexts = [copy_context() for _ in turns]
    if concurrency == 1:  # on the caller's thread, which some models need
        return [context.run(one, turn) for context, turn in zip(contexts, turns, strict=True)]
    with ThreadPoolExecutor(concurrency) as pool:
        try:
            return list(pool.map(lambda context, turn: context.run(one, turn), contexts, turns))
        finally:
            failed.set()  # after Ctrl-C, so that no thread goes on waiting for a quota
