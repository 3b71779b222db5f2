import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import donburiko_env

PLAY = """
import hashlib
from donburiko_env import BatchEnv, Game, Rules
batch, digest = BatchEnv(Rules(total_points=100, goal=99), 3, seed=2**63 + 5, reward="margin"), hashlib.sha256()
for _ in range(150):
    rewards, _ = batch.step(batch.random_actions())
    world = Game.sample(batch.rules, batch.observations[0])
    digest.update(batch.observations.tobytes() + batch.masks.tobytes() + rewards.tobytes() + world.state().tobytes())
print(digest.hexdigest())
"""
SHOWDOWN = """
from donburiko_env import Game
game = Game("micro", decks=["1 2 3 4 5 -2 L"])
game.step("up 3 a"), game.step("take a")
print(game.points[1])
"""


def python(code, folder=None, **variables):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", code]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    ).stdout


@pytest.fixture
def package(tmp_path):
    source = Path(donburiko_env.__file__).parent
    return shutil.copytree(source, tmp_path / "donburiko_env", ignore=shutil.ignore_patterns("__pycache__"))


def test_the_kernels_give_the_same_results_uncompiled():
    assert python(PLAY, NUMBA_DISABLE_JIT="1") == python(PLAY)


@pytest.mark.slow
def test_an_edit_to_a_callee_in_another_file_is_not_hidden_by_the_cache(package):
    assert python(SHOWDOWN, package.parent) == "8\n"
    assert list(package.rglob("*.nbc"))
    scoring = package / "scoring.py"
    scoring.write_text(scoring.read_text().replace("return total if", "return 2 * total if"))
    assert python(SHOWDOWN, package.parent) == "12\n"


@pytest.mark.slow
def test_it_runs_where_no_cache_can_be_written(package):
    blocked = package / "__pycache__"
    blocked.touch()
    assert python(SHOWDOWN, package.parent, XDG_CACHE_HOME=str(blocked), HOME=str(blocked)) == "8\n"
    assert not list(package.parent.rglob("*.nbc"))
