"""Fourier transforms whose length does not suit matrix products, into which the others expand."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, ops
from tfport.ir.fn.fourier import suits_matrices


def _needs_operator(node: Node) -> bool:
    length = node.inputs[0].const
    return length is None or not suits_matrices(int(length))


@emitter(ops.Fourier, since=17, when=_needs_operator)
def fourier(out: Out, op: ops.Fourier, length: Value, *parts: Value) -> list[Ref]:
    """In float64: at these lengths ONNX Runtime's float32 kernel is no faster, and keeps only three or four digits."""
    axis, dtype = parts[0].rank, parts[0].dtype  # a batch axis goes in front, since DFT needs one
    one, two = out.const(1, DType.I64), out.const(2, DType.I64)
    bins = out.node("Add", out.node("Div", length, two), one)
    x = out.node("Concat", *(out.node("Unsqueeze", part, [0, axis + 1]) for part in parts), axis=axis + 1)
    x = out.cast(x, DType.F64)
    if op.kind == "hermitian":  # the real part of an inverse transform, in which each bin counts for its mirror too
        x = _fitted(out, x, bins, axis)
        doubled = out.node("Mul", out.node("Range", out.const(0, DType.I64), bins, one), two)
        copies = out.node("Add", out.node("Min", out.node("Mod", doubled, length), one), one)
        factors = out.node("Mul", out.node("Unsqueeze", out.cast(copies, DType.F64), [1]), out.const([1.0, -1.0]))
        x = out.node("Mul", x, factors)
    x = _fitted(out, x, out.ref(length), axis)
    if out.opset >= 20:
        spectrum = out.node("DFT", x, None, out.const(axis, DType.I64), onesided=int(op.kind == "half"))
    else:
        spectrum = out.node("DFT", x, axis=axis, onesided=int(op.kind == "half"))
    spectrum = out.node("Squeeze", out.cast(spectrum, dtype), [0])
    indices = range(len(out.source.outputs))
    return [out.node("Gather", spectrum, out.const(index, DType.I64), axis=axis) for index in indices]


def _fitted(out: Out, x: Ref, width: Ref, axis: int) -> Ref:
    """`x` with its last axis but one cut to `width`, or padded with zeros."""
    width = out.node("Unsqueeze", width, [0])
    x = out.node("Slice", x, [0], width, [axis])
    missing = out.node("Sub", width, out.node("Gather", out.node("Shape", x), [axis]))
    return out.node("Pad", x, out.node("Concat", [0] * (2 * axis + 2), missing, [0], axis=0))
