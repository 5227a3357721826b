"""Convolution, pooling, biases and batch norm."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import GraphBuilder, Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops
from tfport.ir.ops.window import kernel_of, same_padding

Pads = tuple[tuple[int, int], ...] | str


def spatial(node: TFNode, name: str) -> tuple[int, ...]:
    """The spatial part of an attribute that has an element for every axis."""
    layout, values = node.attr("data_format"), node.attr(name)
    if len(values) != len(layout) or min(values) < 1:
        raise node.invalid(f"{name} is {list(values)}; expected {len(layout)} positive integers")
    if any(value != 1 for letter, value in zip(layout, values, strict=True) if letter in "NC"):
        raise node.unsupported(f"{name} is {list(values)}, but must be 1 along the batch and the channels")
    return tuple(value for letter, value in zip(layout, values, strict=True) if letter not in "NC")


def padded(node: TFNode, x: Value, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> Pads:
    """The node's padding, for canonical features."""
    if node.attr("padding") == "VALID":
        return ((0, 0),) * len(kernel)
    if node.attr("padding") == "EXPLICIT":
        amounts = node.attr("explicit_paddings")
        return tuple(amounts[2 * i : 2 * i + 2] for i, c in enumerate(node.attr("data_format")) if c not in "NC")
    pads = list(map(same_padding, x.shape[2:], kernel, strides, dilations))
    known = tuple((a, b) for a, b in pads if isinstance(a, int) and isinstance(b, int))
    return known if len(known) == len(pads) else "same"


@registry.lowering("Conv2D", "DepthwiseConv2dNative", ranks=(4, 4))
@registry.lowering("Conv3D", ranks=(5, 5))
def conv(g: Graph, node: TFNode, x: Value, filter: Value) -> Results:
    layout, strides, dilations = node.attr("data_format"), spatial(node, "strides"), spatial(node, "dilations")
    x = g.emit(ops.FeatureEncode(layout), x)
    channels, group_size = x.shape[1], filter.shape[-2]
    if not isinstance(group_size, int):
        raise node.unsupported(f"the filter's size {filter.shape} is not known; give the inputs' shapes")
    groups = max(channels // group_size, 1) if isinstance(channels, int) and group_size else 1
    if node.op == "DepthwiseConv2dNative":
        groups, filter = group_size, fn.reshape(filter, [*fn.sizes(filter)[:2], 1, -1])
    filter = g.emit(ops.FilterEncode("DHWIO"[-len(layout) :]), filter)
    op = ops.Conv(strides, padded(node, x, kernel_of(filter), strides, dilations), dilations, groups)
    return g.emit(ops.FeatureDecode(layout), g.emit(op, x, filter))


@registry.lowering("MaxPool", "AvgPool", ranks=(4,))
@registry.lowering("MaxPool3D", "AvgPool3D", ranks=(5,))
def pool(g: Graph, node: TFNode, x: Value) -> Results:
    layout, strides, kernel = node.attr("data_format"), spatial(node, "strides"), spatial(node, "ksize")
    x = g.emit(ops.FeatureEncode(layout), x)
    kind = ops.MaxPool if node.op.startswith("Max") else ops.AvgPool
    op = kind(strides, padded(node, x, kernel, strides, [1] * len(kernel)), kernel)
    return g.emit(ops.FeatureDecode(layout), g.emit(op, x))


@registry.builder("BiasAdd", "BiasAddV1")
class BiasAddBuilder(GraphBuilder):
    ranks = (None, 1)

    def lower(self, g: Graph, node: TFNode, value: Value, bias: Value) -> Results:
        if value.rank < 2:
            raise node.invalid(f"the value has shape {value.shape}; expected rank 2 or more")
        axis = 1 if node.attr("data_format", "NHWC") == "NCHW" else value.rank - 1
        return g.emit(ops.BiasAdd(axis), value, g.emit(ops.BiasEncode(), bias))


@registry.lowering("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(g: Graph, node: TFNode, x: Value, scale: Value, offset: Value, mean: Value, variance: Value) -> Results:
    if node.attr("is_training"):
        raise node.unsupported("is_training is not supported")
    factor = scale / fn.sqrt(variance + node.attr("epsilon"))
    trailing = range(1, x.rank - node.attr("data_format").index("C"))
    y = fn.cast_like(x, scale) * fn.unsqueeze(factor, trailing) + fn.unsqueeze(offset - mean * factor, trailing)
    return fn.cast_like(y, x)
