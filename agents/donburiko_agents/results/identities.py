"""Stored identities of agents, and how two of them differ."""

import json
import re
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np

Identity = dict[str, Any]  # flat JSON, in which the key "base.weights" is the "weights" of the agent's `base`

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

    A key that only one of them has is no difference: another release may know more or less of the same agent.
    """
    for key in [key for key in now if key in was and key != "unknown"]:
        holder, _, part = key.rpartition(".")
        where = f" in its {holder}" if holder else ""
        if part == "probabilities":
            if differ(was[key], now[key]):
                yield key, f"other probabilities{where}"
        elif key == "source":
            if _kind(was) != _kind(now):
                yield key, f"the name {was[key]}, not {now[key]}"
        elif json.dumps(was[key]) == json.dumps(now[key]) or (part == "model" and not was[key]):
            continue
        elif part.endswith(" contents"):
            yield key, f"other contents in {part.removesuffix(' contents')}{where}"
        else:
            yield key, f"{part} {json.dumps(was[key])}{where}, not {json.dumps(now[key])}"


def _kind(identity: Identity) -> str:
    """What of its name must stay. Weights are known by their hash, so their file may move."""
    name = "".join(identity["source"].lower().split())
    return "".join(re.findall(r"\+(?:honest|search|resolve|oracle)(?::\d+)?", name)) if identity["sha256"] else name


def differ(one: list[float] | None, other: list[float] | None) -> bool:
    """Whether two fingerprints of a policy do."""
    return one is not None and other is not None and not np.allclose(one, other, rtol=0, atol=_ROUNDING)
