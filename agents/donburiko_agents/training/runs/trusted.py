"""`trusted:RUN`: the agent of a run's last checkpoint, made by the run's own learner. That runs the learner's code."""

import hashlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import torch

from donburiko_agents.base.no_hiding import unwrapped
from donburiko_agents.entrants import Loader, is_factory, weights_hash
from donburiko_agents.methods import find_class, learner_class, main_script
from donburiko_agents.recipe import CONFIG_NAME, RUN_KEYS, read_recipe
from donburiko_agents.results.run_folder import generation_in
from donburiko_agents.training.runs import checkpoint
from donburiko_agents.training.runs.run_settings import RunSettings
from donburiko_env.agent import AnyAgent
from donburiko_env.rules import Rules


def load_run(folder: Path) -> tuple[AnyAgent, Rules]:
    """The agent, and the rules that it was trained for. One with no `sha256` of its own gets its checkpoint's."""
    if not (folder / checkpoint.NAME).is_file():
        raise ValueError(f"{folder} is not the folder of a training run: it has no {checkpoint.NAME}")
    saved = checkpoint.read(folder)
    written = read_recipe(folder / CONFIG_NAME, method=_method(saved))
    values = {key: value for key, value in written.items() if key not in RUN_KEYS}
    described = saved.run["settings"].get("policy_kwargs", {})
    policy_kwargs = {key: find_class(value, key) if is_factory(value) else value for key, value in described.items()}
    loader = Loader(generation_in(folder))
    workers = written.get("workers", 1)
    settings = RunSettings.of(written["rules"], written["seed"], policy_kwargs, loader, workers, **values)
    with torch.random.fork_rng(devices=[]):  # making a learner seeds torch, which the caller may be drawing from
        learner = settings.learner()
        saved.restore(learner, torch.device("cpu"))
        agent = learner.agent()
    if weights_hash(agent) is None and hasattr(core := unwrapped(agent), "__dict__"):
        vars(core)["sha256"] = saved.sha256
    return agent, settings.rules


def _method(saved: checkpoint.Checkpoint) -> Any:
    """The run's method. A class from the script that trained it is found in that script's file."""
    method = saved.run["settings"]["method"]
    module, _, name = method.partition(":")
    if "<locals>" in name:
        raise ValueError(f"the learner {name} was defined inside a function: move it to the top level of a module")
    script = saved.run["script"]
    if module == "__main__" and script != main_script():
        if script is None:
            raise ValueError(f"the learner {name} was defined in a notebook or at a prompt: move it into a module")
        return learner_class(f"{_import_script(Path(script))}:{name}")
    return method


def _import_script(script: Path) -> str:
    """Returns the module's name. That is the file's, by which workers find it too, unless another module has it."""
    if str(script.parent) not in sys.path:
        sys.path.append(str(script.parent))
    name = script.stem
    found = name.isidentifier() and name != "__main__" and importlib.util.find_spec(name)
    if not found or found.origin != str(script):
        name = "script_" + hashlib.sha256(bytes(script)).hexdigest()[:12]
    if name not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(name, script)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except (Exception, SystemExit) as error:
            del sys.modules[name]
            raise ValueError(
                f"can't import the learner's script {script}: {type(error).__name__}: {error}. "
                'It must still be there, and train only under `if __name__ == "__main__":`'
            ) from error
    return name
