"""Reductions, and scatters that combine."""

from __future__ import annotations

from tfport.converter.emitters.reduction import reduce_as, take_top
from tfport.converter.emitters.segments import scatter_vector
from tfport.converter.guards.empty import Filling
from tfport.converter.guards.integers import fits_int32, holds_sizes, source_dtype
from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import Emit, around, avoid
from tfport.ir import DType, Node, Op, Value, dims, fn, ops
from tfport.knobs import Fault

_NEVER_NEGATIVE = (ops.Abs, ops.Exp, ops.Relu, ops.Sigmoid, ops.Softplus, ops.Sqrt)


def _combines_integers(node: Node[ops.Reduce], kind: str) -> bool:
    (x,) = node.inputs
    return node.op.kind == kind and x.dtype.is_integer and not holds_sizes(x)


def _compares_floats(node: Node[ops.Reduce]) -> bool:
    return bool(node.op.axes) and node.op.kind in ("max", "min") and source_dtype(node.inputs[0]).is_float


def _may_reduce_nothing(node: Node[ops.Reduce]) -> bool:
    shape = node.inputs[0].shape
    return not all(shape.is_ranked and dims.is_nonnegative(shape[axis] - 1) for axis in node.op.axes)


def _lone_axes(op: ops.Einsum) -> list[list[int]]:
    """For each operand, the axes that it alone has, and that are summed."""
    return [[axis for axis, label in enumerate(term) if op.equation.count(label) == 1] for term in op.operand_labels]


avoid(Fault.GLOBAL_MAX_POOL, ops.GlobalPool, when=lambda node: node.op.kind == "max")
avoid(Fault.INTEGER_REDUCTION, ops.Reduce, when=lambda node: _combines_integers(node, "prod"))


@around(Fault.INTEGER_REDUCTION, ops.Reduce, when=lambda node: bool(node.op.axes) and _combines_integers(node, "sum"))
def sum_in_pieces(plain: Emit, out: OnnxGraph, op: ops.Reduce, x: Value) -> Ref:
    """In pieces of 32 bits, whose sums float64 holds."""
    wide = out.cast(x, DType.I64)
    if min(x.dtype.bits, source_dtype(x).bits) <= 32:
        return out.cast(reduce_as(out, op, wide), x.dtype)
    unit = out.const(1 << 32, DType.I64)
    high = out.node("Div", wide, unit)
    low = out.node("Sub", wide, out.node("Mul", high, unit))
    return out.cast(out.node("Add", out.node("Mul", reduce_as(out, op, high), unit), reduce_as(out, op, low)), x.dtype)


@around(
    Fault.INTEGER_REDUCTION, ops.Einsum, when=lambda node: node.output.dtype.is_integer and any(_lone_axes(node.op))
)
def sum_before_einsum(plain: Emit, out: OnnxGraph, op: ops.Einsum, *operands: Value) -> list[Ref]:
    def write() -> Value:
        factors = [fn.reduce("sum", x, axes) for x, axes in zip(operands, _lone_axes(op), strict=True)]
        equation = "".join(c for c in op.equation if not c.isalpha() or op.equation.count(c) > 1)
        return operands[0].graph.emit(ops.Einsum(equation), *factors)

    return out.emit_instead(out.source, write)


def _compares_integers(node: Node[ops.Reduce]) -> bool:
    return bool(node.op.axes) and node.op.kind in ("max", "min") and not node.inputs[0].dtype.is_float


@around(Fault.EMPTY_EXTREMUM, ops.Reduce, when=lambda node: _compares_integers(node) and _may_reduce_nothing(node))
def extremum_or_bound(plain: Emit, out: OnnxGraph, op: ops.Reduce, x: Value) -> Ref:
    if x.dtype is DType.BOOL and op.kind == "min":  # no element is false
        misses = reduce_as(out, op.replace(kind="max"), out.cast(out.node("Not", x), DType.I32))
        return out.node("Less", misses, out.const(1, DType.I32))
    if x.dtype is DType.BOOL:
        return out.ref(plain(out, op, x))
    result, has_elements = plain(out, op, x), out.cast(out.node("Size", x), DType.BOOL)
    return out.node(
        "Where", has_elements, result, out.const(x.dtype.lowest if op.kind == "max" else x.dtype.highest, x.dtype)
    )


