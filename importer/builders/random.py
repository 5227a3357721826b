"""Random ops."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops


@registry.lowering("RandomUniform", ranks=(1,))
def uniform(g: Graph, node: TFNode, shape: Value) -> Results:
    return g.emit(ops.Random("uniform", node.attr("dtype")), fn.vector(g, shape))
