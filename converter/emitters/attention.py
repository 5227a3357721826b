"""Gelu and attention."""

from __future__ import annotations

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import Value, ops


@emitter(ops.Gelu, since=20)
def gelu(out: Out, op: ops.Gelu, x: Value) -> Ref:
    return out.node("Gelu", x, approximate="tanh" if op.approximate else None)
