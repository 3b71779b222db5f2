"""How large a game's tree is, estimated in a moment, and the refusal of one that can't be solved here."""

import contextlib
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil

from donburiko_agents.solver.deals import openings
from donburiko_env.cards import KINDS
from donburiko_env.core import engine
from donburiko_env.core.legal import count_actions, random_action
from donburiko_env.core.random_keys import branch
from donburiko_env.core.state import DEALING, new_states
from donburiko_env.jit import Array, Record, entry_point, kernel
from donburiko_env.rules import Rules

_PLAYOUTS = 20_000
_BUILDING_BYTES = 90  # for each node of an opening being built, measured on the presets with a margin
_MOST_NODES = 2**31 - 1  # in one opening, whose sequences are int32
_INSTEAD = "Try micro, mini or small, or fewer cards; for larger games, donburiko exploit --per-round gives a bound"
_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")


class TooLargeError(ValueError):
    """These rules can't be analysed exactly here."""


def log_nodes(rules: Rules) -> float:
    """The base-10 logarithm of the tree's nodes, by Knuth's estimate from random playouts."""
    logs = np.empty(_PLAYOUTS)
    _playouts(new_states(rules), np.zeros(KINDS, np.int64), logs)
    return float((np.logaddexp.reduce(logs) - math.log(_PLAYOUTS)) / math.log(10))


def threads_that_fit(rules: Rules, threads: int, kept_bytes: float, sorted_rows: bool) -> int:
    """How many openings can be built at once, beside `kept_bytes` for each node of those done; or a TooLargeError."""
    log = log_nodes(rules)
    size = f"about {10 ** (log % 1):.0f}e{int(log)} nodes"
    if rules.players != 2 or rules.rounds != 1:
        raise TooLargeError(
            f"exact analysis needs 2 players and 1 round, but these rules have {rules.players} players and "
            f"{rules.rounds} round{'s' * (rules.rounds > 1)}, and a tree of {size}. {_INSTEAD}"
        )
    each = 10**log / len(openings(rules))
    kept = kept_bytes * each * len(openings(rules, sorted_rows))
    building = 2 * each * _BUILDING_BYTES
    free = memory_at_hand()
    if kept + building > free or 2 * each > _MOST_NODES:
        raise TooLargeError(
            f"these rules have a tree of {size}, too large for the memory at hand: it needs about "
            f"{(kept + building) / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB is free. {_INSTEAD}"
        )
    return min(threads, int((free - kept) // building))


def memory_at_hand() -> int:
    """Free bytes, within any limit on this process, its batch job or its container."""
    process = psutil.Process()
    used = process.memory_info()
    machine = psutil.virtual_memory()
    room = [machine.available]
    if hasattr(process, "rlimit") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        room.append(limit - used.vms)
    for path in _cgroup_limits():
        with contextlib.suppress(OSError, ValueError):  # most cgroups have no limit
            if (limit := int(path.read_text())) < machine.total:
                room.append(limit - used.rss)
                # The cgroup's other processes count too, but not its file cache, which the system can drop.
                held = re.findall(r"^(?:anon|total_rss) (\d+)", path.with_name("memory.stat").read_text(), re.MULTILINE)
                room.append(limit - sum(map(int, held)))
    return max(0, min(room))


def _cgroup_limits() -> Iterator[Path]:
    """The files that may limit this process's cgroup and those above it, in version 2 of cgroups and in version 1."""
    listed = _OWN_CGROUPS.read_text() if _OWN_CGROUPS.exists() else ""
    for controller, name in (("", "memory.max"), ("memory", "memory.limit_in_bytes")):
        own = Path("".join(re.findall(rf"^\d+:{controller}:/(.*)", listed, re.MULTILINE)))
        for group in (own, *own.parents):
            yield _CGROUPS / controller / group / name


@entry_point
def _playouts(states: Array, counts: Array, logs: Array) -> None:
    """A playout stands for the product of the branches that it passed, at each of its nodes."""
    state = states[0]
    for playout in range(len(logs)):
        key = branch(np.uint64(1), playout)
        engine.begin(state, key)
        branches, nodes = 0.0, -np.inf
        while True:
            if state["phase"] == DEALING:
                engine.shuffle_deck(state)
                engine.deal(state)
                branches -= _log_prob(state, counts)
            nodes = np.logaddexp(nodes, branches)
            if engine.is_over(state):
                break
            key = branch(key, 200)
            branches += math.log(count_actions(state["legal"]))
            engine.step(state, random_action(state["legal"], key))
        logs[playout] = nodes


@kernel
def _log_prob(state: Record, counts: Array) -> float:
    """Of the starting cards and hands just dealt, where a hand has no order."""
    rules = state["rules"]
    log = 0.0
    counts[:] = 0
    for card in range(rules["deck_size"]):
        counts[rules["deck"][card]] += 1
    for card in range(rules["rows"] + rules["players"] * rules["hand_size"]):
        log += math.log(counts[state["deck"][card]] / (rules["deck_size"] - card))
        counts[state["deck"][card]] -= 1
    for player in range(rules["players"]):
        log += math.lgamma(rules["hand_size"] + 1)
        for kind in range(KINDS):
            log -= math.lgamma(state["hands"][player, kind] + 1)
    return log
