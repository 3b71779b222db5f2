import os

import loky.backend.context

from donburiko_env.jit import available_cores, thread_count


def test_a_containers_quota_limits_the_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)), raising=False)
    monkeypatch.setattr(loky.backend.context, "_cpu_count_cgroup", lambda _: 3)
    assert available_cores() == thread_count(None) == 3
