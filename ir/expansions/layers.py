"""Activations, attention and normalization, each in the spelling by which runtimes recognise it."""

from __future__ import annotations

import math

from tfport.ir import fn, ops
from tfport.ir.dtype import DType
from tfport.ir.node import Value
from tfport.ir.op import expansion
from tfport.ir.ops.attention import GELU_CUBIC, GELU_SLOPE


@expansion(ops.HardSwish)
def _hard_swish(op: ops.HardSwish, x: Value) -> Value:
    return x * x.graph.emit(ops.HardSigmoid(1 / 6, 0.5), x)


@expansion(ops.ChannelAffine)
def _channel_affine(op: ops.ChannelAffine, x: Value, scale: Value, shift: Value) -> Value:
    spatial = range(1, x.rank - 1)
    return x * fn.unsqueeze(scale, spatial) + fn.unsqueeze(shift, spatial)


@expansion(ops.Gelu)
def _gelu(op: ops.Gelu, x: Value) -> Value:
    gate = fn.tanh((x + x**3 * GELU_CUBIC) * GELU_SLOPE) if op.approximate else fn.erf(x / math.sqrt(2))
    return x * 0.5 * (gate + 1)


def reshape_last(x: Value, *sizes: fn.Size) -> Value:
    """Keeps the batch and the positions."""
    return x.graph.emit(ops.Reshape(zero_copies=True), x, fn.vector(x.graph, [0, 0, *sizes]))


@expansion(ops.Attention)
def _attention(op: ops.Attention, query: Value, key: Value, value: Value, *masks: Value) -> Value:
    """The scale stands before the first product, which can absorb it. Groups get an axis, after that of the heads."""

    def arranged(x: Value, group: int, *perm: int) -> Value:
        if op.heads is None:
            return x if perm == (0, 1, 2, 3) else fn.transpose(x, perm)
        heads = op.heads // group
        return fn.transpose(reshape_last(x, heads, fn.dim(x, 2) // heads), [(0, 2, 1, 3)[i] for i in perm])

    def grouped(x: Value, is_shared: bool) -> Value:
        if op.group == 1:
            return x
        if is_shared:
            return fn.unsqueeze(x, 2)
        sizes = fn.sizes(x)
        return fn.reshape(x, [sizes[0], sizes[1] // op.group, op.group, *sizes[2:]])

    queries = grouped(arranged(query, 1, 0, 1, 2, 3), is_shared=False)
    keys = grouped(arranged(key, op.group, 0, 1, 3, 2), is_shared=True)
    scores = fn.matmul(queries if op.scale == 1 else queries * op.scale, keys)
    if masks:
        mask, *gate = (grouped(x, x.shape[1] == 1) for x in masks)
        scores = (scores * gate[0] if gate else scores) + mask
    result = fn.matmul(fn.softmax(scores), grouped(arranged(value, op.group, 0, 1, 2, 3), is_shared=True))
    result = result if op.group == 1 else fn.merge_axes(result, 1, 3)
    return result if op.heads is None else reshape_last(fn.transpose(result, (0, 2, 1, 3)), fn.dim(value, 2) * op.group)


@expansion(ops.Normalize)
def _normalize(op: ops.Normalize, x: Value, scale: Value, offset: Value) -> Value:
    wide = fn.cast(x, DType.F64 if x.dtype is DType.F64 else DType.F32)
    if op.centered:
        wide = wide - fn.reduce("mean", wide, op.axes, keepdims=True)
    deviation = fn.sqrt(fn.reduce("mean", wide**2, op.axes, keepdims=True) + op.epsilon)
    result = fn.cast(wide / deviation, x.dtype) * scale
    return result if offset.const is not None and not offset.const.any() else result + offset
