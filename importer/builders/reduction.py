"""Reductions."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, fn

_KINDS = {"Sum": "sum", "Prod": "prod", "Mean": "mean", "Max": "max", "Min": "min", "Any": "max", "All": "min"}


@registry.lowering(*_KINDS, limits="constant axes")
def reduce(g: Graph, node: TFNode, x: Value, axes: Value) -> Results:
    return fn.reduce(_KINDS[node.op], x, node.ints(axes, "the axes"), keepdims=node.attr("keep_dims"))


@registry.lowering("ArgMax", "ArgMin", limits="a constant axis")
def arg_reduce(g: Graph, node: TFNode, x: Value, axis: Value) -> Results:
    find = fn.argmax if node.op == "ArgMax" else fn.argmin
    return fn.cast(find(x, node.integer(axis, "the axis")), node.attr("output_type"))


@registry.lowering("Softmax", "LogSoftmax")
def softmax(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.softmax(x, log=node.op == "LogSoftmax")
