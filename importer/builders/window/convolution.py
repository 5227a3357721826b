"""Convolutions."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.builders.window.geometry import Geometry, geometry_of
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops
from tfport.ir.dims import Dim
from tfport.ir.ops.window import kernel_of


def canonical_filter(node: TFNode, filter: Value, channels: Dim) -> tuple[Value, int]:
    """The filter as `ops.Conv` takes it, and the number of groups that it makes of `channels`.

    Unknown channels count as one group; if they turn out to be more, the convolution fails when it runs.
    """
    depth = filter.shape[-2]
    if node.op.startswith("Depthwise"):
        groups = depth if isinstance(depth, int) else channels
        if not isinstance(groups, int):
            raise node.unsupported("the number of channels is not known; give the inputs' shapes")
        filter = fn.reshape(filter, [*fn.sizes(filter)[:2], 1, groups * fn.dim(filter, 3)])
    elif isinstance(channels, int) and isinstance(depth, int):
        if depth == 0 or channels % depth:
            raise node.invalid(f"the input has {channels} channels, which is no multiple of the filter's {depth}")
        groups = channels // depth
    else:
        groups = node.attr("groups", 1)
    return filter.graph.emit(ops.FilterEncode("DHWIO"[-filter.rank :]), filter), groups


def convolve(node: TFNode, x: Value, filter: Value, geometry: Geometry) -> Value:
    g = x.graph
    x = g.emit(ops.FeatureEncode(geometry.layout), x)
    filter, groups = canonical_filter(node, filter, x.shape[1])
    op = ops.Conv(geometry.strides, geometry.pads_for(x, kernel_of(filter)), geometry.dilations, groups)
    return g.emit(ops.FeatureDecode(geometry.layout), g.emit(op, x, filter))


@registry.lowering("Conv2D", "DepthwiseConv2dNative", ranks=(4, 4))
@registry.lowering("Conv3D", ranks=(5, 5))
def conv(g: Graph, node: TFNode, x: Value, filter: Value) -> Results:
    return convolve(node, x, filter, geometry_of(node, x.rank))
