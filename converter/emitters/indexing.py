"""Ops that select or overwrite elements by position."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import Op, UnsupportedError, Value, ops
from tfport.ir.op import invert_permutation


@emitter(ops.Slice)
def slice_(out: Out, op: ops.Slice, x: Value, starts: Value, stops: Value) -> Ref:
    return out.node("Slice", x, starts, stops, op.axes, None if set(op.steps) == {1} else op.steps)


@emitter(ops.Gather, ops.GatherElements)
def gather(out: Out, op: ops.Gather | ops.GatherElements, x: Value, indices: Value) -> Ref:
    return out.node(op.mnemonic, x, indices, axis=op.axis)


@emitter(ops.GatherND)
def gather_nd(out: Out, op: ops.GatherND, x: Value, indices: Value) -> Ref:
    return out.node("GatherND", x, indices, batch_dims=op.batch_dims or None)


@emitter(ops.ScatterND)
def scatter_nd(out: Out, op: ops.ScatterND, x: Value, indices: Value, updates: Value) -> Ref:
    if out.opset < (since := {"replace": 13, "add": 16, "mul": 16}.get(op.combine, 18)):
        raise UnsupportedError(f"scattering with {op.combine} needs opset {since}; use --opset {since} or higher")
    return out.node("ScatterND", x, indices, updates, reduction=None if op.combine == "replace" else op.combine)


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
