"""Several threads on one object, and more games than fit in memory."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from donburiko_env import BatchEnv, Game


def on_two_threads(work, times):
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda _: work(), range(times)))


def test_steps_from_two_threads_take_turns():
    shared, alone = (BatchEnv("duel", 4096, seed=1, on_illegal="forfeit", threads=1) for _ in range(2))
    actions = alone.random_actions()
    paid = on_two_threads(lambda: shared.step(actions)[0], 200)
    expected = [alone.step(actions)[0] for _ in range(200)]
    assert sorted(rewards.tobytes() for rewards in paid) == sorted(rewards.tobytes() for rewards in expected)
    assert np.array_equal(shared.state(), alone.state())


def test_a_batch_is_never_read_halfway_through_a_reset():
    batch = BatchEnv("duel", 4096, seed=0, threads=1)
    wholes = [BatchEnv("duel", 4096, seed=seed).state().tobytes() for seed in (0, 1)]
    with ThreadPoolExecutor(1) as pool:
        dealing = pool.submit(lambda: [batch.reset(seeds=number % 2) for number in range(100)])
        assert all(batch.state().tobytes() in wholes for _ in range(100))
        dealing.result()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda original: pickle.loads(pickle.dumps(original))])
@pytest.mark.parametrize("make", [Game, lambda rules: BatchEnv(rules, 2)])
def test_a_copy_never_waits_for_its_original(make, clone):
    original = make("duel")
    twin = clone(original)
    with ThreadPoolExecutor(1) as pool, original._lock.inner:
        assert np.array_equal(pool.submit(twin.state).result(60), original.state())


@pytest.mark.parametrize("games", [10**12, 10**18, 10**30])
def test_too_many_games_are_refused_with_a_reason(games):
    with pytest.raises((MemoryError, ValueError), match=f"not enough memory for {games:,} games"):
        BatchEnv(num_games=games)
