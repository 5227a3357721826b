"""Ops that combine the elements along axes."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, dims, ops

_NEVER_NEGATIVE = (ops.Abs, ops.Exp, ops.Relu, ops.Sigmoid, ops.Softplus, ops.Sqrt)


def _holds_sizes(x: Value) -> bool:
    """Sums and products of sizes are small. A signed symbol stands for any integer."""
    if x.elements is None:
        return x.made_by(ops.ShapeOf) is not None
    return not any(atom.signed for size in x.elements.flat for atom in dims.symbols(size))


def _source_dtype(x: Value) -> DType:
    """The type of the integers or booleans that `x` is a cast of, else its own."""
    source = x.producer.inputs[0].dtype if x.made_by(ops.Cast) else x.dtype
    return source if source.is_integer or source is DType.BOOL else x.dtype


def _is_not_integer_product(node: Node) -> bool:
    """ONNX Runtime reduces integers in float64, which rounds beyond 2**53, and saturates the result."""
    (x,) = node.inputs
    return node.op.kind != "prod" or not x.dtype.is_integer or _holds_sizes(x)


def _reduce(out: Out, op: ops.Reduce, x: Value | Ref, kind: str = "") -> Ref:
    operator = f"Reduce{(kind or op.kind).title()}"
    if out.opset >= 18 or operator == "ReduceSum":
        return out.node(operator, x, op.axes, keepdims=int(op.keepdims))
    return out.node(operator, x, axes=op.axes, keepdims=int(op.keepdims))


def _integer_sum(out: Out, op: ops.Reduce, x: Value) -> Ref:
    """Summed in pieces of 32 bits, whose sums float64 holds."""
    wide = out.cast(x, DType.I64)
    if min(x.dtype.bits, _source_dtype(x).bits) <= 32:
        return out.cast(_reduce(out, op, wide), x.dtype)
    unit = out.const(1 << 32, DType.I64)
    high = out.node("Div", wide, unit)
    low = out.node("Sub", wide, out.node("Mul", high, unit))
    return out.cast(out.node("Add", out.node("Mul", _reduce(out, op, high), unit), _reduce(out, op, low)), x.dtype)


def _float_extremum(out: Out, op: ops.Reduce, x: Value) -> Ref:
    """ONNX Runtime's ReduceMax skips most NaNs. The sum of magnitudes is NaN if any is, and else bounds the result."""
    source = x.producer.op
    if isinstance(source, ops.Softmax) and op.axes == (source.axis,) and x.dtype is not DType.F64:
        return _reduce(out, op, x)  # a row is all NaN, or has none
    is_magnitude = isinstance(source, _NEVER_NEGATIVE) or (isinstance(source, ops.Clip) and source.low >= 0)
    bound = _reduce(out, op, x if is_magnitude else out.node("Abs", x), "sum")
    if op.kind == "max":
        return out.node("Min", _reduce(out, op, x), bound)
    return out.node("Max", _reduce(out, op, x), out.node("Neg", bound))


def _mean(out: Out, op: ops.Reduce, x: Value) -> Ref:
    """The mean of nothing is NaN, where ONNX Runtime gives 0."""
    mean = _reduce(out, op, x)
    if x.shape.is_ranked and all(dims.is_nonnegative(x.shape[axis] - 1) for axis in op.axes):
        return mean
    size = out.cast(out.node("Size", x), DType.F32)
    return out.node("Mul", mean, out.cast(out.node("Div", size, size), x.dtype))


def _ordered(out: Out, x: Value) -> Ref:
    """uint64, for which there are no kernels, as int64 in the same order; anything else as it is."""
    if x.dtype is not DType.U64:
        return out.ref(x)
    return out.cast(out.node("Add", x, out.const(1 << 63, DType.U64)), DType.I64)


def _from_ordered(out: Out, x: Ref, dtype: DType) -> Ref:
    return out.node("Add", out.cast(x, dtype), out.const(1 << 63, dtype)) if dtype is DType.U64 else x


@emitter(ops.Reduce, when=_is_not_integer_product)
def reduce(out: Out, op: ops.Reduce, x: Value) -> Ref:
    if not op.axes:
        return out.ref(x)
    if op.kind == "mean":
        return _mean(out, op, x)
    if op.kind == "sum" and x.dtype.is_integer and not _holds_sizes(x):
        return _integer_sum(out, op, x)
    if op.kind in ("sum", "prod"):
        return _reduce(out, op, x)
    if _source_dtype(x).is_float:
        return _float_extremum(out, op, x)
    if x.dtype is DType.BOOL and not dims.is_nonnegative(x.shape.size - 1):  # its kernel fails on an empty tensor
        return out.cast(_reduce(out, op, out.cast(x, DType.U8)), DType.BOOL)
    if x.dtype in (DType.I16, DType.U16, DType.U32):  # computed in a wider type, whose identity differs
        bound = out.const(x.dtype.lowest if op.kind == "max" else x.dtype.highest, DType.I64)
        return out.cast(out.node(op.kind.title(), _reduce(out, op, out.cast(x, DType.I64)), bound), x.dtype)
    return _from_ordered(out, _reduce(out, op, _ordered(out, x)), x.dtype)


@emitter(ops.ArgReduce)
def arg_reduce(out: Out, op: ops.ArgReduce, x: Value) -> Ref:
    return out.node(f"Arg{op.kind.title()}", _ordered(out, x), axis=op.axis, keepdims=0)


@emitter(ops.Softmax)
def softmax(out: Out, op: ops.Softmax, x: Value) -> Ref:
    return out.node("LogSoftmax" if op.log else "Softmax", x, axis=op.axis)


@emitter(ops.CumSum)
@emitter(ops.CumProd, since=26)
def cumulative(out: Out, op: ops.CumSum | ops.CumProd, x: Value) -> Ref:
    axis = out.const(op.axis, DType.I64)
    return out.node(op.mnemonic, x, axis, exclusive=int(op.exclusive), reverse=int(op.reverse))


@emitter(ops.TopK)
def top_k(out: Out, op: ops.TopK, x: Value, k: Value) -> list[Ref]:
    if k.const is not None and not k.const.any():  # ONNX's checker rejects a constant 0
        nothing = out.node("Slice", x, [0], [0], [op.axis])
        return [nothing, out.cast(nothing, DType.I64)]
    values, positions = out.nodes("TopK", 2, _ordered(out, x), k, axis=op.axis, largest=int(op.largest))
    return [_from_ordered(out, values, x.dtype), positions]
