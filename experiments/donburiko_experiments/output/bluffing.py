"""The tables of bluffing and deception in a tournament's report and a benchmark's."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from donburiko_agents.results.tables import Cell, Column, Estimate, Part, Table
from donburiko_experiments.bluffs.counts import FIGURES
from donburiko_experiments.bluffs.totals import ACTION

Summary = dict[str, Any]

NO_BASELINE = (
    "These games have different rules, so their figures are pooled and there is no baseline of random play. "
    "To get one, analyse the games of each set of rules apart."
)
_BRIEF = ("hide_rate", "bait_taken", "stash_stolen")
_BLUFFING = {
    "Bluffing": (
        ("hide_rate", "bait_rate", "stash_rate", "information"),
        "Shares of the cards played. Bits are the mutual information between a card and whether it is hidden.",
    ),
    "Baits": (
        ("bait_taken", "bait_taker_gains", "bait_earns"),
        "How often another player takes the row at any time in the round, by choice or not, and what that take gains "
        "them. A bluff earns the change in its player's point margin from then to the end of the round.",
    ),
    "Stashes": (("stash_stolen", "stash_thief_gains", "stash_collected", "stash_earns"), ""),
}
_DECEPTION = "Deception: how often the next opponent takes the row, when free not to"
_DECEPTION_NOTE = (
    "Both chances come from that opponent's policy, and the effect is their difference in percentage points. "
    "A bait makes its row worse to take than an onlooker expects, and a stash better."
)


def tournament_parts(summary: Summary, whole: bool) -> Iterator[Part]:
    if deception := summary.get("deception"):
        yield _deception(_DECEPTION, "Hider", deception["agents"], f"{_DECEPTION_NOTE} {deception['also_differs']}")
        if whole:
            yield _deception("The same, by victim", "Victim", deception["victims"])
        yield " ".join(deception["notes"])
    for title, (keys, note) in (_BLUFFING if whole else {"Bluffing": (_BRIEF, "")}).items():
        yield _bluffing(title, "Agent", _bluffers(summary["bluffing"]), keys, note)


def benchmark_parts(tracks: dict[str, Summary], whole: bool) -> Iterator[Part]:
    measured = {track: own["deception"] for track, own in tracks.items() if "deception" in own}
    yield _deception(_DECEPTION, "Track", measured, _DECEPTION_NOTE)
    for title, (keys, note) in list(_BLUFFING.items())[: None if whole else 1]:
        yield _bluffing(title, "Track", [(track, own["bluffing"]) for track, own in tracks.items()], keys, note)


def bluffing_parts(bluffing: Summary) -> Iterator[Part]:
    """Every figure, with a column for each agent."""
    agents = _bluffers(bluffing)
    rows = [[FIGURES[key][0], *(bluffing_cell(figures, key) for _, figures in agents)] for key in FIGURES]
    yield Table("Bluffing", ["", *(name for name, _ in agents)], rows)
    if agents and bluffing["baseline"] is None:
        yield NO_BASELINE


def bluffing_figures(bluffing: Summary, deception: Summary | None = None) -> Table:
    """For CSV. A tournament's `deception` comes first, with the rates of free choices."""
    rows = [
        [name, f"{kind}_{key}", group[kind][key], *group[kind][f"{key}_interval"], group[kind]["free_choices"]]
        for name, group in (deception["agents"].items() if deception else ())
        for kind in ("bait", "stash")
        for key in ACTION
        if group[kind]["free_choices"]
    ]
    rows += [
        [name, key, figures[key]["value"], *figures[key]["interval"], figures[key]["cases"]]
        for name, figures in _bluffers(bluffing)
        for key in FIGURES
        if figures[key]
    ]
    return Table("Bluffing", ["agent", "figure", "value", "low", "high", "cases"], rows)


def bluffing_cell(figures: Summary, key: str) -> Estimate | None:
    return Estimate(figures[key]["value"], figures[key]["interval"], FIGURES[key][1]) if figures[key] else None


def _bluffers(bluffing: Summary) -> list[tuple[str, Summary]]:
    baseline = [("random (baseline)", bluffing["baseline"])] if bluffing["baseline"] else []
    return [*bluffing["agents"].items(), *baseline]


def _bluffing(title: str, role: str, named: Iterable[tuple[str, Summary]], keys: Sequence[str], note: str) -> Table:
    rows = [[name, *(bluffing_cell(own, key) for key in keys)] for name, own in named]
    return Table(title, [role, *(FIGURES[key][0] for key in keys)], [row for row in rows if any(row[1:])], note=note)


def _deception(title: str, role: str, groups: dict[str, Summary], note: str = "") -> Table:
    def cells(own: Summary) -> Iterator[Cell]:
        for key, figure in ACTION.items():
            yield None if own[key] is None else Estimate(own[key], own[f"{key}_interval"], figure.style)

    rows = [
        [name, kind, group[kind]["free_choices"], *cells(group[kind])]
        for name, group in groups.items()
        for kind in ("bait", "stash")
    ]
    columns = [Column(figure.heading, plot=0 if key == "effect" else None) for key, figure in ACTION.items()]
    return Table(title, [role, "Kind", "Free choices", *columns], rows, labels=2, note=note)
