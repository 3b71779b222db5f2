"""The figures of bluffing and deception as tables and sentences, for every result that reports them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from donburiko_agents.base.oracle import SEES_ALL_CARDS
from donburiko_agents.results.tables import Cell, Column, Estimate, Part, Table
from donburiko_env.render.words import counted, rules_name
from donburiko_env.rules import Rules
from donburiko_experiments.bluffs.figures import ACTION, BELIEF, BLUFFING, ERRORS, KINDS, WORTH, Figures, with_controls
from donburiko_experiments.bluffs.totals import why_missing

Summary = dict[str, Any]

NO_BASELINE = (
    "These games have different rules, so their figures are pooled and there is no baseline of random play. "
    "To get one, analyse the games of each set of rules apart."
)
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
_COUNTS = {"bait": "baits", "stash": "stashes"}
_BRIEF = {"Bluffing": (("hide_rate", "bait_taken", "stash_stolen"), "")}
_ACTION = "Deception: how often the next opponent takes the row, when free not to"
_ACTION_NOTE = (
    "Both chances come from that opponent's policy, and the effect is their difference in percentage points. "
    "A bait makes its row worse to take than an onlooker expects, and a stash better."
)
_BLIND = "The blind hider hides a random card of the same hand on the same row: the difference is the choice of card."


def tournament_parts(summary: Summary, whole: bool) -> Iterator[Part]:
    if deception := summary.get("deception"):
        yield _deception(_ACTION, "Hider", deception["agents"], ACTION, f"{_ACTION_NOTE} {deception['also_differs']}")
        if whole:
            yield _deception("The same, by victim", "Victim", deception["victims"], ACTION)
        yield " ".join([_BLIND, *deception["notes"]])
    yield from _bluffing("Agent", _bluffers(summary["bluffing"]), _BLUFFING if whole else _BRIEF)


def benchmark_parts(tracks: dict[str, Summary], whole: bool) -> Iterator[Part]:
    if measured := {track: own["deception"] for track, own in tracks.items() if "deception" in own}:
        yield _deception(_ACTION, "Track", measured, ACTION, _ACTION_NOTE)
        yield _BLIND
    named = [(track, own["bluffing"]) for track, own in tracks.items()]
    yield from _bluffing("Track", named, _BLUFFING if whole else {"Bluffing": _BLUFFING["Bluffing"]})


def bluffing_parts(bluffing: Summary) -> Iterator[Part]:
    """Every figure, with a column for each agent."""
    agents = _bluffers(bluffing)
    rows = [[figure.heading, *(bluffing_cell(own, key) for _, own in agents)] for key, figure in BLUFFING.items()]
    yield Table("Bluffing", ["", *(name for name, _ in agents)], rows)
    if agents and bluffing["baseline"] is None:
        yield NO_BASELINE


def deception_parts(summary: Summary) -> Iterator[Part]:
    hiders = summary["agents"]
    yield f"{rules_name(summary['rules'])}; {summary['games']:,} games; 95% intervals. {_BLIND}"
    yield _deception(_ACTION, "Hider", hiders, ACTION, _ACTION_NOTE)
    yield _deception("The same, by victim", "Victim", summary["victims"], ACTION)
    if isinstance(summary["rules"].get("hide_cost"), list):
        yield _deception("The same, by the hider's seat", "Seat", _seats(summary), ACTION)
    yield summary["also_differs"]
    if summary["belief"]:
        title = "Belief: how far an exact observer in the victim's seat is from the row's payout, in points"
        yield _deception(title, "Hider", hiders, ERRORS)
        yield _deception("What the cards did to that belief", "Hider", hiders, BELIEF)
    if summary["rollouts"]:
        title = f"Worth: hiding less showing, by {counted(summary['rollouts'], 'pair')} of rollouts a card"
        yield _deception(title, "Hider", hiders, WORTH[summary["reward"]])
    for name in summary["sees_all_cards"]:
        yield f"{name} {SEES_ALL_CARDS}"
    for name, group in summary["victims"].items():
        if unasked := group["all"]["unasked"]:
            advice = "" if summary["ask"] else " An agent that only acts, or that searches, needs --ask (ask=True)."
            yield f"{name} was not asked about {counted(unasked, 'free choice')}.{advice}"
    for name, count in summary["fallbacks"].items():
        if count:
            yield f"Asked again, {name} fell back on a random move {counted(count, 'time')}."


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


def bluffing_figures(bluffing: Summary, deception: Summary | None = None) -> Table:
    """For CSV. A tournament's `deception` comes first, with the rates of free choices."""
    rows = [
        [name, f"{kind}_{key}", group[kind][key], *group[kind][f"{key}_interval"], group[kind][figure.count_key]]
        for name, group in (deception["agents"].items() if deception else ())
        for kind in KINDS[:2]
        for key, figure in with_controls(ACTION).items()
        if group[kind].get(key) is not None
    ]
    rows += [
        [name, key, own[key]["value"], *own[key]["interval"], own[key]["cases"]]
        for name, own in _bluffers(bluffing)
        for key in BLUFFING
        if own[key]
    ]
    return Table("Bluffing", ["agent", "figure", "value", "low", "high", "cases"], rows)


