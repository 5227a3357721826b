"""Products of matrices and tensors."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import Op, Value, ops


@emitter(ops.MatMul)
def matmul(out: Out, op: Op, a: Value, b: Value) -> Ref:
    return out.node("MatMul", a, b)


@emitter(ops.Einsum)
def einsum(out: Out, op: ops.Einsum, *operands: Value) -> Ref:
    return out.node("Einsum", *operands, equation=op.equation)
