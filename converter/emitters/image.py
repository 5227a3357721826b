"""Resizing. Where ONNX's operator might pick another pixel than the op does, the op's expansion is emitted."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np

from tfport.converter.emitters.shaping import join
from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, ops
from tfport.ir.dims import Dim

_RESIZABLE = (DType.F32, DType.F16, DType.BF16, DType.I32, DType.I8, DType.U8, DType.I16, DType.U16)
_BEFORE_ROUNDING = (ops.Add, ops.Clip, ops.Div, ops.Maximum, ops.Minimum, ops.Mul, ops.Sub)
_MAX_CHAIN = 8


def _factor(old: Dim, new: Dim) -> Fraction | None:
    """new / old, if it is the same in every run."""
    if isinstance(old, int) and isinstance(new, int):
        return Fraction(new, old) if old else None
    whole = new // old if old != 0 else None
    return Fraction(whole) if isinstance(whole, int) and whole * old == new else None


def _factors(node: Node[ops.Resize]) -> list[Fraction | None]:
    x, sizes = node.inputs
    new = dict(zip(node.op.axes, sizes.as_dims(), strict=True))
    return [_factor(old, new[axis]) if axis in new else Fraction(1) for axis, old in enumerate(x.shape)]


def _repeats_pixels(factor: Fraction | None, coordinates: str) -> bool:
    """Whether new pixel `i` is old pixel `i // factor`, float32 rounding included."""
    if factor is None or factor.denominator != 1 or coordinates == "align_corners":
        return factor == 1
    return coordinates == "half_pixel" or float(np.float32(1) / np.float32(factor.numerator)) * factor >= 1 - 2**-25


def _rounds_alike(old: Dim, new: Dim, coordinates: str) -> bool:
    """Whether rounding cannot change which pixel is nearest: there is none, or no place is close to a tie."""
    if not isinstance(old, int) or not isinstance(new, int) or not 0 < old * new < 2**20:
        return old == new
    if coordinates == "align_corners":
        return new == 1 or Fraction(old - 1, new - 1).denominator % 2 == 1
    step = Fraction(old, new)
    if (step.numerator * step.denominator).bit_count() == 1:
        return True
    return step.numerator % 2 == 1 if coordinates == "half_pixel" else step.denominator == new


def _is_repetition(node: Node[ops.Resize]) -> bool:
    return all(_repeats_pixels(factor, node.op.coordinates) for factor in _factors(node))


def _becomes_whole(x: Value) -> bool:
    """Whether `x` is only scaled, bounded or moved on its way to whole numbers, as when an image goes back to uint8."""
    values = {x}
    for _ in range(_MAX_CHAIN):
        users = {user for value in values for user in value.users}
        if any(isinstance(user.op, ops.Ceil | ops.Floor | ops.Round) for user in users):
            return True
        if any(isinstance(user.op, ops.Cast) and user.op.to.is_integer for user in users):
            return True
        onward = (user for user in users if user.op.moves_data or isinstance(user.op, _BEFORE_ROUNDING))
        values = {y for user in onward for y in user.outputs if y.dtype.is_float}
    return False


def _matches_onnx(node: Node[ops.Resize]) -> bool:
    op, (x, sizes) = node.op, node.inputs
    if op.mode == "linear":  # a runtime weighs four pixels, and so finds 254.99998 amid 255s
        has_kernel = x.dtype is not DType.F64 and x.rank == 4 and sorted(op.axes) in ([1, 2], [2, 3])
        return has_kernel and not _becomes_whole(node.output)
    pairs = zip(op.axes, sizes.as_dims(), strict=True)
    is_safe = _is_repetition(node) or all(_rounds_alike(x.shape[axis], new, op.coordinates) for axis, new in pairs)
    return is_safe and x.dtype in _RESIZABLE


@emitter(ops.Resize, when=_matches_onnx)
def resize(out: OnnxGraph, op: ops.Resize, x: Value, sizes: Value) -> Ref:
    """Never with the `axes` attribute: ONNX Runtime mishandles it between two transpositions."""
    attributes: dict[str, Any] = {"mode": op.mode, "coordinate_transformation_mode": op.coordinates}
    if op.mode == "nearest" and (op.coordinates == "asymmetric" or _is_repetition(out.source)):
        attributes |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}  # the fastest kernel
    elif op.mode == "nearest":
        attributes["nearest_mode"] = "round_prefer_ceil"
    scales = [factor for factor in _factors(out.source) if factor and float(np.float32(factor)) == factor]
    if len(scales) == x.rank:
        return out.node("Resize", x, None, np.array(scales, np.float32), **attributes)
    old = out.node("Shape", x) if x.shape.static is None else out.ref(x.shape.static)
    sources = [x.rank + op.axes.index(axis) if axis in op.axes else axis for axis in range(x.rank)]
    both = join(out, old, sizes)
    new = out.node("Gather", both, sources) if both.array is None else out.ref(both.array[sources])
    return out.node("Resize", x, None, None, new, **attributes)