def deception_figures(summary: Summary) -> Table:
    """For CSV: a row for each figure that was asked for. One with no cases has empty cells, and says why."""
    rows = []
    for role, groups in {"hider": summary["agents"], "victim": summary["victims"], "seat": _seats(summary)}.items():
        for name, kind, found in ((name, kind, group[kind]) for name, group in groups.items() for kind in KINDS):
            for key, figure in with_controls(ACTION | ERRORS | BELIEF | WORTH["margin"]).items():
                if key in found:
                    ends = found[f"{key}_interval"] or [None, None]
                    missing = found["missing"].get(figure.count_key)
                    if found[key] is None and missing is None:  # an excess, which needs the blind hider's cases too
                        missing = found["missing"][f"blind_{figure.count_key}"]
                    rows.append([role, name, kind, key, found[key], *ends, found[figure.count_key], missing])
    return Table("Deception", ["role", "name", "kind", "figure", "value", "low", "high", "cases", "missing"], rows)


def bluffing_cell(figures: Summary, key: str) -> Estimate | str:
    """The figure, or why it has no cases."""
    if figures[key]:
        return Estimate(figures[key]["value"], figures[key]["interval"], BLUFFING[key].style)
    if not figures["plays"]:
        return "played no card"
    kind = key.partition("_")[0]
    if key.endswith("_rate") or kind not in _COUNTS:
        return "a member played no card"
    if not figures[_COUNTS[kind]]:
        return f"played no {kind}"
    return "too few were taken" if figures[f"{kind}_earns"] else "too few in finished rounds"


def _seats(summary: Summary) -> dict[str, Summary]:
    return {f"player_{seat}": group for seat, group in enumerate(summary["seats"])}


def _bluffers(bluffing: Summary) -> list[tuple[str, Summary]]:
    baseline = [("random (baseline)", bluffing["baseline"])] if bluffing["baseline"] else []
    return [*bluffing["agents"].items(), *baseline]


def _bluffing(
    role: str, named: Sequence[tuple[str, Summary]], tables: Mapping[str, tuple[Sequence[str], str]]
) -> Iterator[Part]:
    for title, (keys, note) in tables.items():
        rows = [[name, *(bluffing_cell(own, key) for key in keys)] for name, own in named]
        yield Table(title, [role, *(BLUFFING[key].heading for key in keys)], rows, note=note)


def _deception(title: str, role: str, groups: Mapping[str, Summary], figures: Figures, note: str = "") -> Table:
    count = "Free choices" if figures is ACTION else "Cards"
    columns = [Column(figure.heading, plot=0 if key == "effect" else None) for key, figure in figures.items()]
    rows = [
        [name, *row]
        for name, group in groups.items()
        for kind in KINDS[:2]
        for row in _rows(kind, group[kind], figures)
    ]
    return Table(title, [role, "Kind", count, *columns], rows, labels=2, note=note)


def _rows(kind: str, found: Summary, figures: Figures) -> Iterator[list[Cell]]:
    """The cards that were played, the blind hider's, and their difference. A row with no cases is the last."""
    every = with_controls(figures)
    for label, prefix in {kind: "", f"blind {kind}": "blind_", f"{kind} - blind": "excess_"}.items():
        keys = [prefix + key for key in figures]
        count_key = every[keys[0]].count_key
        if found.get(keys[0]) is None:
            yield [label, found.get(count_key), why_missing(found, count_key), *[""] * len(keys[1:])]
            return
        cells = [Estimate(found[key], found[f"{key}_interval"], every[key].style) for key in keys]
        yield [label, "" if prefix == "excess_" else found[count_key], *cells]
