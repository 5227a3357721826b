"""Convolution, pooling and biases."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfport.converter.out import Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, Node, Value, ops
from tfport.ir.ops.window import kernel_of


def _flat(pads: Sequence[tuple[int, int]]) -> list[int]:
    return [pad[side] for side in (0, 1) for pad in pads]


def _window(op: ops.Windowed, kernel: Sequence[int]) -> dict[str, Any]:
    padding = {"auto_pad": "SAME_UPPER"} if isinstance(op.pads, str) else {"pads": _flat(op.pads)}
    return {"kernel_shape": kernel, "strides": op.strides, **padding}


def _matches_onnx(node: Node) -> bool:
    """ONNX Runtime's own "same" padding takes no dilation, and goes negative where the stride exceeds the window.

    It also has no empty results, and no kernels for the widest integers.
    """
    op, dtype = node.op, node.inputs[0].dtype
    is_conv = isinstance(op, ops.Conv)
    if 0 in node.outputs[0].shape[2:] or (dtype.is_integer and (is_conv or dtype in (DType.I64, DType.U64))):
        return False
    if not isinstance(op.pads, str):
        return True
    kernel = kernel_of(node.inputs[1]) if is_conv else op.kernel
    return all(k >= s for k, s in zip(kernel, op.strides, strict=True)) and (not is_conv or max(op.dilations) == 1)


@emitter(ops.Conv, when=_matches_onnx)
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


@emitter(ops.MaxPool, ops.AvgPool, when=_matches_onnx)
def pool(out: Out, op: ops.MaxPool | ops.AvgPool, x: Value) -> Ref:
    return out.node("MaxPool" if isinstance(op, ops.MaxPool) else "AveragePool", x, **_window(op, op.kernel))


@emitter(ops.ArgMaxPool, when=_matches_onnx)
def arg_max_pool(out: Out, op: ops.ArgMaxPool, x: Value) -> list[Ref]:
    return out.nodes("MaxPool", 2, x, **_window(op, op.kernel))


@emitter(ops.LRN, when=lambda node: node.op.alpha > 0 and node.op.beta > 0)
def lrn(out: Out, op: ops.LRN, x: Value) -> Ref:
    size = 2 * op.radius + 1
    return out.node("LRN", x, size=size, bias=float(op.bias), alpha=float(op.alpha * size), beta=float(op.beta))


@emitter(ops.BiasAdd)
def bias_add(out: Out, op: ops.BiasAdd, x: Value, bias: Value) -> Ref:
    trailing = list(range(1, x.rank - op.axis))
    if bias.const is not None:
        return out.node("Add", x, bias.const.reshape(-1, *[1] * len(trailing)))
    return out.node("Add", x, out.node("Unsqueeze", bias, trailing) if trailing else bias)
