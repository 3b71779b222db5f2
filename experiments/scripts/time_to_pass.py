"""How long learning takes to pass `honest` at 2 players: ours, and MaskablePPO's with its defaults on `SeatEnv`.

python experiments/scripts/time_to_pass.py > experiments/results/time-to-pass.json
"""

import json
import time
from collections.abc import Callable
from typing import Any

from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

from donburiko_agents import SeatEnv, train
from donburiko_env import Rules
from donburiko_experiments import tournament

RULES, SEED, GAMES, STEPS = Rules(players=2), 0, 2000, 1_000_000
PATIENCE = 10  # the peer is stopped at this many times our time


class Stopwatch(BaseCallback):
    """Looks between updates, with the clock stopped, on new deals each time. It ends the run at a pass or the limit."""

    def __init__(self, agent_of: Callable[[Any], Any], every: float, limit: float) -> None:
        super().__init__()
        self.agent_of, self.every, self.limit = agent_of, every, limit
        self.looks: list[dict[str, Any]] = []
        self.seconds, self.passed = 0.0, False

    def _on_training_start(self) -> None:
        self.started = time.perf_counter()

    def _on_rollout_start(self) -> None:
        self.seconds += time.perf_counter() - self.started
        if self.seconds >= min(self.every * (len(self.looks) + 1), self.limit):
            entrants = {"learner": self.agent_of(self.model), "honest": "honest"}
            score = tournament(entrants, RULES, GAMES, len(self.looks)).to_dict()["agents"]["learner"]
            look = {"seconds": self.seconds, "steps": self.model.num_timesteps}
            self.looks.append(look | {key: score[key] for key in ("win_share", "interval")})
            self.passed = score["interval"][0] > 0.5
        self.started = time.perf_counter()

    def _on_step(self) -> bool:
        return not self.passed and self.seconds < self.limit

    def to_dict(self) -> dict[str, Any]:
        return {"passed": self.passed, "seconds": self.seconds, "looks": self.looks}


if __name__ == "__main__":
    ours = Stopwatch(lambda model: model.agent(), 1, float("inf"))
    train(RULES, STEPS, SEED, callback=ours)
    peer = Stopwatch(lambda model: model, ours.seconds, PATIENCE * ours.seconds)
    MaskablePPO("MlpPolicy", SeatEnv(RULES, ["honest"]), seed=SEED).learn(10**9, peer)
    figures = {"self_play": ours.to_dict(), "maskable_ppo": peer.to_dict(), "ratio": peer.seconds / ours.seconds}
    print(json.dumps({"format": "time_to_pass", "version": 1, "seed": SEED, "games": GAMES, **figures}, indent=1))
