"""Elementwise ops."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tfport.converter.emitters.elementwise import quotient
from tfport.converter.guards.delicate import delicate_values
from tfport.converter.guards.integers import fits_int32
from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import Emit, around, avoid
from tfport.ir import DType, Node, Op, Value, fn, ops
from tfport.knobs import Fault

_NO_FLOAT64_KERNEL = (
    ops.Acos, ops.Acosh, ops.Asin, ops.Asinh, ops.Atan, ops.Atanh, ops.Cosh, ops.Elu, ops.Erf, ops.Selu, ops.Sinh,
    ops.Softplus, ops.Softsign, ops.Tan, ops.LeakyRelu, ops.Sigmoid, ops.Determinant,
)  # fmt: skip


def _is_delicate(out: OnnxGraph, *, outputs_count: bool) -> bool:
    key, node = (delicate_values, outputs_count), out.source
    if key not in out.shared.analyses:
        out.shared.analyses[key] = delicate_values(node.graph, outputs_count=outputs_count)
    return node.outputs[0] in out.shared.analyses[key]


avoid(Fault.NO_FLOAT64_FUNCTIONS, *_NO_FLOAT64_KERNEL, when=lambda node: node.output.dtype is DType.F64)
avoid(Fault.INTEGER_POW, ops.Pow, when=lambda node: node.output.dtype.is_integer)


@around(Fault.COARSE_SIGMOID, ops.Sigmoid)
def exact_where_delicate(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Any:
    """Outputs count, since their user may take a logarithm, or rank them."""
    return out.emit_expansion(out.source) if _is_delicate(out, outputs_count=True) else plain(out, op, x)


@around(Fault.TANH_ABOVE_ONE, ops.Tanh, when=lambda node: node.output.dtype is DType.F32)
def clip_where_delicate(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Any:
    y = plain(out, op, x)
    bounds = [out.const(bound, DType.F32) for bound in (-1, 1)]
    return out.node("Clip", y, *bounds) if _is_delicate(out, outputs_count=False) else y


def _is_half(x: Value) -> bool:
    return x.shape.static == () and x.const is not None and bool(x.const == 0.5)


def _is_half_of_gelu(node: Node) -> bool:
    """Of one that is approximated by tanh."""
    users = node.output.users if any(map(_is_half, node.inputs)) else []
    factors = [x for user in users if isinstance(user.op, ops.Mul) for x in user.inputs]
    return any(y.made_by(ops.Tanh) for x in factors if x.made_by(ops.Add) for y in x.producer.inputs)


@around(Fault.SHARED_HALF, ops.Mul, when=_is_half_of_gelu)
def keep_half_apart(plain: Emit, out: OnnxGraph, op: Op, *factors: Value) -> Any:
    """A vector for the 0.5 keeps the optimizer from merging this product with an equal one."""
    result = out.source.output
    if len(result.uses) > 1 or not result.shape.is_ranked or not result.rank:
        return out.node("Sum", plain(out, op, *factors))
    return out.node("Mul", *(out.const([0.5], x.dtype) if _is_half(x) else x for x in factors))


@around(Fault.FLOAT64_RELU, ops.Relu, when=lambda node: node.output.dtype is DType.F64)
def relu_as_maximum(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Ref:
    return out.node("Max", x, out.const(0, x.dtype))


def _divides_integers(node: Node) -> bool:
    return node.inputs[0].dtype.is_integer


@around(Fault.ZERO_DIVISOR, ops.Div, ops.FloorDiv, ops.FloorMod, ops.TruncateMod, when=_divides_integers)
def divide_by_one_instead(plain: Emit, out: OnnxGraph, op: Op, x: Value, y: Value) -> Any:
    """TensorFlow fails in a run that gets here, so the result does not matter."""
    if y.const is None or y.const.all():
        return plain(out, op, x, y)
    divisor = np.where(y.const == 0, 1, y.const)
    return out.emit_instead(out.source, lambda: fn.apply(op, x, x.graph.const(divisor, y.dtype)))


@around(Fault.INTEGER_RECIPROCAL, quotient, when=_divides_integers)
def hide_reciprocal(plain: Emit, out: OnnxGraph, x: Value, y: Value) -> Any:
    is_one = x.shape.size == 1 and x.const is not None and x.const.item() == 1
    return out.node("Min", plain(out, x, y), x) if is_one else plain(out, x, y)


@around(Fault.HALF_SIGN, ops.Sign, when=lambda node: node.output.dtype in (DType.F16, DType.BF16))
def sign_in_float32(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Ref:
    return out.cast(plain(out, op, out.cast(x, DType.F32)), x.dtype)


@around(Fault.INTEGER_FMOD, ops.TruncateMod, when=lambda node: not node.output.dtype.is_float)
def remainder_by_division(plain: Emit, out: OnnxGraph, op: Op, x: Value, y: Value) -> Ref:
    return out.node("Sub", x, out.node("Mul", quotient(out, x, y), y))


@around(Fault.FLOAT64_COSINE, ops.Cos, when=lambda node: node.output.dtype is DType.F64)
def cosine_by_sine(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Any:
    def write() -> Value:
        sine = fn.sin(x * 0.5)
        return 1 - sine * sine * 2

    return out.emit_instead(out.source, write)


def _is_models_own(node: Node) -> bool:
    """It is no part of an expansion, such as Gelu's, which has NaN from its other factor."""
    return node.parent is node.graph.body or (node.parent is not None and node.parent.owner is not None)


@around(Fault.NAN_ERF, ops.Erf, when=_is_models_own)
def erf_with_nan(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Ref:
    return out.node("Where", out.node("IsNaN", x), x, plain(out, op, x))


def _orders_wide_integers(node: Node) -> bool:
    return not all(map(fits_int32, node.inputs))


@around(Fault.INT64_EXTREMUM, ops.Maximum, ops.Minimum, when=_orders_wide_integers)
def extremum_by_comparison(plain: Emit, out: OnnxGraph, op: Op, x: Value, y: Value) -> Ref:
    return out.node("Where", out.node("Greater" if isinstance(op, ops.Maximum) else "Less", x, y), x, y)


@around(Fault.INT64_EXTREMUM, ops.Clip, ops.Relu, when=_orders_wide_integers)
def clip_by_comparison(plain: Emit, out: OnnxGraph, op: ops.Clip | ops.Relu, x: Value) -> list[Ref]:
    low, high = (op.low, op.high) if isinstance(op, ops.Clip) else (0, np.inf)
    raised = partial(fn.maximum, x, max(low, x.dtype.lowest))
    return out.emit_instead(out.source, lambda: raised() if high >= x.dtype.highest else fn.minimum(raised(), high))
