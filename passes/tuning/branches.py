"""Turns cheap branches into selections."""

from __future__ import annotations

from tfport.ir import Graph, Node, Value, fn, ops
from tfport.knobs import Tuning
from tfport.passes.analysis.failures import cannot_fail
from tfport.passes.analysis.loop_parts import enclosing_loop
from tfport.passes.analysis.match import same_shape
from tfport.passes.rule import Replacement, Stage, rule

# An If costs ONNX Runtime about as much as this many operators on tensors of this size.
_CHEAP_NODES, _CHEAP_ELEMENTS = 4, 1024


@rule(ops.If, knob="SimplifyControlFlow", stage=Stage.LOWER, quirk=Tuning.COSTLY_IF)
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
