"""`measure_speed`: our speed and memory, as ratios to peers measured in the same run."""

from donburiko_experiments.speed.suite import SECTIONS, SpeedResult, measure_speed

__all__ = ["SECTIONS", "SpeedResult", "measure_speed"]
