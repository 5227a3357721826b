"""Gelu and attention."""

from __future__ import annotations

import math

import numpy as np

from tfport.converter.onnx_graph import OnnxGraph, Operand, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, dims, fn, ops

_NO_WEIGHT = 100  # a score this far below the best of its row has a weight of 1e-44


@emitter(ops.Gelu, since=20)
def gelu(out: OnnxGraph, op: ops.Gelu, x: Value) -> Ref:
    return out.node("Gelu", x, approximate="tanh" if op.approximate else None)


def _suits_operator(node: Node[ops.Attention]) -> bool:
    """ONNX's Attention does not broadcast heads, and reads a scale of 0 as the default."""
    (query, key, value), op = node.inputs[:3], node.op
    if query.dtype not in (DType.F32, DType.F16) or op.scale <= 0:
        return False
    heads = node.output.shape[1]
    return op.heads is not None or heads == query.shape[1] == key.shape[1] * op.group == value.shape[1] * op.group


@emitter(ops.Attention, since=23, when=lambda node: _suits_operator(node) and node.op.is_gated(node.inputs))
def gated_attention(out: OnnxGraph, op: ops.Attention, *operands: Value) -> list[Ref]:
    """GPT-2 puts a low number in place of hidden scores, and the operator can only leave them out.

    That is the same while they get no weight. Rows of padding give them some, and so would huge scores: then the
    expansion runs. No score exceeds the product of the longest query and the longest key.
    """
    node, (query, key, value, mask, gate) = out.source, operands

    def shown_and_limit() -> list[Value]:
        lowest = np.finfo(mask.dtype.numpy).min
        shown, hidden = fn.where(fn.equal(gate, 1), mask, -math.inf), fn.where(fn.equal(gate, 1), lowest, mask)
        leads = fn.reduce("max", shown, 3) - fn.reduce("max", hidden, 3)
        return [shown, (fn.reduce("min", leads, range(3)) - _NO_WEIGHT) / op.scale]

    def longest(x: Value) -> Ref:
        lengths = out.node("ReduceL2", x, [-1], keepdims=0)
        return out.node("ReduceMax", lengths, keepdims=0)

    if (shared := (gated_attention, mask, gate, op.scale)) not in out.remembered:
        out.remembered[shared] = out.emit_instead(node, shown_and_limit)
        out.source = node
    shown, limit = out.remembered[shared]
    full = with_all_positions(out, shown)
    is_same = out.node("Less", out.node("Mul", longest(query), longest(key)), limit)
    return out.branch(
        is_same,
        [node.output.type],
        lambda inner: [attention(inner, op, query, key, value, full)],
        lambda inner: inner.emit_expansion(node),
    )


def with_all_positions(out: OnnxGraph, mask: Ref) -> Ref:
    """A mask for the attention that is being emitted, with a row for each query and a column for each key."""
    (query, key, _, *masks), axis = out.source.inputs, out.source.op.position_axis
    if any(x.shape[2:] == (query.shape[axis], key.shape[axis]) for x in masks):
        return mask
    return out.node(
        "Expand", mask, out.node("Concat", *(_broadcast_size(out, (x, axis)) for x in (query, key)), axis=0)
    )


def _broadcast_size(out: OnnxGraph, *axes: tuple[Value, int]) -> Ref:
    """The size that these axes of these tensors broadcast to, as a vector. Layers share it."""
    sources = {x.shape[axis]: (x, axis) for x, axis in axes}
    if (key := (_broadcast_size, *sources)) not in out.remembered:
        size, *others = [out.node("Shape", x, start=axis, end=axis + 1) for x, axis in sources.values()]
        for other in others:
            size = out.node("Where", out.node("Equal", other, [1]), size, other)
        out.remembered[key] = size
    return out.ref(out.remembered[key])


@emitter(ops.Attention, since=23, when=_suits_operator)
def attention(out: OnnxGraph, op: ops.Attention, query: Value, key: Value, value: Value, mask: Operand = None) -> Ref:
    """The operator broadcasts only the mask, so whatever may have a batch or positions of 1 is expanded."""
    result, masks, axis = out.source.output, out.source.inputs[3:], op.position_axis

    def expanded(x: Value, *positions: tuple[Value, int]) -> Operand:
        sizes: list[Operand] = [[1]] * x.rank
        if x.shape[0] != result.shape[0]:
            sizes[0] = _broadcast_size(out, *((y, 0) for y in out.source.inputs))
        if dims.broadcast(*(y.shape[place] for y, place in positions)) != x.shape[axis]:
            sizes[axis] = _broadcast_size(out, *positions)
        is_whole = not any(isinstance(size, Ref) for size in sizes)
        return x if is_whole else out.node("Expand", x, out.node("Concat", *sizes, axis=0))

    queries = expanded(query, (query, axis), *((x, 2) for x in masks))
    keys, values = expanded(key, (key, axis), *((x, 3) for x in masks)), expanded(value, (value, axis))
    key_heads = None if op.heads is None else op.heads // op.group
    return out.node(
        "Attention", queries, keys, values, mask, scale=op.scale, q_num_heads=op.heads, kv_num_heads=key_heads
    )
