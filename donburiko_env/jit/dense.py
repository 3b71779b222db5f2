"""A dense layer for one input vector, for kernels.

Features and ReLU outputs are mostly zeros, which this skips and a BLAS would multiply. A result also never depends on
what else is in a batch, as the last bits of a BLAS's do.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from donburiko_env.jit.compiler import OPTIONS, Array

LANES = 64  # outputs that are summed at once, in registers


def padded(size: int) -> int:
    return -(-size // LANES) * LANES


def aligned_zeros(rows: int, columns: int) -> Array:
    """Float32 with padded rows that start on cache lines."""
    flat = np.zeros(rows * padded(columns) + 16, np.float32)
    return flat[-flat.ctypes.data % 64 // 4 :][: rows * padded(columns)].reshape(rows, -1)


def dense(inputs: Array, weights: Array, start: Array, relu: bool, outputs: Array) -> None:
    """`outputs = start + inputs @ weights`, over the first `len(weights)` inputs and `weights.shape[1]` outputs.

    All are contiguous float32. `weights.shape[1]` must be padded, and `inputs` at least `padded(len(weights))` long.
    """
    sums = start[: weights.shape[1]] + inputs[: len(weights)] @ weights
    outputs[: len(sums)] = np.maximum(sums, 0) if relu else sums


@intrinsic
def _block(_context: Any, inputs: Any, weights: Any, start: Any, relu: Any, outputs: Any, column: Any) -> Any:
    """LANES outputs from `column` on. LLVM maps the wide vectors to whatever registers the processor has."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, w, first, out = (context.make_array(signature.args[n])(context, builder, arguments[n]) for n in (0, 1, 2, 4))
        vector, word, offset = ir.VectorType(ir.FloatType(), LANES), ir.IntType(64), arguments[5]
        zeros, (rows, width) = vector([0.0] * LANES), cgutils.unpack_tuple(builder, w.shape)

        def place(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), vector.as_pointer())

        def llvm(name: str, *values: Any) -> Any:
            kind = ir.FunctionType(values[0].type, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)

        sums = cgutils.alloca_once_value(builder, builder.load(place(first, offset), align=4))
        with cgutils.for_range_slice(builder, word(0), rows, word(LANES)) as (base, _):
            nonzero = builder.bitcast(builder.fcmp_unordered("!=", builder.load(place(x, base), align=4), zeros), word)
            beyond = llvm("smax.i64", builder.sub(builder.add(base, word(LANES)), rows), word(0))
            bits = cgutils.alloca_once_value(builder, builder.and_(nonzero, builder.lshr(word(-1), beyond)))
            with cgutils.for_range(builder, builder.ctpop(builder.load(bits))):
                left = builder.load(bits)
                row = builder.add(base, builder.cttz(left, cgutils.true_bit))
                builder.store(builder.and_(left, builder.sub(left, word(1))), bits)
                one = builder.insert_element(zeros, builder.load(builder.gep(x.data, [row])), word(0))
                spread = builder.shuffle_vector(one, zeros, ir.VectorType(ir.IntType(32), LANES)([0] * LANES))
                weight = builder.load(place(w, builder.add(builder.mul(row, width), offset)), align=4)
                builder.store(llvm(f"fmuladd.v{LANES}f32", spread, weight, builder.load(sums)), sums)
        total = builder.load(sums)
        rectified = builder.select(builder.fcmp_ordered("<", total, zeros), zeros, total)
        builder.store(builder.select(arguments[3], rectified, total), place(out, offset), align=4)
        return context.get_dummy_value()

    if all(array.layout == "C" and array.dtype == types.float32 for array in (inputs, weights, start, outputs)):
        return types.none(inputs, weights, start, types.boolean, outputs, types.int64), generate
    return None


@overload(dense, jit_options=OPTIONS | {"forceinline": True}, strict=False)
def _compiled(inputs: Any, weights: Any, start: Any, relu: Any, outputs: Any) -> Any:
    def by_blocks(inputs: Any, weights: Any, start: Any, relu: Any, outputs: Any) -> None:
        for column in range(0, weights.shape[1], LANES):
            _block(inputs, weights, start, relu, outputs, column)

    return by_blocks
