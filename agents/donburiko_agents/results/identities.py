"""Stored identities of agents, and how two of them differ."""

import json
import re
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

Identity = dict[str, Any]  # flat JSON, in which the key "base.weights" is the "weights" of the agent's `base`

NAME_THE_AGENT = "give it a name, as some text in its attribute `identity`"
_ROUNDING = 1e-6  # what another machine's arithmetic may change


class Identified(Protocol):
    """As much of an entrant as a run's folder keeps."""

    @property
    def identity(self) -> Identity: ...

    @property
    def generation(self) -> int | None: ...

    def cited(self) -> dict[str, Any]: ...


def stored(entrant: Identified) -> Identity:
    cited = entrant.cited()
    return entrant.identity | {"source": cited["source"], "sha256": cited["sha256"]}


def differences(was: Identity, now: Identity) -> Iterator[tuple[str, str]]:
    """Each key in which `was` differs, with words that follow "it has".

    A key that only one of them has is no difference: another release may know more or less of the same agent. But an
    agent that had a name from its user needs it still, since nothing else is known of it.
    """
    now = now | {key: None for key in was if key not in now and key.rpartition(".")[2] == "identity"}
    for key in [key for key in now if key in was and key != "unknown"]:
        holder, _, part = key.rpartition(".")
        where = f" in its {holder}" if holder else ""
        if part == "probabilities":
            if differ(was[key], now[key]):
                yield key, f"other probabilities{where}"
        elif key == "source":
            has_weights = was["sha256"] and now["sha256"]
            if _kind(was[key], has_weights) != _kind(now[key], has_weights):
                yield key, f"the name {was[key]}, not {now[key]}"
        elif part.endswith(" entries"):  # of a cache, which may hold more or fewer
            if any(was[key].get(entry, value) != value for entry, value in now[key].items()):
                yield key, f"other entries in {part.removesuffix(' entries')}{where}"
        elif json.dumps(was[key]) == json.dumps(now[key]) or (part in ("model", "sha256") and not was[key]):
            continue
        elif part.endswith(" contents"):
            yield key, f"other contents in {part.removesuffix(' contents')}{where}"
        else:
            yield key, f"{part} {json.dumps(was[key])}{where}, not {json.dumps(now[key])}"


def _kind(source: str, has_weights: bool) -> str:
    """What of its name must stay. Weights are known by their hash, so their file may move."""
    name = "".join(source.lower().split())
    return "".join(re.findall(r"\+(?:honest|search|resolve|oracle)(?::\d+)?", name)) if has_weights else name


def differ(one: list[float] | None, other: list[float] | None) -> bool:
    """Whether two fingerprints of a policy do."""
    return one is not None and other is not None and not np.allclose(one, other, rtol=0, atol=_ROUNDING)
