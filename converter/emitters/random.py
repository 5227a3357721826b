"""Ops that draw random numbers."""

from __future__ import annotations

import zlib

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.converter.types import onnx_number
from tfport.ir import DType, Value, ops


def _seed(out: Out, op: ops.Random) -> float | None:
    """Equal seeds give equal streams, so each node gets its own. The attribute is a float32, which holds 24 bits."""
    return None if op.seed is None else float(zlib.crc32(f"{op.seed} {len(out.shared.refs)}".encode()) >> 8)


@emitter(ops.Random)
def random(out: Out, op: ops.Random, shape: Value) -> Ref:
    drawn = DType.F64 if op.dtype is DType.F64 else DType.F32
    operator, options = f"Random{op.distribution.title()}", {"dtype": onnx_number(drawn), "seed": _seed(out, op)}
    like = out.foreign("", "ConstantOfShape", [DType.F32], shape)[0]
    (x,) = out.foreign("", f"{operator}Like", [drawn], like, **options)
    if op.distribution == "uniform":  # ONNX Runtime's numbers have more bits, and can round up to 1
        steps = out.const(op.steps, drawn)
        whole = out.node("Min", out.node("Floor", out.node("Mul", x, steps)), out.const(op.steps - 1, drawn))
        x = out.node("Div", whole, steps)
    return out.cast(x, op.dtype)
