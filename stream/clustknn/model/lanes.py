"""Building blocks for kernels: helpers that cost nothing to call, and arithmetic on short vectors.

LLVM unrolls a loop over 32 numbers before it thinks of vectorising it, which leaves it several
times slower than it could be. So the two operations that the model needs are spelt out as vectors.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from clustknn.model.arrays import Floats
from clustknn.model.kernel import Function

WIDTH = 32
"""`dot` and `add` take contiguous float32 tables with this many columns."""

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


def inlined(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it. It may not allocate, so counts no references."""
    compiler = register_jitable(forceinline=True, _nrt=False, error_model="numpy")
    return cast(Function, compiler(function))


@inlined
def clear(table: Floats, row: int) -> None:
    for lane in range(WIDTH):
        table[np.uint64(row), lane] = 0


def _is_table(*arguments: Any) -> bool:
    return all(
        isinstance(a, types.Array) and (a.dtype, a.ndim, a.layout) == (types.float32, 2, "C")
        for a in arguments
    )


def _row(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, table).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


def _dot(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        one = builder.load(_row(context, builder, left, *values[:2]), align=4)
        other = builder.load(_row(context, builder, right, *values[2:]), align=4)
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        total = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{WIDTH}f32")
        return builder.call(total, [ir.FloatType()(-0.0), builder.fmul(one, other)], fastmath=["reassoc"])

    return (types.float32(left, types.intp, right, types.intp), emit) if _is_table(left, right) else None


def _add(_: Any, target: Any, i: Any, factor: Any, source: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        into, lanes = _row(context, builder, target, *values[:2]), ir.VectorType(ir.IntType(32), WIDTH)
        first = builder.insert_element(_VECTOR(ir.Undefined), values[2], ir.IntType(32)(0))
        factors = builder.shuffle_vector(first, _VECTOR(ir.Undefined), lanes(None))
        terms = builder.fmul(factors, builder.load(_row(context, builder, source, *values[3:]), align=4))
        builder.store(builder.fadd(builder.load(into, align=4), terms), into, align=4)

    signature = types.void(target, types.intp, types.float32, source, types.intp)
    return (signature, emit) if _is_table(target, source) else None


dot: Callable[[Floats, int, Floats, int], float] = intrinsic(_dot)
"""`dot(a, i, b, j)` is `a[i] @ b[j]`."""

add: Callable[[Floats, int, Any, Floats, int], None] = intrinsic(_add)
"""`add(a, i, x, b, j)` does `a[i] += x * b[j]`."""
