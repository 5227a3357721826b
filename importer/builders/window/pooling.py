"""Pooling."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.builders.window.geometry import geometry_of, spatial_part
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, ops


@registry.lowering("MaxPool", "AvgPool", ranks=(4,))
@registry.lowering("MaxPool3D", "AvgPool3D", ranks=(5,))
def pool(g: Graph, node: TFNode, x: Value) -> Results:
    geometry = geometry_of(node, x.rank)
    kernel = spatial_part(node, "ksize", node.attr("ksize"), geometry.layout)
    x = g.emit(ops.FeatureEncode(geometry.layout), x)
    kind = ops.MaxPool if node.op.startswith("Max") else ops.AvgPool
    op = kind(geometry.strides, geometry.pads_for(x, kernel), kernel)
    return g.emit(ops.FeatureDecode(geometry.layout), g.emit(op, x))
