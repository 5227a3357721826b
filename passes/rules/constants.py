"""Constant folding. What would make the file much larger is left to the runtime, which folds it when it loads."""

from __future__ import annotations

from tfport.ir import Graph, Node, Op, Tensor, Value, fn, ops
from tfport.ir.facts import static_size
from tfport.ir.tensor import compact, release_pages
from tfport.passes.engine import erase_if_dead
from tfport.passes.rule import Replacement, Skip, rule

SMALL_ELEMENTS = 4096  # a constant of this size may be made out of nothing
MAX_GROWTH = 2  # beyond that, a computed result may hold this many times the elements that it replaces
MAX_COPIED_ELEMENTS = 1 << 16  # a larger weight that has other uses is not stored a second time
_MAX_SHARERS = 64


def _is_cut_up(weight: Value) -> bool:
    """Whether all the uses of a weight are constants that together are no larger than it."""
    if len(weight.uses) > _MAX_SHARERS:
        return False
    users = weight.users
    results = [value for user in users for value in user.outputs]
    return len(users) == 1 or (
        all(user.outputs and user.outputs[0].is_const for user in users)
        and sum(map(static_size, results)) <= static_size(weight)
    )


def _replaced_elements(operand: Value) -> int:
    """How many stored elements a folded result may be charged to."""
    if (op := operand.made_by(ops.ConstGen)) is None:
        return 0
    stored = compact(op.value.array).size
    return stored if stored <= MAX_COPIED_ELEMENTS or _is_cut_up(operand) else 0


def _computes_constants(node: Node) -> bool:
    if not node.inputs or not node.outputs or not node.outputs[0].is_const or isinstance(node.op, ops.TFOp):
        return False
    return all(value.is_const for value in node.outputs)


def fold_small_constants(graph: Graph) -> None:
    """A head start on `fold_constants`: going backwards, only the last step of a calculation needs a new node."""
    for node in reversed(list(graph.walk())):
        if _computes_constants(node) and not node.is_dead and sum(map(static_size, node.outputs)) <= SMALL_ELEMENTS:
            with graph.before(node):
                for value in node.outputs:
                    if value.uses:
                        value.replace_uses(graph.const(Tensor(value.const, value.dtype)))
            erase_if_dead([node])


@rule(Op, knob="FoldConstants")
def fold_constants(g: Graph, node: Node) -> Replacement:
    if not _computes_constants(node):
        return None
    if (size := sum(map(static_size, node.outputs))) > SMALL_ELEMENTS:
        replaced = sum(map(_replaced_elements, dict.fromkeys(node.inputs[: node.op.data_operands])))
        if size > replaced * (1 if node.op.moves_data else MAX_GROWTH):
            return Skip("the result is much larger than what it replaces")
    results = [g.const(Tensor(value.const, value.dtype)) if value.uses else None for value in node.outputs]
    for operand in node.inputs:
        if size > MAX_COPIED_ELEMENTS and operand.cached_const is not None:
            release_pages(operand.cached_const)
    return results


@rule(ops.ConstGen, knob="FoldConstants")
def store_repeats_once(g: Graph, node: Node[ops.ConstGen]) -> Replacement:
    """A GraphDef lists one number for a constant that it fills. The ONNX file need not list more."""
    array, dtype = node.op.value.array, node.op.value.dtype
    if array.size <= SMALL_ELEMENTS or (data := compact(array)).size == array.size:
        return None
    return fn.broadcast_to(g.const(data, dtype), array.shape)
