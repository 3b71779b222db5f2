"""A recorded game, told move by move."""

from donburiko_env.history import Deal, Event, Play
from donburiko_env.records import GameRecord
from donburiko_env.render.words import event_in_words


def story(record: GameRecord, seat: int | None = None) -> str:
    """As one seat saw it; or with no seat, showing every hand and hidden card."""
    game = record.replay()
    seats = range(record.rules.players) if seat is None else [seat]
    lines = [f"Player {player} is {name}." for player, name in enumerate(record.agents or ())]
    for views in zip(*map(game.history, seats), strict=True):
        event: Event = views[0]
        if isinstance(event, Deal) and event.round > len(record.decks):
            break
        if isinstance(event, Play) and seat is None:
            event = views[event.player]
        lines.append(("" if isinstance(event, Deal) else "  ") + event_in_words(event, seat))
        if isinstance(event, Deal) and seat is None:
            lines += [f"  Player {player} is dealt {', '.join(view.hand)}." for player, view in enumerate(views)]
    if game.round <= len(record.decks):
        lines.append(game.render(seat))
    if not game.is_over:
        lines.append(f"The record stops before the end of the game, with points {game.points}.")
    return "\n".join(lines)
