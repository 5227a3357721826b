"""Convolution, pooling and biases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import Value, ops
from tfport.ir.ops.window import kernel_of


def _flat(pads: Sequence[tuple[int, int]]) -> list[int]:
    return [pad[side] for side in (0, 1) for pad in pads]


def _window(op: ops.Windowed, kernel: Sequence[int]) -> dict[str, Any]:
    padding = {"auto_pad": "SAME_UPPER"} if isinstance(op.pads, str) else {"pads": _flat(op.pads)}
    return {"kernel_shape": kernel, "strides": op.strides, **padding}


@emitter(ops.Conv)
def conv(out: Out, op: ops.Conv, x: Value, filter: Value, *bias: Value) -> Ref:
    return out.node("Conv", x, filter, *bias, dilations=op.dilations, group=op.groups, **_window(op, kernel_of(filter)))


@emitter(ops.ConvTranspose)
def conv_transpose(out: Out, op: ops.ConvTranspose, x: Value, filter: Value, *bias: Value) -> Ref:
    return out.node(
        "ConvTranspose",
        x,
        filter,
        *bias,
        kernel_shape=kernel_of(filter),
        strides=op.strides,
        dilations=op.dilations,
        group=op.groups,
        pads=_flat([(before, max(after, 0)) for before, after in op.crops]),
        output_padding=[max(-after, 0) for _, after in op.crops],
    )


@emitter(ops.MaxPool, ops.AvgPool)
def pool(out: Out, op: ops.MaxPool | ops.AvgPool, x: Value) -> Ref:
    return out.node("MaxPool" if isinstance(op, ops.MaxPool) else "AveragePool", x, **_window(op, op.kernel))


@emitter(ops.BiasAdd)
def bias_add(out: Out, op: ops.BiasAdd, x: Value, bias: Value) -> Ref:
    trailing = list(range(1, x.rank - op.axis))
    if bias.const is not None:
        return out.node("Add", x, bias.const.reshape(-1, *[1] * len(trailing)))
    return out.node("Add", x, out.node("Unsqueeze", bias, trailing) if trailing else bias)
