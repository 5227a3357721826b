"""Functions that read shapes, and that rearrange or select elements."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import groupby
from typing import Any, TypeAlias

from tfport.ir.dtype import DType
from tfport.ir.errors import InvalidModelError
from tfport.ir.graph import Graph
from tfport.ir.node import Value
from tfport.ir.ops import indexing, shaping
from tfport.ir.ops.elementwise import Cast
from tfport.ir.ops.indexing import END

__all__ = [
    "Size", "Sizes", "arange", "broadcast_to", "cast", "concat", "dim", "elements", "flatten", "full", "full_like",
    "gather", "gather_elements", "gather_nd", "merge_axes", "moveaxis", "nonzero", "normal_axes", "normal_axis", "pad",
    "reshape", "reverse", "shape_of", "size", "sizes", "slice_axes", "slice_axis", "split", "squeeze", "stack", "tile",
    "transpose", "unsqueeze", "unstack", "vector", "with_rank",
]  # fmt: skip

Size: TypeAlias = int | Value
"""An integer, known now or at run time. Arithmetic works on both."""

Sizes: TypeAlias = Value | Sequence[Size]
"""An integer vector, or its parts: integers, scalars and vectors."""


def normal_axis(x: Value, axis: int, extra: int = 0) -> int:
    """`axis` of `x` (with `extra` more axes) counted from the front."""
    if axis >= 0 and not x.shape.is_ranked:
        return axis
    rank = x.rank + extra
    if not -rank <= axis < rank:
        raise InvalidModelError(f"axis {axis} is out of range for shape {x.shape}")
    return int(axis) % rank


def normal_axes(x: Value, axes: int | Iterable[int], extra: int = 0) -> tuple[int, ...]:
    return tuple(normal_axis(x, axis, extra) for axis in (axes if isinstance(axes, Iterable) else [axes]))


def cast(x: Value, dtype: DType) -> Value:
    return x if x.dtype is dtype else x.graph.emit(Cast(dtype), x)


def folded(x: Value) -> Value:
    """`x`, as a stored constant if it is one. For expansions, which no pass follows."""
    return x if x.const is None else x.graph.const(x.const)


def vector(g: Graph, parts: Sizes) -> Value:
    """The parts, joined as an int64 vector."""
    if isinstance(parts, Value):
        return cast(parts, DType.I64)
    pieces = []
    for are_values, run in groupby(parts, lambda part: isinstance(part, Value)):
        items: list[Any] = list(run)
        if are_values:
            pieces += [cast(item if item.rank else unsqueeze(item, 0), DType.I64) for item in items]
        else:
            pieces.append(g.const(items, DType.I64))
    return concat(pieces) if pieces else g.const([], DType.I64)


def shape_of(x: Value) -> Value:
    return x.graph.emit(shaping.ShapeOf(), x)


def dim(x: Value, axis: int) -> Size:
    """The size of one axis: an integer if it is known, else an int64 scalar."""
    if x.shape.is_ranked and isinstance(known := x.shape[normal_axis(x, axis)], int):
        return known
    return gather(shape_of(x), axis)


def length(x: Value, axis: int) -> Value:
    """The size of an axis, as an int64 scalar even if it is known."""
    return x.graph.as_value(dim(x, axis), DType.I64)


def sizes(x: Value) -> list[Size]:
    """`dim` of every axis."""
    if (known := x.shape.static) is not None:
        return list(known)
    shape = shape_of(x)
    return [size if isinstance(size, int) else gather(shape, axis) for axis, size in enumerate(x.shape)]


def elements(vector: Value) -> list[Size]:
    """The elements of an integer vector of known length: integers where they are known, else int64 scalars."""
    known = vector.as_dims()
    if not all(isinstance(item, int) for item in known):
        vector = cast(vector, DType.I64)
    return [item if isinstance(item, int) else gather(vector, index) for index, item in enumerate(known)]


def size(x: Value) -> Size:
    """The number of elements."""
    if isinstance(known := x.shape.size, int):
        return known
    return dim(flatten(x), 0)


def reshape(x: Value, shape: Sizes) -> Value:
    return x.graph.emit(shaping.Reshape(), x, vector(x.graph, shape))


def flatten(x: Value) -> Value:
    return x if x.shape.is_ranked and x.rank == 1 else reshape(x, [-1])


def merge_axes(x: Value, start: int, stop: int) -> Value:
    """The axes from `start` up to `stop` as one, which has size 1 if there are none."""
    if x.shape.is_ranked and x.rank < stop:
        raise InvalidModelError(f"an operand has shape {x.shape}; expected rank {stop} or more")
    if stop - start <= 1:
        return x if stop > start else unsqueeze(x, start)
    old = sizes(x)
    return reshape(x, [*old[:start], reduce(operator.mul, old[start:stop]), *old[stop:]])


def with_rank(x: Value, rank: int) -> Value:
    """`x`, which an op demands to have this rank."""
    if not x.shape.is_ranked:
        return reshape(x, reshape(shape_of(x), [rank]))
    if x.rank != rank:
        raise InvalidModelError(f"an operand has shape {x.shape}; expected rank {rank}")
    return x


def transpose(x: Value, perm: Iterable[int]) -> Value:
    return x.graph.emit(shaping.Transpose(tuple(map(int, perm))), x)


def moveaxis(x: Value, source: int, destination: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(normal_axis(x, destination), perm.pop(normal_axis(x, source)))
    return x if perm == sorted(perm) else transpose(x, perm)


def squeeze(x: Value, axes: int | Iterable[int]) -> Value:
    chosen = tuple(sorted(set(normal_axes(x, axes))))
    return x.graph.emit(shaping.Squeeze(chosen), x) if chosen else x


def unsqueeze(x: Value, axes: int | Iterable[int]) -> Value:
    """`axes` are places in the result."""
    places = list(axes) if isinstance(axes, Iterable) else [axes]
    return x.graph.emit(shaping.Unsqueeze(tuple(sorted(normal_axes(x, places, len(places))))), x) if places else x


def concat(parts: Sequence[Value], axis: int = 0) -> Value:
    ranked = next((part for part in parts if part.shape.is_ranked), parts[0])
    return parts[0] if len(parts) == 1 else ranked.graph.emit(shaping.Concat(normal_axis(ranked, axis)), *parts)


def stack(parts: Sequence[Value], axis: int = 0) -> Value:
    along = normal_axis(next((part for part in parts if part.shape.is_ranked), parts[0]), axis, extra=1)
    return concat([unsqueeze(part, along) for part in parts], along)


def split(x: Value, lengths: Sizes, axis: int = 0) -> tuple[Value, ...]:
    return x.graph.emit_all(shaping.Split(normal_axis(x, axis)), x, vector(x.graph, lengths))


def unstack(x: Value, count: int, axis: int = 0) -> list[Value]:
    return [squeeze(part, axis) for part in split(x, [1] * count, axis)] if count else []


def broadcast_to(x: Value, shape: Sizes) -> Value:
    return x.graph.emit(shaping.Broadcast(), x, vector(x.graph, shape))


def _filler(g: Graph, fill: Any, dtype: DType) -> Value:
    """The zero of strings is the empty one."""
    return g.as_value("" if dtype is DType.STRING and isinstance(fill, int) and not fill else fill, dtype)


def full(g: Graph, shape: Sizes, fill: Any, dtype: DType) -> Value:
    return broadcast_to(_filler(g, fill, dtype), shape)


def full_like(x: Value, fill: Any, dtype: DType | None = None) -> Value:
    return full(x.graph, shape_of(x), fill, dtype or x.dtype)


def arange(g: Graph, limit: Size, start: Size = 0, step: Size = 1) -> Value:
    """An int64 range."""
    return g.emit(shaping.Range(), *(cast(g.as_value(n, DType.I64), DType.I64) for n in (start, limit, step)))


def tile(x: Value, repeats: Sizes, axes: int | Iterable[int] | None = None) -> Value:
    chosen = normal_axes(x, range(x.rank) if axes is None else axes)
    return x.graph.emit(shaping.Tile(chosen), x, vector(x.graph, repeats))


def pad(
    x: Value, before: Sizes, after: Sizes, axes: Iterable[int] | None = None, *, fill: Any = 0, mode: str = "constant"
) -> Value:
    g, chosen = x.graph, normal_axes(x, range(x.rank) if axes is None else axes)
    operands = [vector(g, before), vector(g, after), *([_filler(g, fill, x.dtype)] if mode == "constant" else [])]
    return g.emit(shaping.Pad(chosen, mode), x, *operands)


def slice_axes(x: Value, starts: Sizes, stops: Sizes, axes: Iterable[int], steps: Iterable[int] | None = None) -> Value:
    chosen = normal_axes(x, axes)
    op = indexing.Slice(chosen, (1,) * len(chosen) if steps is None else tuple(map(int, steps)))
    return x.graph.emit(op, x, vector(x.graph, starts), vector(x.graph, stops)) if chosen else x


def slice_axis(x: Value, axis: int, start: Size = 0, stop: Size = END, step: int = 1) -> Value:
    return slice_axes(x, [start], [stop], [axis], [step])


def reverse(x: Value, axes: int | Iterable[int]) -> Value:
    chosen = normal_axes(x, axes)
    return slice_axes(x, [-1] * len(chosen), [-END] * len(chosen), chosen, [-1] * len(chosen))


def _indices(x: Value, indices: Any) -> Value:
    return cast(x.graph.as_value(indices, DType.I64), DType.I64)


def gather(x: Value, indices: Any, axis: int = 0) -> Value:
    is_native = isinstance(indices, Value) and indices.dtype is DType.I32
    return x.graph.emit(indexing.Gather(normal_axis(x, axis)), x, indices if is_native else _indices(x, indices))


def gather_elements(x: Value, indices: Any, axis: int) -> Value:
    return x.graph.emit(indexing.GatherElements(normal_axis(x, axis)), x, _indices(x, indices))


def gather_nd(x: Value, indices: Any, batch_dims: int = 0) -> Value:
    return x.graph.emit(indexing.GatherND(batch_dims), x, _indices(x, indices))


def nonzero(mask: Value) -> Value:
    return mask.graph.emit(indexing.NonZero(), mask)
