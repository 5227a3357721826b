"""What `windows` does, for canonical filters whose size is known only at run time."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.lowerings.windows import Geometry
from tfport.ir import Shape, Value, dims, fn, ops
from tfport.ir.fn.shapes import length


def has_known_window(filter: Value) -> bool:
    return Shape(filter.shape[2:]).static is not None


def _padding(filter: Value, geometry: Geometry, sizes: Sequence[Value]) -> tuple[Sequence[fn.Size], Sequence[fn.Size]]:
    """Before and after each spatial axis of features that have these `sizes`."""
    if not isinstance(geometry.pads, str):
        return [before for before, _ in geometry.pads], [after for _, after in geometry.pads]
    axes = enumerate(zip(sizes, geometry.strides, geometry.dilations, strict=True), 2)
    totals = [
        fn.maximum((length(filter, axis) - 1) * dilation - (size - 1) % stride, 0)
        for axis, (size, stride, dilation) in axes
    ]
    return [total / 2 for total in totals], [(total + 1) / 2 for total in totals]


def correlate(x: Value, filter: Value, geometry: Geometry, groups: int) -> Value:
    """See `windows.convolve`."""
    axes = range(2, x.rank)
    padded = fn.pad(x, *_padding(filter, geometry, [length(x, axis) for axis in axes]), axes)
    y = x.graph.emit(ops.Correlate(geometry.strides, geometry.dilations, groups), padded, filter)
    if geometry.pads == "same":  # which gives sizes that do not depend on the filter's
        y.type = y.type.with_shape([*y.shape[:2], *map(dims.ceildiv, x.shape[2:], geometry.strides)])
    return y


def correlate_transposed(x: Value, filter: Value, geometry: Geometry, groups: int, sizes: Sequence[Value]) -> Value:
    """See `windows.spread_windows`. Up to a stride of the result may lie past the last window."""
    axes = range(2, x.rank)
    spread = x.graph.emit(ops.Correlate(geometry.strides, geometry.dilations, groups, transposed=True), x, filter)
    extended = fn.pad(spread, [0] * len(axes), [stride - 1 for stride in geometry.strides], axes)
    starts, _ = _padding(filter, geometry, sizes)
    return fn.slice_axes(extended, starts, [start + size for start, size in zip(starts, sizes, strict=True)], axes)
