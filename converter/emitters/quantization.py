"""Ops between floats and eight-bit levels."""

from __future__ import annotations

from tfport.converter import kernels
from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Value, ops


def _multiplies_floats(weights: Value) -> bool:
    return any(isinstance(user.op, ops.MatMul) and not user.inputs[0].made_by(ops.Dequantize) for user in weights.users)


@emitter(ops.Quantize, ops.Dequantize)
def linear(out: Out, op: ops.Quantize | ops.Dequantize, x: Value, scale: Value, zero: Value) -> Ref | list[Ref]:
    operator, result = f"{op.mnemonic}Linear", out.source.output
    if not kernels.has_kernel(operator, out.opset):
        return out.emit_expansion(out.source)
    if x.const is not None and _multiplies_floats(result):
        # ONNX Runtime would fuse a matrix into a product that rounds the other operand to eight bits as well.
        axis = None if op.axis is None else op.axis + 1
        return out.node("Squeeze", *out.foreign("", operator, [DType.F32], x.const[None], scale, zero, axis=axis), [0])
    return out.foreign("", operator, [result.dtype], x, scale, zero, axis=op.axis)[0]
