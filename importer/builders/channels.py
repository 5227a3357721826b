"""Ops that treat each channel in its own way: biases and batch norm."""

from __future__ import annotations

from tfport.importer.builder import GraphBuilder, Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn, ops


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
