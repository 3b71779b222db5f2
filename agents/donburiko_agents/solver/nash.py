"""The agent called `nash`: shipped for `micro`, and for other rules solved on first use and cached."""

import contextlib
import hashlib
import json
import warnings
from pathlib import Path

from donburiko_agents.base.policy import OtherRulesWarning
from donburiko_agents.results.tensor_files import read_tensors
from donburiko_agents.solver.size import threads_that_fit
from donburiko_agents.solver.solve import Convergence, solve_game
from donburiko_agents.solver.tabular import VERSION, TabularPolicy
from donburiko_env.core.rewards import reward_code
from donburiko_env.jit import available_cores
from donburiko_env.rules import Rules
from donburiko_env.utils import user_cache

TARGET = 0.001
SHIPPED = Path(__file__).parents[1] / "pretrained" / "nash-micro.safetensors"


def nash(rules: Rules, seed: int | None = 0, reward: str = "margin") -> TabularPolicy:
    reward_code(reward)
    if rules == Rules.preset("micro") and reward == "margin":
        return TabularPolicy.from_tensors(SHIPPED, *read_tensors(SHIPPED), rules, seed)
    name = hashlib.sha256(json.dumps([VERSION, rules.to_dict(), reward, TARGET]).encode()).hexdigest()[:16]
    path = user_cache() / f"nash-{name}.safetensors"
    with contextlib.suppress(ValueError, OSError):  # a missing or damaged copy is made anew
        return TabularPolicy.from_tensors(path, *read_tensors(path), rules, seed)
    threads_that_fit(rules, 1, 0, sorted_rows=True)  # a refusal should come before the notice
    notice = f"solving these rules for nash, which may take minutes; it will be kept in {path}"
    warnings.warn(notice, OtherRulesWarning, stacklevel=2)
    agent = solve_game(Convergence(rules, reward, TARGET, (), lambda *_: None), available_cores()).agent
    agent.reseed(seed)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        agent.save(path)
    except OSError as error:
        warnings.warn(f"nash could not be kept, and will be solved again next time: {error}", stacklevel=2)
    return agent
