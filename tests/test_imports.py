import ast
import subprocess
import sys
from pathlib import Path

import donburiko_agents
import donburiko_env
import donburiko_experiments

TORCH = {"torch", "stable_baselines3", "sb3_contrib"}


def imports(package):
    for path in Path(package.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                yield from ((path, name.partition(".")[0]) for name in names)


def test_imports_run_one_way_and_only_training_imports_torch():
    assert not {name for _, name in imports(donburiko_env)} & {"donburiko_agents", "donburiko_experiments", *TORCH}
    assert "donburiko_experiments" not in {name for _, name in imports(donburiko_agents)}
    users = {
        path.relative_to(Path(package.__file__).parent).parts[0]
        for package in (donburiko_agents, donburiko_experiments)
        for path, name in imports(package)
        if name in TORCH
    }
    assert users == {"training"}


def test_importing_loads_nothing_heavy():
    code = "import sys, donburiko_experiments.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "donburiko_env" in loaded
    assert not {*TORCH, "matplotlib", "jinja2", "ray", "jax", "pygame", "pyspiel"} & set(loaded)
