"""Slices and reversals."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, dims, fn, ops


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


@registry.lowering("Slice", ranks=(None, 1, 1))
def slice_(g: Graph, node: TFNode, x: Value, begin: Value, size: Value) -> Results:
    bounds: list[tuple[fn.Size, fn.Size, int]] = []
    for axis, known in enumerate(size.as_dims()):
        start, length = _element(begin, axis), _element(size, axis)
        if isinstance(length, int) and length == -1:
            stop: fn.Size = ops.END
        elif isinstance(length, int) or dims.is_nonnegative(known):
            stop = start + length
        else:
            stop = fn.where(length < 0, ops.END, fn.cast(start + length, DType.I64))
        if (start, stop) != (0, ops.END):
            bounds.append((start, stop, axis))
    return fn.slice_axes(x, *zip(*bounds, strict=True)) if bounds else x


@registry.lowering("ReverseV2", limits="constant axes")
def reverse(g: Graph, node: TFNode, x: Value, axes: Value) -> Results:
    return fn.reverse(x, node.ints(axes, "the axes"))


@registry.lowering("ReverseSequence", ranks=(None, 1))
def reverse_sequence(g: Graph, node: TFNode, x: Value, lengths: Value) -> Results:
    batch, time = fn.normal_axes(x, [node.attr("batch_dim"), node.attr("seq_dim")])
    return g.emit(ops.ReverseSequence(batch, time), x, fn.cast(lengths, DType.I64))
