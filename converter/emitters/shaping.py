"""Ops that read or change shapes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Op, Value, dims, ops


def spread(out: OnnxGraph, vector: Value, axes: Sequence[int], rank: int, fill: int) -> Ref:
    """A vector with an element for every axis: those of `vector` at `axes`, and `fill` elsewhere."""
    sources = [axes.index(axis) if axis in axes else len(axes) for axis in range(rank)]
    if vector.const is not None:
        return out.ref(np.append(vector.const, fill)[sources])
    if sources == list(range(len(axes))) and len(axes) == rank:
        return out.ref(vector)
    return out.node("Gather", join(out, vector, out.ref([fill])), sources)


def join(out: OnnxGraph, *vectors: Value | Ref) -> Ref:
    refs = [out.ref(vector) for vector in vectors]
    known = [ref.array for ref in refs if ref.array is not None]
    return out.ref(np.concatenate(known)) if len(known) == len(refs) else out.node("Concat", *refs, axis=0)


@emitter(ops.Forward)
def forward(out: OnnxGraph, op: Op, x: Value) -> Ref:
    return out.identity(out.ref(x))


@emitter(ops.ShapeOf)
def shape_of(out: OnnxGraph, op: Op, x: Value) -> Ref:
    return out.node("Shape", x)


def _may_copy_zeros(node: Node[ops.Reshape]) -> bool:
    """Whether ONNX's default, by which a 0 keeps the operand's size, gives the right shape."""
    x, shape = node.inputs
    if node.op.zero_copies or shape.shape.static is None:
        return node.op.zero_copies
    sizes, old = shape.as_dims(), x.shape.dims if x.shape.is_ranked else ()
    risks = [axis for axis, size in enumerate(sizes) if not dims.differ(size, 0)]
    return not risks or (all(map(dims.is_nonnegative, sizes)) and all(old[a : a + 1] == (sizes[a],) for a in risks))


def _may_allow_zeros(node: Node) -> bool:
    """ONNX's checker rejects a real zero beside a -1."""
    shape = node.inputs[1]
    return shape.shape.static is None or not {0, -1} <= set(shape.as_dims())


@emitter(ops.Reshape, since=14, when=_may_allow_zeros)
@emitter(ops.Reshape, when=_may_copy_zeros)
def reshape(out: OnnxGraph, op: Op, x: Value, shape: Value) -> Ref:
    return out.node("Reshape", x, shape, allowzero=None if _may_copy_zeros(out.source) else 1)


@emitter(ops.Transpose, ops.FeatureEncode, ops.FeatureDecode, ops.FilterEncode, ops.BiasEncode)
def transpose(out: OnnxGraph, op: ops.Permutation, x: Value) -> Ref:
    return out.ref(x) if list(op.order) == sorted(op.order) else out.node("Transpose", x, perm=op.order)


@emitter(ops.Squeeze)
def squeeze(out: OnnxGraph, op: ops.Squeeze, x: Value) -> Ref:
    return out.node("Squeeze", x, op.axes) if op.axes else out.ref(x)


@emitter(ops.Unsqueeze)
def unsqueeze(out: OnnxGraph, op: ops.Unsqueeze, x: Value) -> Ref:
    """OpenCV 4 takes only one axis at a time."""
    if len(op.axes) > 1 and (shape := out.source.output.shape.static) is not None and all(shape):
        return out.node("Reshape", x, shape)
    result = out.ref(x)
    for axis in sorted(op.axes):
        result = out.node("Unsqueeze", result, [axis])
    return result


@emitter(ops.Concat)
def concat(out: OnnxGraph, op: ops.Concat, *parts: Value) -> Ref:
    return out.node("Concat", *parts, axis=op.axis)


@emitter(ops.Split)
def split(out: OnnxGraph, op: ops.Split, x: Value, sizes: Value) -> list[Ref]:
    return out.nodes("Split", len(out.source.outputs), x, sizes, axis=op.axis)


@emitter(ops.Tile)
def tile(out: OnnxGraph, op: ops.Tile, x: Value, repeats: Value) -> Ref:
    return out.node("Tile", x, spread(out, repeats, op.axes, x.rank, 1)) if op.axes else out.ref(x)


@emitter(ops.Pad, when=lambda node: node.output.dtype is not DType.STRING)
def pad(out: OnnxGraph, op: ops.Pad, x: Value, before: Value, after: Value, fill: Value | None = None) -> Ref:
    if not op.axes:
        return out.ref(x)
    pads = join(out, *(spread(out, amounts, op.axes, x.rank, 0) for amounts in (before, after)))
    return out.node("Pad", x, pads, fill, mode=op.mode)


@emitter(ops.Broadcast)
def broadcast(out: OnnxGraph, op: Op, x: Value, shape: Value) -> Ref:
    return out.node("Expand", x, shape)


@emitter(ops.Range)
def range_(out: OnnxGraph, op: Op, start: Value, limit: Value, step: Value) -> Ref:
    return out.node("Range", start, limit, step)
