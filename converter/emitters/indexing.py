"""Ops that select or overwrite elements by position."""

from __future__ import annotations

import numpy as np

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Op, Value, dims, ops
from tfport.ir.op import invert_permutation

_BACK_TO_THE_START = (2**31 - 1, ops.END)  # how ONNX Runtime reads these stops when the step is negative


@emitter(ops.Slice)
def slice_(out: Out, op: ops.Slice, x: Value, starts: Value, stops: Value) -> Ref:
    ends = out.ref(stops)
    if not _clamps_like_python(op, x, starts, stops):
        sizes = out.node("Gather", out.node("Shape", x), op.axes)
        overshoots = out.node("And", out.node("Less", starts, out.node("Neg", sizes)), np.less(op.steps, 0))
        ends = out.node("Where", overshoots, [0], out.node("Min", stops, sizes))
    return out.node("Slice", x, starts, ends, op.axes, None if set(op.steps) == {1} else op.steps)


def _clamps_like_python(op: ops.Slice, x: Value, starts: Value, stops: Value) -> bool:
    """Going backwards from before the first element gives nothing in Python, but that element in ONNX."""
    if min(op.steps, default=1) > 0:
        return True
    for axis, step, start, stop in zip(op.axes, op.steps, starts.as_dims(), stops.as_dims(), strict=True):
        size = x.shape[axis] if x.shape.is_ranked else 0
        starts_inside = start == -1 or dims.is_nonnegative(start + size)
        if step < 0 and not (starts_inside and isinstance(stop, int) and stop not in _BACK_TO_THE_START):
            return False
    return True


def _is_safe_gather(node: Node) -> bool:
    """Of each slice of strings, ONNX Runtime's Gather copies only the first."""
    x = node.inputs[0]
    return x.dtype is not DType.STRING or (x.shape.is_ranked and dims.product(x.shape[node.op.axis + 1 :]) == 1)


@emitter(ops.Gather, when=_is_safe_gather)
@emitter(ops.GatherElements)
def gather(out: Out, op: ops.Gather | ops.GatherElements, x: Value, indices: Value) -> Ref:
    return out.node(op.mnemonic, x, indices, axis=op.axis)


@emitter(ops.GatherND)
def gather_nd(out: Out, op: ops.GatherND, x: Value, indices: Value) -> Ref:
    return out.node("GatherND", x, indices, batch_dims=op.batch_dims or None)


@emitter(ops.ScatterND)
def scatter_nd(out: Out, op: Op, x: Value, indices: Value, updates: Value) -> Ref:
    return out.node("ScatterND", x, indices, updates)


@emitter(ops.Triangle, since=14, when=lambda node: node.output.dtype is not DType.STRING)
def triangle(out: Out, op: ops.Triangle, x: Value, k: Value) -> Ref:
    return out.node("Trilu", x, k, upper=int(op.upper))


@emitter(ops.NonZero)
def nonzero(out: Out, op: Op, x: Value) -> Ref:
    return out.node("Transpose", out.node("NonZero", x), perm=(1, 0))


@emitter(ops.ReverseSequence)
def reverse_sequence(out: Out, op: ops.ReverseSequence, x: Value, lengths: Value) -> Ref:
    axes = op.batch_axis, op.time_axis
    if max(axes) == 1:
        return out.node("ReverseSequence", x, lengths, batch_axis=op.batch_axis, time_axis=op.time_axis)
    perm = [*axes, *(axis for axis in range(x.rank) if axis not in axes)]
    result = out.node("ReverseSequence", out.node("Transpose", x, perm=perm), lengths, batch_axis=0, time_axis=1)
    return out.node("Transpose", result, perm=invert_permutation(perm))
