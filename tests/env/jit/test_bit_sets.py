import numba
import numpy as np
import pytest

from donburiko_env.jit import record_type
from donburiko_env.jit.bit_sets import count_overlaps


@pytest.mark.parametrize("size", [3, 8])
def test_compiled_or_not_it_counts_the_sets_that_share_a_bit(size):
    record = np.zeros(1, record_type(first="i8", sets=("i8", size)))[0]
    record["first"] = -1
    record["sets"][:3] = 0b011, 0b110, 1 << 60
    compiled = numba.njit(lambda record, bits: count_overlaps(record["sets"], bits))
    for bits, expected in {0: 0, 0b001: 1, 0b010: 2, 0b1000: 0, 1 << 60: 1, -1: 3}.items():
        assert compiled(record, bits) == count_overlaps(record["sets"], bits) == expected
