"""Elementwise ops. Where no emitter applies, the op's formula in `ir.fn.formulas` is used."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.converter.types import onnx_number
from tfport.ir import DType, Node, Op, Value, dims, ops

_SAME_NAME = (
    ops.Abs, ops.Add, ops.Cos, ops.Div, ops.Equal, ops.Exp, ops.Greater, ops.IsInf, ops.Less, ops.Log, ops.Mul,
    ops.Neg, ops.Reciprocal, ops.Sin, ops.Sqrt, ops.Sub, ops.Tanh,
)  # fmt: skip
_OPERATORS: dict[type[Op], str] = {kind: kind.__name__ for kind in _SAME_NAME} | {
    ops.GreaterEqual: "GreaterOrEqual",
    ops.IsNan: "IsNaN",
    ops.LessEqual: "LessOrEqual",
    ops.Maximum: "Max",
    ops.Minimum: "Min",
    ops.Select: "Where",
}
_NO_FLOAT64_KERNEL = (
    ops.Acos, ops.Acosh, ops.Asin, ops.Asinh, ops.Atan, ops.Atanh, ops.Cosh, ops.Elu, ops.Erf, ops.Selu, ops.Sinh,
    ops.Softplus, ops.Softsign, ops.Tan,
)  # fmt: skip
_MAGNIFY_SMALL_VALUES = (ops.Div, ops.Log, ops.Pow, ops.Reciprocal, ops.Sqrt)
_KEEP_SMALL_VALUES = (ops.Abs, ops.Add, ops.Cast, ops.Clip, ops.Maximum, ops.Minimum)
_LOOKAHEAD = 4


def _is_not_float64(node: Node) -> bool:
    return node.inputs[0].dtype is not DType.F64


def _is_not_integer(node: Node) -> bool:
    return not node.inputs[0].dtype.is_integer


def _small_values_matter(value: Value, steps: int = _LOOKAHEAD) -> bool:
    """Whether the value reaches an output of the model, or an op that magnifies its absolute error."""
    for user in value.users:
        if isinstance(user.op, _MAGNIFY_SMALL_VALUES) or user in value.graph.body.pushes:
            return True
        passes_on = user.op.moves_data or isinstance(user.op, _KEEP_SMALL_VALUES)
        if steps and passes_on and any(_small_values_matter(result, steps - 1) for result in user.outputs):
            return True
    return False


def _is_gate(node: Node) -> bool:
    """ONNX Runtime's Sigmoid is exact only to a fraction of 1: in float32 it is 0 from -18 down."""
    return _is_not_float64(node) and not _small_values_matter(node.output)


def _is_natural(x: Value) -> bool:
    """Whether the integers are known not to be negative."""
    if x.dtype.is_unsigned:
        return True
    if x.elements is not None:
        return all(map(dims.is_nonnegative, x.elements.flat))
    return x.const is not None and bool((x.const >= 0).all())


@emitter(*_OPERATORS)
def direct(out: Out, op: Op, *operands: Value) -> Ref:
    return out.node(_OPERATORS[type(op)], *operands)


@emitter(*_NO_FLOAT64_KERNEL, when=_is_not_float64)
@emitter(ops.Sigmoid, when=_is_gate)
@emitter(ops.Pow, when=_is_not_integer)  # ONNX Runtime raises integers to a power in float64
def where_exact(out: Out, op: Op, *operands: Value) -> Ref:
    return out.node(op.mnemonic, *operands)


@emitter(ops.Floor, ops.Ceil, ops.Round)
def to_whole(out: Out, op: Op, x: Value) -> Ref:
    return out.ref(x) if x.dtype.is_integer else out.node(op.mnemonic, x)


@emitter(ops.Sign)
def sign(out: Out, op: Op, x: Value) -> Ref:
    is_half = x.dtype in (DType.F16, DType.BF16)  # those kernels turn NaN into 0
    return out.cast(out.node("Sign", out.cast(x, DType.F32) if is_half else x), x.dtype)


@emitter(ops.Relu)
def relu(out: Out, op: Op, x: Value) -> Ref:
    return out.node("Relu", x) if x.dtype.is_float else out.node("Max", x, out.const(0, x.dtype))


@emitter(ops.Not, ops.And, ops.Or, ops.Xor)
def logical(out: Out, op: Op, *operands: Value) -> Ref:
    return out.node(op.mnemonic if operands[0].dtype is DType.BOOL else f"Bitwise{op.mnemonic}", *operands)


@emitter(ops.Cast)
def cast(out: Out, op: ops.Cast, x: Value) -> Ref:
    return out.cast(x, op.to)


@emitter(ops.Bitcast, since=26)
def bitcast(out: Out, op: ops.Bitcast, x: Value) -> Ref:
    return out.node("BitCast", x, result=op.to, to=onnx_number(op.to))


@emitter(ops.Clip)
def clip(out: Out, op: ops.Clip, x: Value) -> Ref:
    low, high = max(op.low, x.dtype.lowest), min(op.high, x.dtype.highest)
    return out.node("Clip", x, out.const(low, x.dtype), out.const(high, x.dtype))


@emitter(ops.LeakyRelu, when=_is_not_float64)
def leaky_relu(out: Out, op: ops.LeakyRelu, x: Value) -> Ref:
    return out.node("LeakyRelu", x, alpha=float(op.alpha))


@emitter(ops.TruncateMod)
def truncate_mod(out: Out, op: Op, x: Value, y: Value) -> Ref:
    if y.dtype.is_float:
        return out.node("Mod", x, y, fmod=1)
    return out.node("Sub", x, out.node("Mul", out.node("Div", x, y), y))  # some runtimes do fmod in float64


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
    """ONNX's Div rounds integers towards zero, which is one too high where it has rounded up."""
    quotient = out.node("Div", x, y)
    if x.dtype.is_float:
        return out.node("Floor", quotient)
    if _is_natural(y) and _is_natural(x):
        return quotient
    product = out.node("Mul", quotient, y)
    if _is_natural(y):
        rounded_up = out.node("Greater", product, x)
    else:
        rounded_up = out.node("Not", out.node("Equal", out.node("Sub", x, product), out.node("Mod", x, y)))
    return out.node("Sub", quotient, out.cast(rounded_up, x.dtype))
