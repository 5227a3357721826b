"""Helpers for operands that hold axes and sizes, whether constant or fed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tfport.importer.tensorflow.graph.node import TFNode
from tfport.ir import Dim, DType, Shape, Value, dims, fn


def scalar(x: Value) -> Value:
    """An integer operand of one element, as an int64 scalar."""
    return fn.cast(x if x.shape == Shape([]) else fn.reshape(x, []), DType.I64)


def product(sizes: Sequence[Any]) -> fn.Size:
    result: fn.Size = math.prod(sizes)
    return result


def along_axis(
    node: TFNode, x: Value, axis: Value, write: Callable[[int], Sequence[Value]], choices: Iterable[int] | None = None
) -> Sequence[Value]:
    """`write(axis)` for an axis of `x`. A fed axis selects among branches, one for each of the possible `choices`."""
    if not axis.dtype.is_integer or dims.differ(axis.shape.size, 1):
        raise node.invalid(f"the axis is {axis.type}; expected an integer scalar")
    if axis.const is not None:
        return write(fn.normal_axis(x, axis.const.item()))
    chosen, possible = scalar(axis) % x.rank, list(range(x.rank) if choices is None else choices)
    if not possible:
        raise node.invalid(f"no axis suits an operand of shape {x.shape}")

    def branch(first: int, *rest: int) -> Sequence[Value]:
        return fn.cond(fn.equal(chosen, first), lambda: write(first), lambda: branch(*rest)) if rest else write(first)

    return branch(*possible)


def axis_mask(axes: Value, rank: int) -> Value:
    """For each of `axes` a row of `rank` int64 elements, which is 1 at that axis and 0 elsewhere."""
    column = fn.reshape(fn.cast(axes, DType.I64) % max(rank, 1), [-1, 1])
    return fn.cast(fn.equal(column, fn.arange(axes.graph, rank)), DType.I64)


def stating_shape(result: Value, sizes: Iterable[Dim | None]) -> Value:
    """`result`, just emitted, with sizes that TensorFlow guarantees and the canonical op cannot tell."""
    if result.shape.static is None:
        stated = Shape(sizes)
        if not result.shape.is_ranked or result.rank == stated.rank:
            known = result.shape.unify(stated)
            pairs = zip(known, stated, strict=True)
            sharper = (new if not isinstance(old, int) and dims.is_nonnegative(new) else old for old, new in pairs)
            result.type = result.type.with_shape(sharper)
    return result
