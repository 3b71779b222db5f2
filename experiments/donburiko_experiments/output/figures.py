"""What the tables of several kinds of result have in common."""

import re
from typing import Any

from donburiko_agents.results.tables import Estimate

FEW_DEALS = 30


def scores(figures: dict[str, Any]) -> list[Estimate]:
    """The win share and the point margin."""
    return [
        Estimate(figures["win_share"], figures["interval"], "share"),
        Estimate(figures["margin"], figures["margin_interval"], "points"),
    ]


def full_name(label: str, cited: dict[str, Any]) -> str:
    """The label, with the generation of a champion that it doesn't give. `cited` is what a result says of the agent.

    >>> full_name("champion+honest", {"source": "champion:3+honest"}), full_name("mine", {"source": "champion:3"})
    ('champion:3+honest', 'mine')
    """
    named = re.match(r"champion:(\d+)", cited["source"])
    generation = named[1] if named else cited.get("generation")  # older results cite a bare `champion`
    return re.sub(r"(?i)^\s*champion(?=\s*([+#]|$))", f"champion:{generation}", label) if generation else label
