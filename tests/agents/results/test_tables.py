"""One table, in each format."""

import csv
import io
from xml.etree import ElementTree

from donburiko_agents.results.display import Displayed
from donburiko_agents.results.formats import as_csv, as_html, as_latex, as_markdown
from donburiko_agents.results.tables import Bold, Column, Estimate, Table

NAME = "=<i>a|b_$"
TABLE = Table(
    "Takes",
    [
        Column("Agent", "agent"),
        Column("Kind"),
        Column("Taken", "taken", interval=True, plot=0.5),
        Column("Cases"),
        Column(key="seed"),
    ],
    [[NAME, "bait", Estimate(0.5321, [0.51, 0.554], "share"), 1200, 7], ["b", "stash", None, 0, 7]],
    labels=2,
    note="Higher is better.",
)


class Result(Displayed):
    def parts(self):
        return [TABLE, Table("Nothing", ["Agent"], []), Bold("The end.")]


def test_a_terminal_shows_the_columns_with_headings_and_no_empty_table():
    assert [line.split() for line in str(Result()).splitlines() if line.strip("-")] == [
        ["Takes"],
        ["Agent", "Kind", "Taken", "Cases"],
        [NAME, "bait", "53.2%", "[51.0,", "55.4]", "1,200"],
        ["b", "stash", "-", "0"],
        ["The", "end."],
    ]


def test_csv_has_the_columns_with_keys_unrounded():
    assert list(csv.reader(io.StringIO(as_csv(TABLE)))) == [
        ["agent", "taken", "taken_low", "taken_high", "seed", "version"],
        [f"'{NAME}", "0.5321", "0.51", "0.554", "7", "1"],
        ["b", "", "", "", "7", "1"],
    ]


def test_latex_moves_the_per_cent_sign_to_the_heading():
    lines = [line.strip() for line in as_latex(TABLE).splitlines()]
    assert lines[2:4] == [r"\caption{Takes. Higher is better.}", r"\begin{tabular}{llrr}"]
    assert lines[5] == r"Agent & Kind & Taken (\%) & Cases \\"
    assert lines[7] == r"=\textless{}i\textgreater{}a\textbar{}b\_\$ & bait & $53.2\ [51.0, 55.4]$ & 1,200 \\"


def test_markdown_keeps_a_name_as_text():
    assert as_markdown([TABLE]).splitlines()[4:7] == [
        "| Agent | Kind | Taken | Cases |",
        "| --- | --- | --: | --: |",
        "| =&#60;i&#62;a&#124;b&#95;&#36; | bait | 53.2% [51.0, 55.4] | 1,200 |",
    ]


def test_a_page_keeps_a_rows_labels_in_one_cell_and_plots_its_estimates():
    page = ElementTree.fromstring(f"<div>{as_html([TABLE], page=True)}</div>")
    _, first, second = page.iter("tr")
    assert ["".join(cell.itertext()) for cell in first] == [f"{NAME}, bait", "53.2% [51.0, 55.4]", "", "1,200"]
    assert first.find(".//circle").get("cx") == f"{3 + 94 * 0.0321 / 0.054:.2f}%"
    assert second.find(".//circle") is None
