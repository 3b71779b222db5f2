"""Results in a notebook, and on streams that know no Unicode."""

import json
import os
import re
import subprocess
from xml.etree import ElementTree

import pytest

from donburiko_agents import exploitability, solve
from donburiko_agents.results.tables import Estimate
from donburiko_env import Game, write_records
from donburiko_experiments import bluffing, tournament
from tests.helpers import COMMAND, donburiko

NAME = "<b>$mine$ & co"


@pytest.fixture(scope="module")
def result():
    return tournament({NAME: "bluffer", "honest": "honest", "random": "random"}, "duel", games=60, records=True)


def rows(shown):
    page = ElementTree.fromstring(shown._repr_html_().replace("<br>", " "))
    return [[cell.text or "" for cell in row] for row in page.iter("tr")]


def test_a_notebook_shows_a_tournaments_figures_under_the_names_as_given(result):
    mine = result.to_dict()["agents"][NAME]
    assert [NAME, str(Estimate(mine["win_share"], mine["interval"], "share"))] in [row[:2] for row in rows(result)]


def test_a_notebook_shows_the_bluffing_figures(result):
    summary = bluffing(result.records())
    headings, hidden, *_ = rows(summary)
    rate = summary.agents[NAME]["hide_rate"]
    assert hidden[headings.index(NAME)] == str(Estimate(rate["value"], rate["interval"], "share"))


def test_a_notebook_shows_the_solvers_results():
    solution, gap = solve("micro", target=0.01, honest=[1]), exploitability("honest", "micro")
    assert ["Value for seat 0", f"{solution.value:+.6f}"] in rows(solution)
    assert ["Seat 1", "may not hide"] in rows(solution)
    assert rows(gap)[2][:3] == ["player_1", f"{gap.values[1]:+.6f}", f"{gap.best_response_values[1]:+.6f}"]
    assert gap.mistakes[0].better in gap._repr_html_()


def test_printed_results_are_ascii(result):
    for shown in (result, bluffing(result.records())):
        assert NAME in str(shown)
        assert str(shown).isascii()
    assert Game().render(0).isascii()


@pytest.mark.parametrize(
    "arguments", ["--help", "tournament honest random --rules duel --games 60", "exploit honest", "replay games.jsonl"]
)
def test_piped_output_is_plain_text_even_without_unicode(arguments, result, tmp_path):
    write_records(tmp_path / "games.jsonl", list(result.records())[:1])
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    run = subprocess.run([*COMMAND, *arguments.split()], cwd=tmp_path, env=ascii_only, capture_output=True, check=True)
    assert run.stdout.isascii()
    assert run.stdout.count(b"\n") > 5
    assert not any(mark in run.stdout + run.stderr for mark in (b"\x1b", b"\\u", b"\\x"))


def test_json_survives_any_encoding(tmp_path):
    (tmp_path / "c.toml").write_text('rules = "micro"\nagents = {"\u00e9" = "honest", b = "random"}', encoding="utf-8")
    command, latin = [*COMMAND, "tournament", "--config", "c.toml", "--json"], {"PYTHONIOENCODING": "latin-1"}
    assert "\u00e9" in json.loads(subprocess.check_output(command, cwd=tmp_path, env=os.environ | latin))["agents"]


def test_the_help_groups_the_commands_by_what_they_are_for():
    sections = {part.split(":")[0]: re.findall(r"(?m)^  (\w+)", part) for part in donburiko("--help").out.split("\n\n")}
    assert (sections["Play"], sections["Train"]) == (["play", "serve"], ["demo", "train", "solve", "positions"])
