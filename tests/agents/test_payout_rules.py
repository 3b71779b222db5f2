"""A rule about payouts is written in `core/` alone, and the features and agents follow it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import donburiko_env
from tests.helpers import ROOT

USUAL = "return total if total <= target else target - total"
CHANGED = "return total + 3 * (total == target) if total <= target else 2 * (target - total)"

# Row a is a Donburiko, which now pays 9. Row b is 2 over, which now costs 4.
CHECK = """
import numpy as np
from donburiko_agents import featurize, load
from donburiko_agents.networks.features import FEATURES
from donburiko_agents.networks.lookahead import LOOKAHEAD, look_ahead
from donburiko_agents.networks.row_features import describe
from donburiko_agents.networks.row_layout import ROW
from donburiko_agents.search.default_policy import estimated_payouts
from donburiko_env import Game, Rules, action_number

rules = Rules.preset("mini", goal=30)
game = Game(rules, decks=["4 5 2 1 3 -2 L"])
game.step("up 2 a")
game.step("up 3 b")
seen, mask = game.observation(0)[None], game.observe(0)["action_mask"][None]
flat = featurize(seen, rules).view(FEATURES)[0, 0]
features = describe(rules, seen)
judged = features.rows.view(ROW)["judged"][0, :, 0]
ahead = look_ahead(rules, seen, features).view(LOOKAHEAD)["mean"][features.columns[:, 0] >= action_number("take a"), 0]
print(np.round([3 * flat["payout"][:2], 3 * judged[:, 0], 4 * ahead[:, 5], estimated_payouts(rules)[[6, 8]]]).tolist())
print([(flat["six"][:2] / 2).tolist(), (judged[:, 1] / 2).tolist()], 4 * ahead[0, 0])
print([int(load(name, rules).policy(seen, mask).argmax()) == action_number("take a") for name in ("greedy", "honest")])
before = game.points[0]
game.step("take a")
print(game.points[0] - before)
"""


def test_features_and_agents_follow_a_payout_that_only_core_knows(tmp_path):
    source = Path(donburiko_env.__file__).parent
    copy = shutil.copytree(source, tmp_path / source.name, ignore=shutil.ignore_patterns("__pycache__"))
    scoring = copy / "core" / "scoring.py"
    scoring.write_text(scoring.read_text().replace(USUAL, CHANGED))
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "PYTHONPATH": str(ROOT / "agents")}
    run = subprocess.run([sys.executable, "-c", CHECK], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.stdout.splitlines() == [
        str([[9.0, -4.0]] * 4),
        "[[1.0, 0.0], [1.0, 0.0]] 9.0",
        "[True, True]",
        "9",
    ], run.stderr
