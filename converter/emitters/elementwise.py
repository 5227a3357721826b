"""Elementwise ops."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Op, Value, ops

_SAME_NAME = (
    ops.Abs, ops.Acos, ops.Acosh, ops.Add, ops.Asin, ops.Asinh, ops.Atan, ops.Atanh, ops.Ceil, ops.Cos, ops.Cosh,
    ops.Div, ops.Elu, ops.Equal, ops.Erf, ops.Exp, ops.Floor, ops.Greater, ops.IsInf, ops.Less, ops.Log, ops.Mul,
    ops.Neg, ops.Pow, ops.Reciprocal, ops.Relu, ops.Round, ops.Selu, ops.Sigmoid, ops.Sign, ops.Sin, ops.Sinh,
    ops.Softplus, ops.Softsign, ops.Sqrt, ops.Sub, ops.Tan, ops.Tanh,
)  # fmt: skip
_OPERATORS: dict[type[Op], str] = {kind: kind.__name__ for kind in _SAME_NAME} | {
    ops.GreaterEqual: "GreaterOrEqual",
    ops.IsNan: "IsNaN",
    ops.LessEqual: "LessOrEqual",
    ops.Maximum: "Max",
    ops.Minimum: "Min",
    ops.Select: "Where",
}


@emitter(*_OPERATORS)
def direct(out: Out, op: Op, *operands: Value) -> Ref:
    return out.node(_OPERATORS[type(op)], *operands)


@emitter(ops.Not, ops.And, ops.Or, ops.Xor)
def logical(out: Out, op: Op, *operands: Value) -> Ref:
    return out.node(op.mnemonic if operands[0].dtype is DType.BOOL else f"Bitwise{op.mnemonic}", *operands)


@emitter(ops.Cast)
def cast(out: Out, op: ops.Cast, x: Value) -> Ref:
    return out.cast(x, op.to)


@emitter(ops.Clip)
def clip(out: Out, op: ops.Clip, x: Value) -> Ref:
    return out.node("Clip", x, out.const(op.low, x.dtype), out.const(op.high, x.dtype))


@emitter(ops.LeakyRelu)
def leaky_relu(out: Out, op: ops.LeakyRelu, x: Value) -> Ref:
    return out.node("LeakyRelu", x, alpha=float(op.alpha))


@emitter(ops.TruncateMod)
def truncate_mod(out: Out, op: Op, x: Value, y: Value) -> Ref:
    if x.dtype.is_float:
        return out.node("Mod", x, y, fmod=1)
    return out.node("Sub", x, out.node("Mul", out.node("Div", x, y), y))


@emitter(ops.FloorMod)
def floor_mod(out: Out, op: Op, x: Value, y: Value) -> Ref:
    if not x.dtype.is_float:
        return out.node("Mod", x, y)
    rest, zero = out.node("Mod", x, y, fmod=1), out.const(0, x.dtype)
    signs_differ = out.node("Xor", out.node("Less", rest, zero), out.node("Less", y, zero))
    wraps = out.node("And", signs_differ, out.node("Not", out.node("Equal", rest, zero)))
    return out.node("Where", wraps, out.node("Add", rest, y), rest)


@emitter(ops.FloorDiv)
def floor_div(out: Out, op: Op, x: Value, y: Value) -> Ref:
    if x.dtype.is_float:
        return out.node("Floor", out.node("Div", x, y))
    return out.node("Div", out.node("Sub", x, out.node("Mod", x, y)), y)
