"""Pointers for compiled code: `p[i]` reads or writes an element, and `p + i` points at it."""

import operator
from math import prod
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from kmbench.engine.kernels.jit import kernel
from kmbench.engine.shape import LANES, padded

I32 = ir.IntType(32)
_LINE = 64


class Each(NamedTuple):
    """A row for each thread, or one for all. A job's kernel gets a pointer to its row's first cache line."""

    rows: np.ndarray


@kernel
def _misalignment(buffer: np.ndarray) -> int:
    return -address(raw(buffer)) % _LINE


def aligned(shape: int | tuple[int, ...], dtype: Any, zero: bool = False) -> np.ndarray:
    """A new array that starts on a cache line, so that no vector straddles two."""
    size = (prod(shape) if isinstance(shape, tuple) else shape) * np.dtype(dtype).itemsize
    buffer = (np.zeros if zero else np.empty)(size + _LINE, np.uint8)
    return np.ndarray(shape, dtype, buffer, _misalignment(buffer))


def scratch(threads: int, count: int, dtype: Any, zero: bool = False) -> Each:
    """`count` elements for each thread, which only compiled code can find."""
    return Each((np.zeros if zero else np.empty)((threads, count + 2 * _LINE), dtype))


def tallies(threads: int, count: int, dtype: Any) -> Each:
    """`count` zeros for each thread, at the start of its row."""
    return Each(aligned((threads, padded(count + 1, _LINE)), dtype, zero=True))


def call(builder: Any, name: str, result: Any, args: Any) -> Any:
    """Emit a call of an LLVM intrinsic."""
    signature = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)


def _is_each(kind: Any) -> bool:
    return getattr(kind, "instance_class", None) is Each


def raw_type(kind: Any) -> Any:
    if isinstance(kind, types.Array) or _is_each(kind):
        return types.CPointer((kind.types[0] if _is_each(kind) else kind).dtype)
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([*map(raw_type, kind)], getattr(kind, "instance_class", None))
    return kind


def raw_value(context: Any, builder: Any, kind: Any, value: Any, thread: Any) -> Any:
    if isinstance(kind, types.Array):
        return context.make_array(kind)(context, builder, value).data
    if _is_each(kind):
        rows = context.make_array(kind.types[0])(context, builder, builder.extract_value(value, 0))
        count, stride = (builder.extract_value(sizes, 0) for sizes in (rows.shape, rows.strides))
        start = builder.add(
            builder.ptrtoint(rows.data, thread.type), builder.mul(builder.urem(thread, count), stride)
        )
        line = builder.and_(builder.add(start, start.type(_LINE - 1)), start.type(-_LINE))
        return builder.inttoptr(line, rows.data.type)
    if isinstance(kind, types.BaseTuple):
        items = [
            raw_value(context, builder, t, builder.extract_value(value, i), thread)
            for i, t in enumerate(kind)
        ]
        return context.make_tuple(builder, raw_type(kind), items)
    return value


@intrinsic
def raw(_: Any, value: Any) -> Any:
    """`value` with each array, at any depth of tuples, replaced by a pointer to its first element."""
    return raw_type(value)(value), lambda context, builder, sig, args: raw_value(
        context, builder, value, args[0], cgutils.intp_t(0)
    )


@intrinsic
def address(_: Any, pointer: Any) -> Any:
    return types.intp(pointer), lambda context, builder, sig, args: builder.ptrtoint(args[0], cgutils.intp_t)


@type_callable(operator.add)
def _type_offset(_: Any) -> Any:
    return lambda p, i: p if isinstance(p, types.CPointer) and isinstance(i, types.Integer) else None


@lower_builtin(operator.add, types.CPointer, types.Integer)
def _offset(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return builder.gep(args[0], [context.cast(builder, args[1], sig.args[1], types.intp)])


@intrinsic
def stack(_: Any, dtype: Any) -> Any:
    """Room on the stack for LANES vectors, not initialized."""

    def emit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(context.get_data_type(dtype.dtype), LANES * LANES)
        room.align = _LINE
        return room

    return types.CPointer(dtype.dtype)(dtype), emit


@intrinsic
def recast(_: Any, pointer: Any, dtype: Any) -> Any:
    """The same address, as a pointer to another type."""
    result = types.CPointer(dtype.dtype)
    return result(pointer, dtype), lambda context, builder, sig, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


@intrinsic
def prefetch(_: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: Any, sig: Any, args: Any) -> None:
        address = builder.bitcast(args[0], cgutils.voidptr_t)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, I32(0), I32(3), I32(1)])

    return types.void(pointer), emit


def _atomic(operation: str) -> Any:
    @intrinsic
    def atomic(_: Any, pointer: Any, value: Any) -> Any:
        return pointer.dtype(pointer, pointer.dtype), lambda context, builder, sig, args: builder.atomic_rmw(
            operation, *args, "acq_rel"
        )

    return atomic


# Each returns the value that it found.
fetch_add = _atomic("add")
exchange = _atomic("xchg")
