"""An error names the true cause, and names it before the work begins."""

from unittest import mock

import pytest

from donburiko_experiments import read_config, sweep
from donburiko_experiments.sweeps.run import read_sweep
from tests.helpers import donburiko

AGENTS = 'agents = ["honest", "random"]\n'


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "c.toml").write_text(text)
        return tmp_path / "c.toml"

    return write


@pytest.mark.parametrize(
    ("read", "text", "table"),
    [
        (read_config, '[agents]\na = "honest"', "agents"),
        (read_config, f"{AGENTS}[rules]", "rules"),
        (read_config, f"{AGENTS}[groups]", "groups"),
        (read_sweep, "\n[variants.a]", "variants.a"),
    ],
)
def test_a_setting_below_a_table_is_told_to_go_above_it(written, read, text, table):
    with pytest.raises(ValueError, match=rf"line 3: games is inside the table \[{table}\], but belongs above it"):
        read(written(f"{text}\ngames = 100"))


def test_an_entrant_may_have_a_settings_name(written):
    assert list(read_config(written('[agents]\ngames = "honest"\nseed = "random"'))["agents"]) == ["games", "seed"]


def test_a_whole_number_may_have_an_exponent(written):
    assert repr(read_config(written(f"{AGENTS}games = 1e4"))["games"]) == "10000"
    with pytest.raises(ValueError, match="games must"):
        read_config(written(f"{AGENTS}games = 1.5"))


def test_a_bare_memory_error_gets_a_reason():
    with mock.patch("donburiko_experiments.tournaments.run.enter_by_label", side_effect=MemoryError):
        run = donburiko("tournament", "honest", "random")
    assert run.status == 1
    assert "error: there is not enough memory" in run.err


@pytest.mark.slow
def test_a_sweep_checks_its_last_variant_before_it_trains_the_first(written, tmp_path):
    path = written('rules = "micro"\nsteps = 1\nwidth = 16\n[variants.good]\n[variants.bad]\nstart = "honest"')
    with mock.patch("donburiko_agents.train") as train, pytest.raises(ValueError, match="in the run bad"):
        sweep(path, tmp_path / "run")
    assert not train.called
    assert not (tmp_path / "run").exists()
