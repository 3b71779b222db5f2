"""How much of each track is played: all of it, the quick size, or what a budget of calls allows."""

from dataclasses import replace

from donburiko_experiments.benchmarks.entry import TrackEntry
from donburiko_experiments.benchmarks.suite import QUICK, QUICK_GAMES_IF_SLOW, TRACKS, Size, Track
from donburiko_experiments.grades.questions import LEAST_CALLS

_FEWEST_DEALS = 5


def size_of(track: Track, entry: TrackEntry, quick: bool, calls: int | None) -> Size:
    """`calls` is the track's share of the budget. The grade gets up to half, and the field the rest."""
    size = QUICK if quick else track.size
    if quick and entry.obstacle:
        size = replace(size, games=QUICK_GAMES_IF_SLOW)
    if not track.is_graded:
        size = replace(size, grade_calls=0)
    if calls is None:
        return size
    grade_calls = min(size.grade_calls, max(calls // 2, LEAST_CALLS * entry.entrant.calls_a_move))
    moves = (calls - grade_calls) // entry.entrant.calls_a_move
    games = min(size.games, moves // track.moves // _games_a_deal(track) * _games_a_deal(track))
    return replace(size, games=games, grade_calls=grade_calls, moves=moves)


def check_budget(calls: int, entries: list[tuple[str, TrackEntry]]) -> None:
    """Each track of each member gets an equal share."""
    least = len(entries) * max(_least_calls(TRACKS[name]) * entry.entrant.calls_a_move for name, entry in entries)
    if calls < least:
        raise ValueError(f"{calls:,} calls are too few for intervals: allow at least {least:,}, or name fewer tracks")


def needs(sizes: list[tuple[str, Size]], calls: int | None) -> str:
    """What a run says at its start."""
    games = sum(size.games for _, size in sizes)
    graded = sum(size.grade_calls for _, size in sizes)
    most = sum(size.games * TRACKS[name].moves for name, size in sizes) + graded
    limit = f"for up to about {most:,} moves" if calls is None else f"at most {calls:,} times"
    return f"The agent will be called {limit}: in {games:,} games, and {graded:,} times in solved positions."


def _games_a_deal(track: Track) -> int:
    return len(track.field) * track.rules.players


def _least_calls(track: Track) -> int:
    field = _FEWEST_DEALS * _games_a_deal(track) * track.moves
    return field + max(field, LEAST_CALLS) if track.is_graded else field
