"""Ops that draw random numbers."""

from __future__ import annotations

import numpy as np

from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import emitter
from tfport.converter.types import onnx_number
from tfport.ir import DType, Value, ops
from tfport.ir.ops.random import UNIFORM_STEPS


def _scattered(out: OnnxGraph, seed: int | None, bits: int) -> int:
    """A number of the seed's own, or else the node's. ONNX Runtime's streams for neighbouring seeds are correlated."""
    import hashlib  # loading OpenSSL would slow every start

    owner = f"node {len(out.shared.refs)}" if seed is None else f"seed {seed}"
    return int.from_bytes(hashlib.sha256(owner.encode()).digest()) % (1 << bits)


@emitter(ops.Random)
def random(out: OnnxGraph, op: ops.Random, shape: Value) -> Ref | list[Ref]:
    """ONNX Runtime seeds a node by its position. So each gets a seed, and where runs should differ, an offset."""
    if op.distribution != "uniform" or not out.has_kernel("RandomUniformLike"):
        return out.emit_expansion(out.source)
    drawn = DType.F64 if op.dtype is DType.F64 else DType.F32
    seed = float(_scattered(out, op.seed, 24))  # the attribute is a float32
    (like,) = out.foreign("", "ConstantOfShape", [DType.F32], shape)
    (x,) = out.foreign("", "RandomUniformLike", [drawn], like, dtype=onnx_number(drawn), seed=seed)
    if op.seed is None:
        (offset,) = out.foreign("", "RandomUniform", [drawn], dtype=onnx_number(drawn), shape=(1,))
        x = out.node("Add", x, out.node("Squeeze", offset, [0]))  # ONNX Runtime 1.16 takes no empty shape
    fraction, steps = out.node("Sub", x, out.node("Floor", x)), out.const(UNIFORM_STEPS[op.dtype], drawn)
    return out.cast(out.node("Div", out.node("Floor", out.node("Mul", fraction, steps)), steps), op.dtype)


@emitter(ops.RandomKey, since=18)
def random_key(out: OnnxGraph, op: ops.RandomKey) -> Ref:
    """The bits are the mask of a Dropout, the one random operator with a kernel at every opset."""
    operands = np.ones(64, np.float32), out.const(0.5, DType.F32), out.const(True)
    seed = None if op.seed is None else _scattered(out, op.seed, 31)
    _, mask = out.foreign("", "Dropout", [DType.F32, DType.BOOL], *operands, seed=seed)
    key = out.node("MatMul", out.cast(mask, DType.U64), out.const([1 << bit for bit in range(64)], DType.U64))
    return out.node("BitwiseXor", key, out.const(_scattered(out, op.seed, 64), DType.U64))
