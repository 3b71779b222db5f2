"""Which seat of a record was a person's. A record keeps only names, so this is a guess."""

from collections.abc import Container

from donburiko_agents.entrants import SCRIPTED, tidy_name, without_suffixes
from donburiko_env import GameRecord

PERSON = "human"  # the name of one who gives none


def person_in(record: GameRecord, agents: Container[str] = ()) -> int | None:
    """The only seat called `human`, or else the only one whose name is neither among `agents` nor like an agent's."""
    names = record.agents or ()
    seats = [seat for seat, name in enumerate(names) if name == PERSON] or [
        seat for seat, name in enumerate(names) if name not in agents and not _like_an_agent(name)
    ]
    return seats[0] if len(seats) == 1 else None


def _like_an_agent(name: str) -> bool:
    name = without_suffixes(tidy_name(name))
    return name in (*SCRIPTED, "champion", "search") or ":" in name or name.endswith((".safetensors", ".zip"))
