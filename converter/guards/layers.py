"""Convolutions, pools, normalization, attention and Fourier transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfport.converter.emitters.attention import with_all_positions
from tfport.converter.emitters.normalization import instance_normalization
from tfport.converter.emitters.signal import transform
from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import Emit, around, avoid
from tfport.ir import DType, Node, Op, Value, dims, ops
from tfport.ir.ops.window import Pool, kernel_of
from tfport.knobs import Fault

_POOLS = (ops.MaxPool, ops.ArgMaxPool, ops.AvgPool)
_BEFORE_POOL = (*_POOLS, ops.Cast, ops.Forward, ops.Permutation)  # the optimizer sees through these
_WINDOWS = (ops.Conv, *_POOLS)


def _has_odd_same_padding(node: Node[ops.Conv | Pool]) -> bool:
    op = node.op
    if not isinstance(op.pads, str):
        return False
    if isinstance(op, ops.Conv) and max(op.dilations) > 1:
        return True
    kernel = kernel_of(node.inputs[1]) if isinstance(op, ops.Conv) else op.kernel
    return any(size < stride for size, stride in zip(kernel, op.strides, strict=True))


def _may_have_empty_channels(node: Node) -> bool:
    return not all(dims.is_nonnegative(size - 1) for size in node.inputs[0].shape[2:])


@around(Fault.CONV_INTO_BRANCH, ops.Conv, when=lambda node: any(x.parent is not node.parent for x in node.output.users))
def hide_convolution(plain: Emit, out: OnnxGraph, op: Op, *operands: Value) -> Any:
    """It comes first, so that it goes around the expansions below too."""
    result = plain(out, op, *operands)
    return out.node("Sum", *([result] if isinstance(result, Ref) else result))


avoid(Fault.NO_WINDOWS, *_WINDOWS, when=lambda node: 0 in node.outputs[0].shape[2:])
avoid(Fault.SAME_PADDING, *_WINDOWS, when=_has_odd_same_padding)


def _pads_for_pool(node: Node[ops.Pad]) -> bool:
    is_zero = len(node.inputs) == 4 and node.inputs[3].const is not None and not node.inputs[3].const.any()
    has_windows_ahead = any(isinstance(user.op, _BEFORE_POOL) for user in node.output.users)
    return node.output.dtype.is_float and is_zero and has_windows_ahead


@around(Fault.PAD_BEFORE_MAX_POOL, ops.Pad, when=_pads_for_pool)
def pad_with_negative_zero(plain: Emit, out: OnnxGraph, op: Op, x: Value, before: Value, after: Value, _: Value) -> Any:
    return plain(out, op, x, before, after, out.const(-0.0, x.dtype))


@around(Fault.EMPTY_INSTANCE_NORM, instance_normalization, when=_may_have_empty_channels)
def normalize_unless_empty(plain: Emit, out: OnnxGraph, op: Op, x: Value, *parameters: Value) -> list[Ref]:
    has_elements = out.cast(out.node("Size", x), DType.BOOL)
    return out.branch(has_elements, [x.type], lambda inner: [plain(inner, op, x, *parameters)], lambda _: [x])


@around(Fault.ATTENTION_MASK, ops.Attention, when=lambda node: len(node.inputs) == 4)
def with_full_mask(plain: Emit, out: OnnxGraph, op: ops.Attention, *operands: Value) -> Any:
    """A row of the lowest number gets equal weights, and one of minus infinity NaN, as from softmax.

    Layers that share a mask share these nodes once the model is loaded.
    """
    query, key, value, mask = operands
    lowest = np.finfo(mask.dtype.numpy).min
    is_lowest = out.node("Equal", mask, lowest)
    raised = out.node("Where", is_lowest, np.nextafter(lowest, np.zeros_like(lowest)), mask)
    nan_if_infinite = out.node("Mul", out.node("ReduceMax", mask, [3]), out.const(0, mask.dtype))
    return plain(out, op, query, key, value, with_all_positions(out, out.node("Add", raised, nan_if_infinite)))


@around(Fault.FLOAT64_TRANSPOSED_PRODUCT, ops.MatMul, when=lambda node: node.output.dtype is DType.F64)
def hide_transposition(plain: Emit, out: OnnxGraph, op: Op, *factors: Value) -> Any:
    """Behind a Sum of one. The optimizer may move a Transpose up to any product."""
    hidden = [x if x.made_by(ops.ConstGen) else out.node("Sum", x) for x in factors]
    return plain(out, op, *hidden)


@around(Fault.COARSE_DFT, transform)
def transform_in_float64(plain: Emit, out: OnnxGraph, x: Ref, *arguments: Any) -> Ref:
    """At the lengths that reach the operator, this is no slower."""
    return out.cast(plain(out, out.cast(x, DType.F64), *arguments), x.dtype)
