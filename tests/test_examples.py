import runpy
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("example", ["acting_agent", "remembering_agent", "language_model", "live_model"])
def test_the_examples_reach_a_tournament(example, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [example, "4096"])
    runpy.run_path(str(ROOT / "experiments" / "examples" / f"{example}.py"), run_name="__main__")
    assert "Standings" in capsys.readouterr().out
