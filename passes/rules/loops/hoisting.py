"""Moves work out of loops."""

from __future__ import annotations

from tfport.ir import Graph, Node, Op, Value, fn, ops
from tfport.passes.analysis.failures import cannot_fail
from tfport.passes.analysis.loop_parts import LoopParts, always_runs, enclosing_loop
from tfport.passes.analysis.match import producer
from tfport.passes.rule import Replacement, Stage, rule


@rule(Op, knob="SimplifyControlFlow")
def hoist_invariant(g: Graph, node: Node) -> Replacement:
    """What may fail is hoisted only from a loop that is sure to run."""
    if (loop := enclosing_loop(node)) is None or node.regions or node.op.is_pinned:
        return None
    if isinstance(node.op, ops.Pull | ops.Push) or any(value.producer.parent is node.parent for value in node.inputs):
        return None
    if not (cannot_fail(node) or always_runs(loop)):
        return None
    copies: dict[Value, Value] = {}
    with g.before(loop):
        g.copy_nodes([node], copies)
    return list(copies.values())


@rule(ops.MatMul, knob="SimplifyControlFlow", stage=Stage.LOWER)
def project_all_steps(g: Graph, node: Node) -> Replacement:
    """x[t] @ w = (x @ w)[t], also as a part of concat(x[t], state) @ w: one large product is faster than many."""
    x, weights = node.inputs
    if (owner := enclosing_loop(node)) is None or weights.const is None or weights.rank != 2:
        return None
    if not x.shape.is_ranked:
        return None
    loop, concat = LoopParts(owner), producer(x, ops.Concat, only_use=True)
    parts = concat.inputs if concat and concat.op.axis == x.rank - 1 else [x]
    gather = loop.indexed(parts[0])
    if gather is None or gather.op.axis != 0 or not cannot_fail(node) or not parts[0].shape.is_ranked:
        return None
    if not (sequence := gather.inputs[0]).shape.is_ranked:
        return None
    if loop.known_trips != sequence.shape[0] or not isinstance(cut := parts[0].shape[-1], int):
        return None
    with g.before(owner):
        projected = fn.matmul(sequence, fn.slice_axis(weights, 0, 0, cut))
    step = fn.gather(projected, loop.trip)
    return step + fn.matmul(fn.concat(parts[1:], -1), fn.slice_axis(weights, 0, cut)) if parts[1:] else step
