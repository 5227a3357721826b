"""Changes of element type."""

from __future__ import annotations

from tfport.importer.builder import Results, TFNode, registry
from tfport.ir import DType, Graph, Shape, Value, fn, ops
from tfport.ir.dtype import FRACTION_BITS, largest_finite

# The casts in which TensorFlow heeds Truncate.
_TRUNCATED = {(DType.F32, DType.BF16), (DType.F32, DType.F16), (DType.F64, DType.F16), (DType.F64, DType.F32)}
_UNSIGNED = {8: DType.U8, 16: DType.U16, 32: DType.U32, 64: DType.U64}


@registry.lowering("Cast", limits="ONNX Runtime may skip a rounding to float16 that arithmetic follows")
def cast(g: Graph, node: TFNode, x: Value) -> Results:
    to = node.attr("DstT")
    if node.attr("Truncate") and x.dtype in (DType.F64, DType.C128) and to is DType.C64:
        raise node.unsupported("Truncate is not supported for complex numbers")
    if node.attr("Truncate") and (x.dtype, to) in _TRUNCATED:
        return _truncated(x, to)
    return fn.cast(x, to)


def _truncated(x: Value, to: DType) -> Value:
    """Rounds to nearest, then takes one step back where that went away from zero."""
    largest, step_back = largest_finite(to), 1 - 2.0 ** -(FRACTION_BITS[to] + 1)
    wide = fn.cast(x, DType.F64)
    nearest = fn.cast(fn.cast(fn.clip(wide, -largest, largest), to), DType.F64)
    inward = fn.where(abs(nearest) > abs(wide), nearest * step_back, nearest)
    return fn.cast(fn.where(abs(wide) < largest / step_back, inward, wide), to)


@registry.lowering("Bitcast", limits="real types; below opset 26, NaN loses its sign and payload")
def bitcast(g: Graph, node: TFNode, x: Value) -> Results:
    return with_bits_of(node, x, node.attr("type"))


def with_bits_of(node: TFNode, x: Value, to: DType) -> Value:
    """The parts of a wider element lie along the last axis, least significant first."""
    source = x.dtype
    if source is to:
        return x
    if source.is_complex or to.is_complex or DType.BOOL in (source, to):
        raise node.unsupported(f"the bits of {source} cannot be read as {to}")
    if source.bits == to.bits:
        return _reinterpret(x, to)
    bits = fn.cast(_reinterpret(x, _UNSIGNED[source.bits]), DType.U64)
    narrow, wide = sorted((source.bits, to.bits))
    places = [1 << shift for shift in range(0, wide, narrow)]
    if source.bits == wide:
        bits = fn.unsqueeze(bits, -1) / places
    elif Shape(x.shape[-1:]).admits(Shape([len(places)])):
        bits = fn.reduce("sum", bits * places, -1)
    else:
        raise node.invalid(f"the input has shape {x.shape}; expected a last dimension of {len(places)}")
    return _reinterpret(fn.cast(bits, _UNSIGNED[to.bits]), to)


def _reinterpret(x: Value, to: DType) -> Value:
    return fn.apply(ops.Bitcast(to), x) if x.dtype.is_float or to.is_float else fn.cast(x, to)
