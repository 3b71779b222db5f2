"""The standings as a LaTeX table."""

import json
from typing import Any

from donburiko_experiments.output.figures import challenger, estimate, number, ranked, run_line, unit

VERSION = 1
_ESCAPES = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`-"}  # these could extend the row break before them, or form ligatures
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def escape(text: str) -> str:
    r"""
    >>> print(escape("a_b%"))
    a\_b\%
    """
    return "".join(sign if sign.isprintable() else " " for sign in text).translate(_ESCAPES)


def standings_latex(summary: dict[str, Any]) -> str:
    rows = [
        (name, agent, _math(agent["rating"], agent["rating_interval"], "rating")) for name, agent in ranked(summary)
    ]
    rows += [(f"{name} (group of {len(group['members'])})", group, "") for name, group in summary["groups"].items()]
    weights = {name: agent["sha256"] for name, agent in summary["agents"].items() if agent["sha256"]}
    facts = {"version": VERSION} | {key: summary[key] for key in ("rules", "seed", "versus", "versions")}
    caption = f"Donburiko: {run_line(summary)}. The fair share is {number(summary['fair_share'], 'share')}."
    heading, rating_heading = "Agent", "Rating"
    if summary["versus"]:
        first, cells = challenger(summary)
        ratings = {name: rating for name, _, rating in rows}
        heading, rating_heading = "Opponent", "Opponent's rating"
        rows = [(rival, cell, ratings[rival]) for rival, cell in cells.items()]
        caption = f"The win share and margin of {first} against a table of each opponent. {caption}"
    if summary["changes"]:
        caption += f" Some games were played before a change to {'; '.join(summary['changes'])}."
    caption += f" Intervals are 95%, over {unit(summary)[1]}."
    if summary["groups"] and not summary["versus"]:
        caption += " A group's also covers the spread between its members."
    lines = [
        *(f"% {key}: {json.dumps(value)}" for key, value in (facts | {"weights": weights}).items()),
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{escape(caption)}}}",
        r"  \begin{tabular}{lrrr}",
        r"    \hline",
        rf"    {heading} & Win share (\%) & Point margin & {rating_heading} \\",
        r"    \hline",
        *(
            rf"    {escape(name)} & {_math(row['win_share'], row['interval'], 'share')} & "
            rf"{_math(row['margin'], row['margin_interval'], 'points')} & {rating} \\"
            for name, row, rating in rows
        ),
        r"    \hline",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _math(value: float, interval: list[float] | None, style: str) -> str:
    return "$" + estimate(value, interval, style).replace("%", "").replace(" [", r"\ [") + "$"
