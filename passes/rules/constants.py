"""Constant folding."""

from __future__ import annotations

import math

from tfport.ir import Graph, Node, Op, Tensor, Value, ops
from tfport.passes.rule import Replacement, Skip, rule

SMALL_ELEMENTS = 1024  # a constant of this size may be made out of nothing
MAX_GROWTH = 2  # beyond that, a result may hold this many times its operands' elements


def _count(value: Value) -> int:
    return math.prod(value.shape.static or ())


@rule(Op, knob="FoldConstants")
def fold_constants(g: Graph, node: Node) -> Replacement:
    if not node.inputs or not node.outputs or not node.outputs[0].is_const or isinstance(node.op, ops.TFOp):
        return None
    if not all(value.is_const for value in node.outputs):
        return None
    stored = sum(_count(value) for value in node.inputs if value.made_by(ops.ConstGen))
    if sum(map(_count, node.outputs)) > max(SMALL_ELEMENTS, MAX_GROWTH * stored):
        return Skip("the result is much larger than what it is made from")
    return [g.const(Tensor(value.const, value.dtype)) if value.uses else None for value in node.outputs]
