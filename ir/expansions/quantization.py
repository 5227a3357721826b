"""The arithmetic of quantization."""

from __future__ import annotations

import numpy as np

from tfport.ir.dtype import DType
from tfport.ir.fn import shapes
from tfport.ir.fn.math import cast_like, clip, equal, floor, rint, sign, where
from tfport.ir.node import Value
from tfport.ir.op import expansion
from tfport.ir.ops.quantization import Dequantize, FakeQuant, Quantize


def round_half_away(x: Value) -> Value:
    whole = floor(abs(x))
    return where(abs(x) - whole < 0.5, whole, whole + 1) * sign(x)


def along(parameter: Value, x: Value, axis: int | None) -> Value:
    """A vector with an element for each channel, shaped to broadcast against `x`."""
    return parameter if axis is None else shapes.unsqueeze(parameter, range(1, x.rank - axis))


@expansion(Quantize)
def _quantize(op: Quantize, x: Value, scale: Value, zero: Value) -> Value:
    levels = rint(x / along(scale, x, op.axis)) + along(cast_like(zero, x), x, op.axis)
    return shapes.cast(clip(levels, zero.dtype.lowest, zero.dtype.highest), zero.dtype)


@expansion(Dequantize)
def _dequantize(op: Dequantize, x: Value, scale: Value, zero: Value) -> Value:
    if op.block and op.axis is not None:
        owners = np.arange((x.shape.static or ())[op.axis]) // op.block
        zeros, scales = (shapes.gather(part, owners, op.axis) for part in (cast_like(zero, scale), scale))
        return (cast_like(x, scale) - zeros) * scales
    return (cast_like(x, scale) - along(cast_like(zero, scale), x, op.axis)) * along(scale, x, op.axis)


@expansion(FakeQuant)
def fake_quant(op: FakeQuant, x: Value, minimum: Value, maximum: Value) -> Value:
    """With eight bits and a constant range, the result comes from `Quantize` and `Dequantize`."""
    g, steps = x.graph, op.highest - op.lowest
    is_unset = equal(minimum, 0) & equal(maximum, 0)  # every result is 0
    span = where(is_unset, steps, maximum - minimum)
    scale = shapes.folded(span / steps)
    zero = round_half_away(clip(op.lowest - minimum / scale, op.lowest, op.highest))
    low, high = ((level - zero) * where(is_unset, 0, scale) for level in (op.lowest, op.highest))
    low, high, step, inverse, offset = (
        shapes.folded(along(parameter, x, op.axis)) for parameter in (low, high, scale, steps / span, zero - op.lowest)
    )
    clipped = clip(x, *(bound if bound.const is None or bound.rank else float(bound.const) for bound in (low, high)))
    if op.halves_to_even:
        levels = rint(clipped / step)
    else:
        levels = floor(((clipped - low) / step if op.divides else (clipped - low) * inverse) - offset + 0.5)
    if op.highest != 255 or not zero.is_const:
        return levels * step
    zero = shapes.folded(shapes.cast(zero, DType.U8))
    if op.halves_to_even:
        rounded = clipped if op.lowest or is_unset.const is None or is_unset.const.any() else x
    else:
        rounded = levels * step  # on a level already, because `Quantize` would round halves to even
    return g.emit(Dequantize(op.axis), shapes.folded(g.emit(Quantize(op.axis), rounded, scale, zero)), scale, zero)
