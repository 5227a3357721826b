"""Ops that read shapes, change them, and join or split tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.operands import along_axis, axis_mask, scalar
from tfport.importer.tensorflow.builders.ragged_variants import is_record_list
from tfport.ir import DType, Graph, Value, dims, fn, ops
from tfport.ir.fn.shapes import length


def _shape(node: TFNode, x: Value) -> Value:
    if is_record_list(x):
        return fn.unsqueeze(x.graph.emit(ops.ListLength(), x), 0)
    if x.type.is_list or node.attr("T", None) is DType.VARIANT:
        raise node.unsupported("the operand is a variant")
    return fn.shape_of(x)


@registry.lowering("Shape", "ShapeN")
def shape(g: Graph, node: TFNode, *operands: Value) -> Results:
    return [fn.cast(_shape(node, x), node.attr("out_type")) for x in operands]


@registry.lowering("Size")
def size(g: Graph, node: TFNode, x: Value) -> Results:
    shape = _shape(node, x)
    count = fn.size(x) if shape.shape.static is None else fn.reduce("prod", shape)
    return fn.cast(g.as_value(count, DType.I64), node.attr("out_type"))


@registry.lowering("Rank")
def rank(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.cast(length(_shape(node, x), 0), DType.I32)


@registry.lowering("Reshape", limits="beside a size that is 0 at run time, a -1 must stand for a static size")
def reshape(g: Graph, node: TFNode, x: Value, shape: Value) -> Results:
    return fn.reshape(x, fn.flatten(shape))


@registry.lowering("Transpose", ranks=(None, 1))
def transpose(g: Graph, node: TFNode, x: Value, perm: Value) -> Results:
    if perm.const is not None:
        axes = node.ints(perm, "the permutation")
        return fn.transpose(x, [axis + len(axes) if axis < 0 else axis for axis in axes])
    if x.rank < 2:
        return x
    perm, strides = fn.reshape(perm, [x.rank]), list[fn.Size]([1])
    for size in fn.sizes(x)[:0:-1]:
        strides.insert(0, strides[0] * size)
    sizes, steps = (fn.elements(fn.gather(part, perm)) for part in (fn.shape_of(x), fn.vector(g, strides)))
    sources = g.const(0, DType.I64)
    for size, step in zip(sizes, steps, strict=True):
        sources = fn.unsqueeze(sources, -1) + fn.arange(g, size) * step
    return fn.gather(fn.flatten(x), sources)


@registry.lowering("ExpandDims")
def expand_dims(g: Graph, node: TFNode, x: Value, axis: Value) -> Results:
    if dims.differ(axis.shape.size, 1):
        raise node.invalid(f"the axis has shape {axis.shape}; expected one integer")
    if axis.const is not None and (x.shape.is_ranked or axis.const >= 0):
        return fn.unsqueeze(x, axis.const.item())
    old = fn.shape_of(x)
    places, new = fn.arange(g, length(old, 0) + 1), scalar(axis) % (length(old, 0) + 1)
    sources = fn.where(fn.equal(places, new), -1, places - fn.cast(places > new, DType.I64))
    return fn.reshape(x, fn.gather(fn.vector(g, [old, 1]), sources))


@registry.lowering("Squeeze", limits="without squeeze_dims, dynamic sizes make the result's rank unknown")
def squeeze(g: Graph, node: TFNode, x: Value) -> Results:
    axes = node.attr("squeeze_dims")
    if axes and (x.shape.is_ranked or min(axes) >= 0):
        return fn.squeeze(x, axes)
    if x.shape.is_ranked and all(size == 1 or dims.differ(size, 1) for size in x.shape):
        return fn.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1])
    old = fn.shape_of(x)
    if axes:
        chosen = g.const(np.reshape(axes, (-1, 1)), DType.I64) % length(old, 0)
        dropped = fn.reduce("max", fn.equal(chosen, fn.row_numbers(old)), 0)
    else:
        dropped = fn.equal(old, 1)
    return fn.reshape(x, fn.gather(old, fn.positions(~dropped)))


@registry.lowering("Concat", "ConcatV2")
def concat(g: Graph, node: TFNode, *operands: Value) -> Results:
    axis, parts = (operands[0], operands[1:]) if node.op == "Concat" else (operands[-1], operands[:-1])
    ranked = [part for part in parts if part.shape.is_ranked]

    def can_join(axis: int) -> bool:
        return all(part.shape.admits(ranked[0].shape.with_dim(axis, None)) for part in ranked)

    choices = filter(can_join, range(ranked[0].rank)) if ranked else None
    return along_axis(node, (ranked or parts)[0], axis, lambda along: [fn.concat(parts, along)], choices)


@registry.lowering("ParallelConcat")
def parallel_concat(g: Graph, node: TFNode, *parts: Value) -> Results:
    return fn.concat(parts)


@registry.lowering("ConcatOffset")
def concat_offset(g: Graph, node: TFNode, axis: Value, *shapes: Value) -> Results:
    mask = fn.cast_like(fn.squeeze(axis_mask(axis, len(shapes[0].as_dims())), 0), shapes[0])
    offsets = [mask * 0]
    for shape in shapes[:-1]:
        offsets.append(offsets[-1] + shape * mask)
    return offsets


@registry.lowering("Pack")
def pack(g: Graph, node: TFNode, *parts: Value) -> Results:
    return fn.stack(parts, node.attr("axis"))


@registry.lowering("Unpack")
def unpack(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.unstack(x, node.attr("num"), node.attr("axis"))


@registry.lowering("Split")
def split(g: Graph, node: TFNode, axis: Value, x: Value) -> Results:
    if (count := node.attr("num_split")) < 1:
        raise node.invalid(f"num_split is {count}; expected 1 or more")
    sizes = enumerate(x.shape) if x.shape.is_ranked else ()
    choices = [along for along, size in sizes if not isinstance(size, int) or size % count == 0]
    return along_axis(node, x, axis, lambda along: fn.split(x, [fn.dim(x, along) // count] * count, along), choices)


@registry.lowering("SplitV", ranks=(None, 1))
def split_v(g: Graph, node: TFNode, x: Value, lengths: Value, axis: Value) -> Results:
    lengths = fn.reshape(fn.cast(lengths, DType.I64), [node.attr("num_split")])
    known = lengths.as_dims()
    is_complete = all(map(dims.is_nonnegative, known))

    def along(axis: int) -> Sequence[Value]:
        if is_complete:
            return fn.split(x, lengths, axis)
        rest = fn.dim(x, axis) - 1 - fn.reduce("sum", lengths)
        if -1 not in known:
            return fn.split(x, fn.where(lengths < 0, rest, lengths), axis)
        return fn.split(x, [rest if part == -1 else part for part in fn.elements(lengths)], axis)

    def fits(size: dims.Dim) -> bool:
        return not dims.differ(size, sum(known)) if is_complete else not dims.is_nonnegative(sum(known) - size)

    choices = [along for along, size in enumerate(x.shape) if fits(size)] if x.shape.is_ranked else None
    return along_axis(node, x, axis, along, choices)


def _aligned(first: Value, second: Value) -> tuple[Value, Value]:
    """Two shapes, the shorter with ones in front."""
    rank = fn.maximum(length(first, 0), length(second, 0))
    first, second = (fn.pad(shape, [rank - length(shape, 0)], [0], fill=1) for shape in (first, second))
    return first, second


@registry.lowering("BroadcastArgs", ranks=(1, 1))
def broadcast_args(g: Graph, node: TFNode, first: Value, second: Value) -> Results:
    a, b = _aligned(first, second)
    if a.shape.static is not None and b.shape.static is not None:
        merged = [(dims.broadcast(m, n), m, n) for m, n in zip(a.as_dims(), b.as_dims(), strict=True)]
        if all(size in (m, n) for size, m, n in merged):  # a gather keeps symbolic sizes
            sources = [axis + (size != m) * len(merged) for axis, (size, m, _) in enumerate(merged)]
            return fn.gather(fn.concat([a, b]), sources)
    return fn.where(fn.equal(a, 1), b, a)


@registry.lowering("BroadcastGradientArgs", ranks=(1, 1))
def broadcast_gradient_args(g: Graph, node: TFNode, first: Value, second: Value) -> Results:
    """The axes at which each shape has size 1, or none for equal shapes."""
    shapes = _aligned(first, second)
    known = [shape.as_dims() for shape in (first, second)] if all(x.shape.static for x in shapes) else None
    if known and known[0] == known[1]:
        return [g.const([], first.dtype)] * 2
    differ = bool(known and (len(known[0]) != len(known[1]) or any(map(dims.differ, *known))))

    def axes_of_ones(shape: Value) -> Value:
        if differ and all(size == 1 or dims.differ(size, 1) for size in shape.as_dims()):
            return g.const([axis for axis, size in enumerate(shape.as_dims()) if size == 1], first.dtype)
        same = fn.reduce("min", fn.equal(*shapes)) & fn.equal(length(first, 0), length(second, 0))
        return fn.cast_like(fn.positions(fn.equal(shape, 1) & ~same), first)

    return [axes_of_ones(shape) for shape in shapes]
