"""From what a user calls a method of training to its learner."""

import os
import pkgutil
import sys
from typing import Any

from donburiko_agents.entrants import is_factory
from donburiko_env.utils import InvalidValueError, MissingExtraError, one_of, plain

# By name, so that torch is imported only for a run.
METHODS = {
    "ppo": "donburiko_agents.training.learners.ppo:PPO",
    "mirror": "donburiko_agents.training.learners.mirror:MirrorDescent",
    "mmd": "donburiko_agents.training.learners.mmd:MMD",
    "nfsp": "donburiko_agents.training.learners.nfsp:NFSP",
    "psro": "donburiko_agents.training.learners.psro:PSRO",
    "rnad": "donburiko_agents.training.learners.rnad:RNaD",
    "deep_cfr": "donburiko_agents.training.learners.deep_cfr:DeepCFR",
    "distill": "donburiko_agents.training.learners.distill:Distill",
}
DEFAULT_METHOD = "mmd"  # its agents bluff best
MAX_WORKERS = 1024
# What `train` and a run's config take beside a method's settings.
RUN_ARGUMENTS = {
    *("method", "rules", "players", "seed", "version", "eval_every", "extra_measure"),
    *("out", "resume", "device", "threads", "workers", "callback", "policy_kwargs", "progress"),
}


def method_name(method: Any) -> str:
    """A name in `METHODS`, or `package.module:Class` for a learner of the user's own."""
    if isinstance(method, type) or is_factory(method):
        return {place: name for name, place in METHODS.items()}.get(class_name(method), class_name(method))
    return one_of("method", plain(method) if isinstance(method, str) else method, METHODS)


def learner_class(method: Any) -> Any:
    found = find_class(method if isinstance(method, type) else METHODS.get(method_name(method), method), "method")
    missing = [
        name for name in ("update", "agent", "state_dict", "load_state_dict", "Settings") if not hasattr(found, name)
    ]
    if missing:
        raise InvalidValueError(
            f"the method {method_name(method)} is no learner: it lacks {', '.join(missing)}", "method"
        )
    if taken := RUN_ARGUMENTS & found.Settings.model_fields.keys():
        fault = f"the method {method_name(method)} has a setting called {min(taken)!r}, which is the run's own"
        raise InvalidValueError(f"{fault}: give it another name", "method")
    return found


def class_name(named: type | str) -> str:
    return f"{named.__module__}:{named.__qualname__}" if isinstance(named, type) else named


def main_script() -> str | None:
    """The file that a class of the module `__main__` comes from; None in a notebook or at a prompt."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    return os.path.abspath(script) if script and os.path.isfile(script) else None


def torchrun_place() -> tuple[int, int]:
    """This process's rank, and the number of processes, if `torchrun` started it. Otherwise 0 and 1."""
    is_launched = "TORCHELASTIC_RUN_ID" in os.environ
    return (int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])) if is_launched else (0, 1)


def find_class(named: type | str, key: str) -> Any:
    try:
        return pkgutil.resolve_name(named.strip()) if isinstance(named, str) else named
    except MissingExtraError:
        raise
    except Exception as error:
        raise InvalidValueError(f"can't import the {key} {named!r}: {type(error).__name__}: {error}", key) from error
