"""Removes what does nothing, and merges chains of ops of one kind."""

from __future__ import annotations

from tfport.ir import Graph, Node, fn, ops
from tfport.passes.match import producer
from tfport.passes.rule import Replacement, rule


@rule(ops.Forward, knob="RemoveForwardNode")
def remove_forward(g: Graph, node: Node) -> Replacement:
    return node.inputs[0]


@rule(ops.Permutation, knob="Simplify")
def merge_transposes(g: Graph, node: Node) -> Replacement:
    """transpose(transpose(x, p), q) = transpose(x, p[q]); and every permutation is spelled Transpose."""
    x, order = node.inputs[0], node.op.order
    if inner := producer(x, ops.Permutation):
        x, order = inner.inputs[0], tuple(inner.op.order[axis] for axis in order)
    if list(order) == sorted(order):
        return x
    return fn.transpose(x, order) if inner or not isinstance(node.op, ops.Transpose) else None


@rule(ops.BiasAdd, knob="Simplify")
def bias_add_as_add(g: Graph, node: Node) -> Replacement:
    """Other rules then need to know only one kind of sum."""
    x, bias = node.inputs
    return x + fn.unsqueeze(bias, range(1, x.rank - node.op.axis))
