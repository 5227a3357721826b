"""Ops that read or change shapes."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, dims, fn, ops


@registry.lowering("Shape", "ShapeN")
def shape(g: Graph, node: TFNode, *operands: Value) -> Results:
    return [fn.cast(fn.shape_of(x), node.attr("out_type")) for x in operands]


@registry.lowering("Size")
def size(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.cast(g.as_value(fn.size(x), DType.I64), node.attr("out_type"))


@registry.lowering("Rank")
def rank(g: Graph, node: TFNode, x: Value) -> Results:
    return g.const(x.rank, DType.I32)


@registry.lowering("Reshape")
def reshape(g: Graph, node: TFNode, x: Value, shape: Value) -> Results:
    return fn.reshape(x, fn.flatten(shape))


@registry.lowering("Transpose", limits="a constant permutation")
def transpose(g: Graph, node: TFNode, x: Value, perm: Value) -> Results:
    axes = node.ints(perm, "the permutation")
    return fn.transpose(x, [axis + len(axes) if axis < 0 else axis for axis in axes])


@registry.lowering("ExpandDims", limits="a constant axis")
def expand_dims(g: Graph, node: TFNode, x: Value, axis: Value) -> Results:
    if len(axes := node.ints(axis, "the axis")) != 1:
        raise node.invalid(f"the axis is {axes}; expected one integer")
    return fn.unsqueeze(x, axes)


@registry.lowering("Squeeze", limits="without squeeze_dims, every size must be known")
def squeeze(g: Graph, node: TFNode, x: Value) -> Results:
    if axes := node.attr("squeeze_dims"):
        return fn.squeeze(x, axes)
    if any(size != 1 and not dims.differ(size, 1) for size in x.shape):
        raise node.unsupported(f"the result's rank depends on the sizes in {x.shape}; fix them with --inputs")
    return fn.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1])


@registry.lowering("Concat", "ConcatV2", limits="a constant axis")
def concat(g: Graph, node: TFNode, *operands: Value) -> Results:
    axis, parts = (operands[0], operands[1:]) if node.op == "Concat" else (operands[-1], operands[:-1])
    return fn.concat(parts, node.integer(axis, "the axis"))


@registry.lowering("Pack")
def pack(g: Graph, node: TFNode, *parts: Value) -> Results:
    return fn.stack(parts, node.attr("axis"))


@registry.lowering("Unpack")
def unpack(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.unstack(x, node.attr("num"), node.attr("axis"))


@registry.lowering("Split", limits="a constant axis")
def split(g: Graph, node: TFNode, axis: Value, x: Value) -> Results:
    along, count = node.integer(axis, "the axis"), node.attr("num_split")
    return fn.split(x, [fn.dim(x, along) // count] * count, along)


@registry.lowering("SplitV", ranks=(None, 1), limits="a constant axis")
def split_v(g: Graph, node: TFNode, x: Value, lengths: Value, axis: Value) -> Results:
    along, lengths = node.integer(axis, "the axis"), fn.cast(lengths, DType.I64)
    lengths = fn.reshape(lengths, [node.attr("num_split")])
    if not all(map(dims.is_nonnegative, lengths.as_dims())):
        rest = fn.dim(x, along) - 1 - fn.reduce("sum", lengths)
        if lengths.const is None:
            return fn.split(x, fn.where(lengths < 0, rest, lengths), along)
        return fn.split(x, [rest if length == -1 else int(length) for length in lengths.const], along)
    return fn.split(x, lengths, along)


@registry.lowering("Fill")
def fill(g: Graph, node: TFNode, shape: Value, value: Value) -> Results:
    return fn.broadcast_to(value, fn.flatten(shape))


@registry.lowering("ZerosLike", "OnesLike")
def filled_like(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.full_like(x, "" if x.dtype is DType.STRING else int(node.op == "OnesLike"))


@registry.lowering("BroadcastTo", ranks=(None, 1))
def broadcast_to(g: Graph, node: TFNode, x: Value, shape: Value) -> Results:
    return fn.broadcast_to(x, shape)


@registry.lowering("Tile", ranks=(None, 1))
def tile(g: Graph, node: TFNode, x: Value, multiples: Value) -> Results:
    return fn.tile(x, multiples)


@registry.lowering("Range", ranks=(0, 0, 0))
def range_(g: Graph, node: TFNode, start: Value, limit: Value, delta: Value) -> Results:
    return g.emit(ops.Range(), start, limit, delta)


@registry.lowering("Pad", "PadV2", ranks=(None, 2, 0))
def pad(g: Graph, node: TFNode, x: Value, paddings: Value, fill: Value | int = 0) -> Results:
    return fn.pad(x, fn.gather(paddings, 0, 1), fn.gather(paddings, 1, 1), fill=fill)


@registry.lowering("MirrorPad", ranks=(None, 2))
def mirror_pad(g: Graph, node: TFNode, x: Value, paddings: Value) -> Results:
    before, after = (fn.cast(fn.gather(paddings, side, 1), DType.I64) for side in (0, 1))
    if node.attr("mode") == "REFLECT":
        return fn.pad(x, before, after, mode="reflect")
    if paddings.const is not None and (paddings.const <= 1).all():
        return fn.pad(x, before, after, mode="edge")
    for axis, amounts in enumerate(zip(before.as_dims(), after.as_dims(), strict=True)):
        if amounts != (0, 0):
            length = fn.dim(x, axis)
            head = fn.slice_axis(x, axis, 0, fn.gather(before, axis))
            tail = fn.slice_axis(x, axis, length - fn.gather(after, axis))
            x = fn.concat([fn.reverse(head, axis), x, fn.reverse(tail, axis)], axis)
    return x
