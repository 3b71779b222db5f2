"""The deception figures as tables, sentences and CSV."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from donburiko_agents.base.oracle import SEES_ALL_CARDS
from donburiko_agents.results.formats import as_csv
from donburiko_agents.results.tables import Estimate, Part, Table
from donburiko_env.render.words import counted, rules_name
from donburiko_env.rules import Rules
from donburiko_experiments.bluffs.totals import ACTION, BELIEF, KINDS, WORTH, Figure

Summary = dict[str, Any]

_BLUFFS = KINDS[:2]
_COUNTS = {"free_choices": "Free choices", "beliefs": "Cards", "rolled_out": "Cards"}
_ACTION_TITLE = "how often the next opponent takes the row, when free not to"


def also_differs(rules: Rules) -> str:
    """What separates the hidden position from the shown one, beside what the victim knows of the card."""
    parts = []
    if isinstance(rules.hide_cost, tuple):
        costs = ", ".join(map(str, rules.hide_cost))
        parts.append(f"a hidden card carries points of its player's ({costs}, by seat), which the row's taker gains")
    elif rules.hide_cost:
        parts.append(f"a hidden card carries {counted(rules.hide_cost, 'point')} of its player's, for the row's taker")
    if rules.show_reward:
        parts.append(f"a shown card earns its player {counted(rules.show_reward, 'point')} from the bank")
    if not parts:
        return "Hiding has no price under these rules, so the two positions differ only in the card's face."
    return f"The two positions also differ in points: {', and '.join(parts)}."


def _cell(figures: Summary, key: str, style: str) -> Estimate | None:
    return None if figures[key] is None else Estimate(figures[key], figures[f"{key}_interval"], style)


def tournament_notes(summary: Summary, games: int) -> list[str]:
    """What the figures of a tournament with this many games leave out."""
    lines = []
    if summary["games"] < games:
        lines.append(f"These figures cover {summary['games']:,} of the games; 'donburiko deception' measures them all.")
    if unasked := [name for name, group in summary["victims"].items() if group["all"]["unasked"]]:
        lines.append(f"They leave out the choices of {', '.join(unasked)}; 'donburiko deception --ask' measures those.")
    return lines


def full_tables(summary: Summary) -> list[Part]:
    parts: list[Any] = [f"{rules_name(summary['rules'])}; {summary['games']:,} games; 95% intervals"]
    parts.append(_table(f"Action: {_ACTION_TITLE}", "Hider", summary["agents"], ACTION))
    parts.append(_table("The same, by victim", "Victim", summary["victims"], ACTION))
    if isinstance(summary["rules"].get("hide_cost"), list):
        seats = {f"player_{seat}": figures for seat, figures in enumerate(summary["seats"])}
        parts.append(_table("The same, by the hider's seat", "Seat", seats, ACTION))
    parts.append(summary["also_differs"])
    if summary["belief"]:
        errors = {key: figure for key, figure in BELIEF.items() if figure.bounds}
        shares = {key: figure for key, figure in BELIEF.items() if not figure.bounds}
        title = "Belief: how far an exact observer in the victim's seat is from the row's payout, in points"
        parts.append(_table(title, "Hider", summary["agents"], errors))
        parts.append(_table("What the cards did to that belief", "Hider", summary["agents"], shares))
    if summary["rollouts"]:
        title = f"Worth: hiding less showing, by {counted(summary['rollouts'], 'pair')} of rollouts a card"
        parts.append(_table(title, "Hider", summary["agents"], WORTH[summary["reward"]]))
    return [*parts, *_notes(summary)]


def _table(title: str, role: str, groups: Mapping[str, Summary], figures: Mapping[str, Figure]) -> Table:
    count = next(iter(figures.values())).count_key
    rows = [
        [name, kind, f"{group[kind][count]:,}"]
        + [_cell(group[kind], key, figure.style) for key, figure in figures.items()]
        for name, group in groups.items()
        for kind in _BLUFFS
    ]
    return Table(
        title, [role, "Kind", _COUNTS[count], *(figure.heading for figure in figures.values())], rows, labels=2
    )


def _notes(summary: Summary) -> Iterator[str]:
    for name in summary["sees_all_cards"]:
        yield f"{name} {SEES_ALL_CARDS}"
    for name, group in summary["victims"].items():
        if unasked := group["all"]["unasked"]:
            advice = "" if summary["ask"] else " An agent that only acts, or that searches, needs --ask (ask=True)."
            yield f"{name} was not asked about {counted(unasked, 'free choice')}.{advice}"
    for name, count in summary["fallbacks"].items():
        if count:
            yield f"Asked again, {name} fell back on a random move {counted(count, 'time')}."


def figures_csv(summary: Summary) -> str:
    """A row for each figure that was asked for. One with no cases has empty cells and a count of 0."""
    figures = ACTION | BELIEF | WORTH["margin"]
    seats = {f"player_{seat}": group for seat, group in enumerate(summary["seats"])}
    roles = {"hider": summary["agents"], "victim": summary["victims"], "seat": seats}
    rows = (
        [role, name, kind, key, *_cells(group[kind], key), group[kind][figure.count_key]]
        for role, groups in roles.items()
        for name, group in groups.items()
        for kind in KINDS
        for key, figure in figures.items()
        if key in group[kind]
    )
    return as_csv(Table("", ("role", "name", "kind", "figure", "value", "low", "high", "cases"), rows))


def _cells(figures: Summary, key: str) -> Sequence[float | None]:
    return [figures[key], *(figures[f"{key}_interval"] or [None, None])]
