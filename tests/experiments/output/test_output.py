import csv
import html.parser
import io
import json
import re

import pytest

from donburiko_experiments import BenchmarkResult, tournament
from tests.helpers import STORED

NAMES = ["<script>alert(1)</script>", "=1+1", "a_b%", "[/bold]\\$x\x1b[2J", '@"é",\nx']


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    agents = dict(zip(NAMES, ["honest", "bluffer", "greedy", "random", "random"], strict=True))
    return tournament(agents, "duel", 200, groups={"-<b>": NAMES[:2]}, records=True, out=folder), folder


def test_names_stay_text_in_the_report_which_fetches_nothing(run):
    tags, attributes, text, parser = set(), set(), [], html.parser.HTMLParser()
    parser.handle_starttag = lambda tag, found: (tags.add(tag), attributes.update(found))
    parser.handle_data = text.append
    parser.feed((run[1] / "report.html").read_text(encoding="utf-8"))
    assert set(NAMES) <= set(text)
    assert not tags & {"script", "b", "img", "iframe"}
    assert {value for name, value in attributes if name in ("href", "src")} == {"data:,"}
    assert {"Standings", "Head to head", "Paired differences", "Seats", "Bluffing"} <= {
        one.split(":")[0] for one in text
    }


def test_names_stay_text_in_every_spreadsheet(run):
    sheets = {
        path.name: list(csv.DictReader(io.StringIO(path.read_bytes().decode("utf-8-sig"))))
        for path in run[1].glob("*.csv")
    }
    assert len(sheets) == 5
    for rows in sheets.values():
        assert {"'=1+1", "'" + NAMES[4], NAMES[0]} <= {row["agent"] for row in rows}
    row = next(row for row in sheets["standings.csv"] if row["agent"] == "'" + NAMES[4])
    assert float(row["margin"]) == run[0].to_dict()["agents"][NAMES[4]]["margin"] < 0
    assert json.loads(row["rules"]) == run[0].to_dict()["rules"]


def test_names_stay_text_in_latex_and_the_terminal(run):
    latex = run[0].to_latex()
    assert all(part in latex for part in (r"a\_b\% &", r"\textless{}script", r"{[}/bold{]}\textbackslash{}\$x "))
    assert "[/bold]\\$x\\x1b[2J" in str(run[0])


def test_the_json_is_the_dict(run):
    assert json.loads((run[1] / "result.json").read_text()) == run[0].to_dict()


@pytest.mark.parametrize(("agents", "games"), [(["honest"], 5), (["honest", "random"], 1)])
def test_the_smallest_tournaments_can_be_shown(agents, games, tmp_path):
    result = tournament(agents, "micro", games)
    result.save(tmp_path)
    assert "the intervals are rough" in str(result)
    assert "the intervals are rough" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tables_give_a_champions_generation_and_spreadsheets_its_label():
    result = tournament(["champion", "honest"], "duel", 20)
    name = f"champion:{result.to_dict()['agents']['champion']['generation']}"
    for shown in (str(result), result.to_html(), result.to_latex()):
        assert name in shown
        assert not re.search(r"champion(?!:)", shown)
    assert {row["agent"] for row in csv.DictReader(io.StringIO(result.to_csv()))} == {"champion", "honest"}


def test_a_report_leaves_out_tables_that_have_no_rows():
    summary = BenchmarkResult.load(STORED / "benchmark-1").to_dict()
    page = BenchmarkResult(summary | {"tracks": {}, "skipped": {"duel": "it has no weights"}}).to_html()
    assert "it has no weights" in page
    assert "<table" not in page


def test_a_row_with_no_cases_says_why():
    page = tournament(["honest", "random"], "mini", 40).to_html()
    for heading, reason in [("Bait taken", "played no bait"), ("Stash stolen", "played no stash")]:
        rows = page.partition(heading)[2].partition("</table>")[0].split("<tr")[1:]
        assert [reason in row for row in rows] == [True, False, False]
        assert "honest" in rows[0]
        assert ">-<" not in rows[0]
