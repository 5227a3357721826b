"""Removes branches, and results of branches, that decide nothing."""

from __future__ import annotations

from tfport.ir import Graph, Node, Value, fn, ops
from tfport.passes.loops import copy_region, enclosing_loop, same_value
from tfport.passes.match import same_shape
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.loops.hoisting import cannot_fail

# An If costs ONNX Runtime about as much as this many operators on tensors of this size.
_CHEAP_NODES, _CHEAP_ELEMENTS = 4, 1024


@rule(ops.If, knob="SimplifyControlFlow")
def inline_decided_branch(g: Graph, node: Node) -> Replacement:
    condition = node.inputs[0].const
    return None if condition is None else g.inline(node.regions[0 if condition else 1])


@rule(ops.If, knob="SimplifyControlFlow")
def drop_branch_results(g: Graph, node: Node) -> Replacement:
    """Those that nothing uses, and those that are the same on both sides."""
    then, otherwise = (region.results for region in node.regions)
    results: dict[int, Value] = {}
    kept = []
    for index, (a, b) in enumerate(zip(then, otherwise, strict=True)):
        if node.outputs[index].uses:
            if same_value(a, b):
                results[index] = a if a is b else g.const(a.const, a.dtype)
            else:
                kept.append(index)
    if len(kept) == len(node.outputs):
        return None
    if kept:
        sides = zip(node.regions, (then, otherwise), strict=True)
        regions = [copy_region(g, region, [], [side[index] for index in kept]) for region, side in sides]
        results.update(zip(kept, g.emit_all(ops.If(), *node.inputs, regions=regions), strict=True))
    return [results.get(index) for index in range(len(node.outputs))]


@rule(ops.If, knob="SimplifyControlFlow", stage=Stage.LOWER)
def select_cheap_branches(g: Graph, node: Node) -> Replacement:
    """In a loop, computing both sides can be faster than entering one."""
    if enclosing_loop(node) is None:
        return None
    work = [inner for region in node.regions for inner in region if not isinstance(inner.op, ops.Push | ops.ConstGen)]
    if len(work) + len(node.outputs) > _CHEAP_NODES or not all(map(cannot_fail, work)):
        return None
    values = [*node.outputs, *(value for inner in work for value in (*inner.inputs, *inner.outputs))]
    if not all(map(_is_small_number, values)) or not all(map(same_shape, *(side.results for side in node.regions))):
        return None
    return [fn.where(node.inputs[0], a, b) for a, b in zip(*map(g.inline, node.regions), strict=True)]


def _is_small_number(value: Value) -> bool:
    is_number = (value.dtype.is_float or value.dtype.is_integer) and not value.type.is_list
    return is_number and isinstance(size := value.shape.size, int) and size <= _CHEAP_ELEMENTS
