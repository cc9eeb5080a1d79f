"""Building blocks for kernels: helpers that cost nothing to call, prefetching, and short vectors.

LLVM unrolls a loop over 32 numbers before it thinks of vectorising it, which leaves it several
times slower than it could be. So `dot`, `add` and `combine` are spelt out in vector instructions.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from clustknn.model.arrays import Floats
from clustknn.model.kernel import Function

WIDTH = 32
"""The vectors are rows of contiguous float32 tables with this many columns."""

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_CACHE_LINE = 64

AHEAD = 4
"""How many turns of a loop in advance to prefetch a span."""


def inlined(function: Function) -> Function:
    """A helper compiled into the kernels that call it. It counts no references, so cannot allocate."""
    compiler = register_jitable(forceinline=True, _nrt=False, error_model="numpy")
    return cast(Function, compiler(function))


@inlined
def clear(table: Floats, row: int) -> None:
    for lane in range(WIDTH):
        table[np.uint64(row), lane] = 0


@inlined
def prefetch_span(array: NDArray[Any], start: int, end: int) -> None:
    row = start
    while row < end:
        prefetch(array, row)
        row += _CACHE_LINE // array.strides[0]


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


def _add_multiple(builder: Any, total: Any, factor: Any, row: Any) -> None:
    first = builder.insert_element(_VECTOR(ir.Undefined), factor, ir.IntType(32)(0))
    factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
    terms = builder.fmul(factors, builder.load(row, align=4))
    builder.store(builder.fadd(builder.load(total, align=4), terms), total, align=4)


def _add(_: Any, target: Any, i: Any, factor: Any, source: Any, j: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        into, row = _row(context, builder, target, *values[:2]), _row(context, builder, source, *values[3:])
        _add_multiple(builder, into, values[2], row)

    signature = types.void(target, types.intp, types.float32, source, types.intp)
    return (signature, emit) if _is_table(target, source) else None


def _combine(_: Any, target: Any, i: Any, factors: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        data = context.make_array(factors)(context, builder, values[2]).data
        with cgutils.for_range(builder, values[4]) as loop:
            factor = builder.load(builder.gep(data, [loop.index]))
            _add_multiple(builder, total, factor, _row(context, builder, source, values[3], loop.index))
        builder.store(builder.load(total), _row(context, builder, target, *values[:2]), align=4)

    signature = types.void(target, types.intp, factors, source, types.intp)
    return (signature, emit) if _is_table(target, source) and factors == types.float32[::1] else None


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        parts, word = context.make_array(array)(context, builder, values[0]), ir.IntType(32)
        offset = builder.mul(values[1], builder.extract_value(parts.strides, 0))
        address = cgutils.pointer_add(builder, parts.data, offset, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, word(0), word(3), word(1)])  # To read, to keep, and data.

    return types.void(array, types.intp), emit


prefetch: Callable[[NDArray[Any], Any], None] = intrinsic(_prefetch)
"""`prefetch(a, i)` starts bringing `a[i]` into the cache. It is only a hint, so `i` may be out of range."""

dot: Callable[[Floats, int, Floats, int], float] = intrinsic(_dot)
"""`dot(a, i, b, j)` is `a[i] @ b[j]`."""

add: Callable[[Floats, int, Any, Floats, int], None] = intrinsic(_add)
"""`add(a, i, x, b, j)` does `a[i] += x * b[j]`."""

combine: Callable[[Floats, int, Floats, Floats, int], None] = intrinsic(_combine)
"""`combine(a, i, x, b, n)` does `a[i] = x[:n] @ b[:n]`."""
