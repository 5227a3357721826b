"""Ops that combine the elements along axes."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Value, ops


@emitter(ops.Reduce)
def reduce(out: Out, op: ops.Reduce, x: Value) -> Ref:
    operator = f"Reduce{op.kind.title()}"
    if not op.axes:
        return out.ref(x)
    if out.opset >= 18 or op.kind == "sum":
        return out.node(operator, x, op.axes, keepdims=int(op.keepdims))
    return out.node(operator, x, axes=op.axes, keepdims=int(op.keepdims))


@emitter(ops.ArgReduce)
def arg_reduce(out: Out, op: ops.ArgReduce, x: Value) -> Ref:
    return out.node(f"Arg{op.kind.title()}", x, axis=op.axis, keepdims=0)


@emitter(ops.Softmax)
def softmax(out: Out, op: ops.Softmax, x: Value) -> Ref:
    return out.node("LogSoftmax" if op.log else "Softmax", x, axis=op.axis)


@emitter(ops.CumSum)
def cumsum(out: Out, op: ops.CumSum, x: Value) -> Ref:
    return out.node("CumSum", x, out.const(op.axis, DType.I64), exclusive=int(op.exclusive), reverse=int(op.reverse))


@emitter(ops.TopK)
def top_k(out: Out, op: ops.TopK, x: Value, k: Value) -> list[Ref]:
    return out.nodes("TopK", 2, x, k, axis=op.axis, largest=int(op.largest))