@around(Fault.INT64_EXTREMUM, ops.Reduce, when=lambda node: _compares_integers(node) and not fits_int32(node.inputs[0]))
def extremum_by_halves(plain: Emit, out: OnnxGraph, op: ops.Reduce, x: Value) -> Ref:
    """The upper halves decide, and among their winners the lower ones. Each is compared as an int32."""
    unit, middle = out.const(1 << 32, x.dtype if x.dtype.bits == 64 else DType.I64), out.const(1 << 31, DType.I64)
    whole = out.cast(x, unit.dtype)
    rest = out.node("Mod", whole, unit)
    offset = middle if unit.dtype is DType.U64 else out.const(0, DType.I64)
    high = out.node("Sub", out.cast(out.node("Div", out.node("Sub", whole, rest), unit), DType.I64), offset)
    high, low = (out.cast(half, DType.I32) for half in (high, out.node("Sub", out.cast(rest, DType.I64), middle)))
    best = reduce_as(out, op.replace(keepdims=True), high)
    loser = out.const(DType.I32.lowest if op.kind == "max" else DType.I32.highest, DType.I32)
    low = reduce_as(out, op, out.node("Where", out.node("Equal", high, best), low, loser))
    best = best if op.keepdims else out.node("Squeeze", best, op.axes)
    high = out.node("Mul", out.node("Add", out.cast(best, DType.I64), offset), out.const(1 << 32, DType.I64))
    return out.cast(out.node("Add", high, out.node("Add", out.cast(low, DType.I64), middle)), x.dtype)


def _may_have_no_rows(node: Node[ops.TopK]) -> bool:
    shape = node.inputs[0].shape
    return shape.is_ranked and not all(dims.is_nonnegative(size - 1) for size in shape.with_dim(node.op.axis, 1))


@around(Fault.EMPTY_TOP_K, take_top, when=_may_have_no_rows)
def top_of_one_row_at_least(plain: Emit, out: OnnxGraph, op: ops.TopK, x: Ref, count: Ref) -> list[Ref]:
    rank, operand = out.source.inputs[0].rank, out.source.inputs[0]
    rows = [axis for axis in range(rank) if axis != op.axis]
    axes = range(rows[0], rows[-1] + 1)
    filling = Filling.of(out, operand, axes)
    results = plain(out, op, filling.pad(out, x, rank, axes.start), count)
    return [filling.cut(out, result, *axes) for result in results]


@around(Fault.NAN_EXTREMUM, ops.Reduce, when=_compares_floats)
def extremum_with_nan(plain: Emit, out: OnnxGraph, op: ops.Reduce, x: Value) -> Ref:
    """The sum of magnitudes is NaN if any is, and else bounds the result."""
    source = x.producer.op
    if isinstance(source, ops.Softmax) and op.axes == (source.axis,) and x.dtype is not DType.F64:
        return reduce_as(out, op, x)  # a row is all NaN, or has none
    is_magnitude = isinstance(source, _NEVER_NEGATIVE) or (isinstance(source, ops.Clip) and source.low >= 0)
    bound = reduce_as(out, op, x if is_magnitude else out.node("Abs", x), "sum")
    if op.kind == "max":
        return out.node("Min", reduce_as(out, op, x), bound)
    return out.node("Max", reduce_as(out, op, x), out.node("Neg", bound))


@around(Fault.EMPTY_MEAN, ops.Reduce, when=lambda node: node.op.kind == "mean" and _may_reduce_nothing(node))
def mean_or_nan(plain: Emit, out: OnnxGraph, op: Op, x: Value) -> Ref:
    mean, size = plain(out, op, x), out.cast(out.node("Size", x), DType.F32)
    return out.node("Mul", mean, out.cast(out.node("Div", size, size), x.dtype))


def _combines_halves(node: Node[ops.ScatterRows]) -> bool:
    return node.output.dtype in (DType.F16, DType.BF16) and node.op.combine != "last"


@around(Fault.HALF_SCATTER, scatter_vector, when=_combines_halves)
def scatter_in_float32(plain: Emit, out: OnnxGraph, combine: str, x: Ref, ids: Ref, updates: Ref) -> Ref:
    return out.cast(plain(out, combine, out.cast(x, DType.F32), ids, out.cast(updates, DType.F32)), x.dtype)


@around(
    Fault.NAN_SCATTER,
    scatter_vector,
    when=lambda node: node.output.dtype.is_float and node.op.combine in ("max", "min"),
)
def scatter_nan_again(plain: Emit, out: OnnxGraph, combine: str, x: Ref, ids: Ref, updates: Ref) -> Ref:
    result, missing = plain(out, combine, x, ids, updates), out.node("IsNaN", updates)
    result = out.node("ScatterElements", result, *(out.node("Compress", part, missing) for part in (ids, updates)))
    return out.node("Where", out.node("IsNaN", x), x, result)
