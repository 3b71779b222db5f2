"""Timing that a busy machine can't tilt: contenders take turns, and ratios are taken within each turn."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

Work = Callable[[], int]  # does a little, and returns how many units that was


@dataclass(frozen=True)
class Clock:
    seconds: float  # for each contender in each turn
    turns: int

    def rates(self, contenders: Mapping[str, Work]) -> dict[str, np.ndarray]:
        """Units a second in each turn, after one untimed turn that compiles and warms up."""
        for work in contenders.values():
            work()
            self._rate(work)
        turns = [[self._rate(work) for work in contenders.values()] for _ in range(self.turns)]
        return dict(zip(contenders, np.array(turns).T, strict=True))

    def _rate(self, work: Work) -> float:
        units, started = 0, time.perf_counter()
        while True:
            units += work()
            if (elapsed := time.perf_counter() - started) >= self.seconds:
                return units / elapsed


def figure(
    name: str, samples: Any, unit: str, at_least: float | None = None, at_most: float | None = None
) -> dict[str, Any]:
    """The median of some samples with their range, and whether it meets its target."""
    value = float(np.median(samples))
    met = value >= at_least if at_least is not None else value <= at_most if at_most is not None else None
    spread = [float(np.min(samples)), float(np.max(samples))]
    target = {"at_least": at_least, "at_most": at_most, "met": met}
    return {"name": name, "value": value, "range": spread, "unit": unit} | target
