"""The features for JAX, to go with `donburiko_env.jax`."""

from typing import Any

import numpy as np

from donburiko_agents.networks.features import FEATURES, NUM_FEATURES, describe
from donburiko_agents.scripted.card_counting import READING, InfoState
from donburiko_env.core.observation import OBSERVATION, OBSERVATION_LOW, OBSERVATION_SIZE
from donburiko_env.core.state import STATE, new_states
from donburiko_env.core.worlds import FITS, WORLD, fit
from donburiko_env.jit import Array, Record, as_record, copy_into, kernel, record_type
from donburiko_env.jit.xla import call_kernel, jax, on_stack
from donburiko_env.rules import Rules, RulesLike, as_rules

_BYTES = record_type(state=("i1", STATE.itemsize))
_OUT_OF_RANGE = OBSERVATION_LOW.min() - 1


def featurize(observations: Any, rules: RulesLike) -> Any:
    """`donburiko_agents.featurize` as a JAX function, for `jit`, `vmap` and `scan`.

    Args:
        observations: one, or an array of any shape that ends in 75.
        rules: those of the game. Compiled code can't raise, so an observation that can't arise under them gives NaN.
    """
    return _featurize(jax.numpy.asarray(observations), as_rules(rules))


@jax.jit(static_argnums=1)
def _featurize(observations: Any, rules: Rules) -> Any:
    if observations.shape[-1:] != (OBSERVATION_SIZE,):
        raise ValueError(f"observations must have a shape that ends in {OBSERVATION_SIZE}, not {observations.shape}")
    narrowed = observations.astype(np.int8)
    narrowed = jax.numpy.where(narrowed == observations, narrowed, _OUT_OF_RANGE)
    features = jax.ShapeDtypeStruct((*observations.shape[:-1], NUM_FEATURES), np.float32)
    return call_kernel(_expand_checked, new_states(rules).view(_BYTES), [narrowed], [features])[0]


@kernel
def _expand_checked(blank: Record, observations: Array, rows: Array) -> None:
    space, world, reading = on_stack(_BYTES), on_stack(WORLD), on_stack(READING)
    copy_into(space["state"], blank["state"])
    state = as_record(space["state"], STATE)
    for index in range(len(observations)):
        if fit(state, observations[index], np.uint64(0), world) == FITS:
            rows[index] = 0.0
            info = InfoState(state["rules"], as_record(observations[index], OBSERVATION), reading)
            describe(info, as_record(rows[index], FEATURES))
        else:
            rows[index] = np.nan
