"""Slices and gathers."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops


def _element(vector: Value, index: int) -> fn.Size:
    known = vector.as_dims()[index]
    return known if isinstance(known, int) else fn.gather(vector, index)


@registry.lowering("StridedSlice", ranks=(None, 1, 1, 1), limits="constant strides")
def strided_slice(g: Graph, node: TFNode, x: Value, begin: Value, end: Value, strides: Value) -> Results:
    steps = node.ints(strides, "the strides")
    flagged = {
        mask: [bool(node.attr(f"{mask}_mask") >> i & 1) for i in range(len(steps))]
        for mask in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    }
    slices: list[tuple[fn.Size, fn.Size, int, int]] = []
    picks: list[tuple[int, fn.Size]] = []
    new_axes: list[int] = []
    axis = place = 0  # in the operand, and in the result
    for i, step in enumerate(steps):
        if flagged["ellipsis"][i]:
            skipped = x.rank - axis - flagged["new_axis"][i + 1 :].count(False)
            axis, place = axis + skipped, place + skipped
        elif flagged["new_axis"][i]:
            new_axes.append(place)
            place += 1
        elif flagged["shrink_axis"][i]:
            picks.append((axis, _element(begin, i)))
            axis += 1
        else:
            if not (flagged["begin"][i] and flagged["end"][i] and step == 1):
                start = (0 if step > 0 else -1) if flagged["begin"][i] else _element(begin, i)
                stop = (ops.END if step > 0 else -ops.END) if flagged["end"][i] else _element(end, i)
                slices.append((start, stop, axis, step))
            axis, place = axis + 1, place + 1
    if slices:
        x = fn.slice_axes(x, *zip(*slices, strict=True))
    for axis, index in reversed(picks):
        x = fn.gather(x, index, axis)
    return fn.unsqueeze(x, new_axes)


@registry.lowering("Gather", "GatherV2", limits="a constant axis")
def gather(g: Graph, node: TFNode, x: Value, indices: Value, axis: Value | None = None) -> Results:
    if node.attr("batch_dims", 0):
        raise node.unsupported("batch_dims is not supported")
    return fn.gather(x, indices, 0 if axis is None else node.integer(axis, "the axis"))


@registry.lowering("ReverseV2", limits="constant axes")
def reverse(g: Graph, node: TFNode, x: Value, axes: Value) -> Results:
    return fn.reverse(x, node.ints(axes, "the axes"))
