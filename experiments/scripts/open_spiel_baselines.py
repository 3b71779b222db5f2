"""NFSP and Deep CFR on `micro`: OpenSpiel's through the adapter, and then ours for no more moves than it made.

pip install dm-tree  # OpenSpiel's learners need it
python experiments/scripts/open_spiel_baselines.py > experiments/results/open-spiel-baselines.json
"""

import contextlib
import json
import sys
import time
from typing import Any

import numpy as np
import torch
from open_spiel.python import rl_environment
from open_spiel.python.pytorch import deep_cfr, nfsp

from donburiko_agents import exploitability, train
from donburiko_agents.methods import learner_class
from donburiko_agents.open_spiel import from_open_spiel, load_game
from donburiko_agents.results.run_folder import versions
from donburiko_env.adapters.dealt_game import DealtGame

RULES, REWARD, SEEDS = "micro", "margin", (1, 2, 3)
GAMES, ITERATIONS = 40_000, 25  # each makes over 100,000 moves
# As in OpenSpiel's examples nfsp_kuhn_pytorch.py and deep_cfr_pytorch.py, but for the length of the run.
NFSP = {
    "hidden_layers_sizes": [128],
    "reservoir_buffer_capacity": 2_000_000,
    "anticipatory_param": 0.1,
    "replay_buffer_capacity": 200_000,
    "epsilon_start": 0.06,
    "epsilon_end": 0.001,
    "epsilon_decay_duration": GAMES,
}
DEEP_CFR = {
    "policy_network_layers": [64],
    "advantage_network_layers": [64],
    "num_iterations": ITERATIONS,
    "num_traversals": 375,
    "learning_rate": 0.001,
    "batch_size_advantage": 256,
    "batch_size_strategy": 256,
    "memory_capacity": 100_000,
    "policy_network_train_steps": 2500,
    "advantage_network_train_steps": 375,
}


def their_nfsp(game: Any, seed: int) -> Any:
    env = rl_environment.Environment(game, chance_event_sampler=rl_environment.ChanceEventSampler(seed))
    sizes = env.observation_spec()["info_state"][0], env.action_spec()["num_actions"]
    agents = [nfsp.NFSP(seat, *sizes, seed=10 * seed + 5 * seat, **NFSP) for seat in range(2)]
    for _ in range(GAMES):
        step = env.reset()
        while not step.last():
            step = env.step([agents[step.current_player()].step(step).action])
        for agent in agents:
            agent.step(step)
    for agent in agents:
        agent._mode = nfsp.MODE.AVERAGE_POLICY
    return agents


def their_deep_cfr(game: Any, seed: int) -> Any:
    solver = deep_cfr.DeepCFRSolver(game, seed=seed, **DEEP_CFR)
    solver.solve()
    return solver


@contextlib.contextmanager
def counting_moves() -> Any:
    step, made = DealtGame.step, [0]

    def counted(game: DealtGame, action: int) -> None:
        made[0] += 1
        step(game, action)

    DealtGame.step = counted
    yield made
    DealtGame.step = step


def compare(method: str, theirs: Any, seed: int) -> dict[str, Any]:
    game, started = load_game(RULES, REWARD), time.process_time()
    with counting_moves() as made:
        policy = theirs(game, seed)
    peer = {"env_steps": made[0], "cpu_seconds": time.process_time() - started}
    peer["nash_conv"] = exploitability(from_open_spiel(policy, game), RULES, REWARD, threads=1).nash_conv
    steps, started = made[0] - learner_class(method).Settings().rollout * 5 // 4, time.process_time()
    result = train(RULES, steps, seed, method=method, reward=REWARD)  # its last update goes past `steps`
    ours = {"env_steps": result.env_steps, "cpu_seconds": time.process_time() - started}
    ours["nash_conv"] = exploitability(result.agent, RULES, REWARD, threads=1).nash_conv
    print(method, seed, peer, ours, file=sys.stderr)
    return {"seed": seed, "open_spiel": peer, "ours": ours}


if __name__ == "__main__":
    torch.set_num_threads(1)
    figures = {}
    for method, theirs, settings in (("nfsp", their_nfsp, NFSP), ("deep_cfr", their_deep_cfr, DEEP_CFR)):
        train(RULES, 1, method=method)  # so that no time goes on loading compiled code
        runs = [compare(method, theirs, seed) for seed in SEEDS]
        seconds = [np.sum([run[side]["cpu_seconds"] for run in runs]) for side in ("open_spiel", "ours")]
        figures[method] = {"open_spiel_settings": settings, "runs": runs, "time_ratio": seconds[0] / seconds[1]}
    about = {"rules": RULES, "reward": REWARD, "versions": versions("torch", "open_spiel")}
    print(json.dumps({"format": "open_spiel_baselines", "version": 1, **about, "methods": figures}, indent=1))
