"""Gelu and attention."""

from __future__ import annotations

import numpy as np

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, ops


@emitter(ops.Gelu, since=20)
def gelu(out: Out, op: ops.Gelu, x: Value) -> Ref:
    return out.node("Gelu", x, approximate="tanh" if op.approximate else None)


def _suits_operator(node: Node) -> bool:
    """ONNX's Attention broadcasts only the mask, and reads a scale of 0 as the default."""
    (query, key, value), axis = node.inputs[:3], node.op.position_axis
    if query.dtype not in (DType.F32, DType.F16) or node.op.scale <= 0:
        return False
    whole, batch = node.output.shape[: axis + 1], query.shape[:axis]
    fits = query.shape[: axis + 1] == whole and key.shape[:axis] == batch
    return bool(fits and key.shape[: axis + 1] == value.shape[: axis + 1])


def _full_mask(out: Out, mask: Value, query: Value, key: Value, axis: int) -> Ref:
    """ONNX Runtime wants both position axes in full. It gives zeros for a row that holds only the lowest number or
    only minus infinity, where softmax gives equal weights or NaN. Layers that share a mask share these nodes once
    the model is loaded."""
    lowest = np.finfo(mask.dtype.numpy).min
    is_lowest = out.node("Equal", mask, lowest)
    raised = out.node("Where", is_lowest, np.nextafter(lowest, np.zeros_like(lowest)), mask)
    nan_if_infinite = out.node("Mul", out.node("ReduceMax", mask, [3]), out.const(0, mask.dtype))
    result = out.node("Add", raised, nan_if_infinite)
    if mask.shape[2:] == (query.shape[axis], key.shape[axis]):
        return result
    sizes = [out.node("Shape", x, start=axis, end=axis + 1) for x in (query, key)]
    return out.node("Expand", result, out.node("Concat", *sizes, axis=0))


@emitter(ops.Attention, since=23, when=_suits_operator)
def attention(out: Out, op: ops.Attention, query: Value, key: Value, value: Value, mask: Value | None = None) -> Ref:
    bias = None if mask is None else _full_mask(out, mask, query, key, op.position_axis)
    return out.node("Attention", query, key, value, bias, scale=op.scale, q_num_heads=op.heads, kv_num_heads=op.heads)
