"""Tidies the transposes that the layout sweep has left."""

from __future__ import annotations

from tfport.ir import Graph, Node, fn, ops
from tfport.passes.analysis.axis_orders import identity, same_in_memory
from tfport.passes.analysis.cheap_reshape import reshaped
from tfport.passes.analysis.match import producer
from tfport.passes.analysis.neighbours import MAX_CHAIN, WINDOWS, follows_window, leads_to
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.sweeps.layout.moves import find_move

_FEW_CHANNELS = 8


@rule(ops.Transpose, knob="OptimizeLayout", stage=Stage.LATE)
def transpose_as_reshape(g: Graph, node: Node[ops.Transpose]) -> Replacement:
    """A transpose that moves only axes of size 1 copies nothing."""
    x, shape = node.inputs[0], node.output.shape
    if not x.shape.is_ranked or not same_in_memory(x.shape, identity(x.rank), node.op.perm):
        return None
    if node.op.perm == (0, 1, 3, 2) and follows_window(x) and leads_to(node.output, WINDOWS):
        return None  # a trunk is being turned on its side, and this will move on
    if (result := reshaped(x, shape.dims)) is not None:
        return result
    old, new = ([axis for axis, size in enumerate(sizes) if size == 1] for sizes in (x.shape, shape))
    return fn.unsqueeze(fn.squeeze(x, old), new)


def _treats_colours_apart(node: Node) -> bool:
    """Whether a constant with several numbers takes part in this elementwise op, or in the chain that leads to it."""
    for _ in range(MAX_CHAIN):
        varying = [x for x in node.inputs if not x.is_const]
        if not isinstance(node.op, ops.Elementwise) or len(varying) != 1:
            break
        if any(x.is_const and x.shape.size != 1 for x in node.inputs):
            return True
        node = varying[0].producer
    return False


@rule(ops.Transpose, knob="OptimizeLayout", stage=Stage.LATE)
def transpose_before_preprocessing(g: Graph, node: Node[ops.Transpose]) -> Replacement:
    """Broadcasting along a last axis of three colours is several times slower than along whole planes."""
    inner, perm = producer(node.inputs[0], ops.Elementwise, only_use=True), node.op.perm
    if inner is None or len(perm) < 3 or perm[1] != len(perm) - 1 or not inner.output.shape.is_ranked:
        return None
    if not isinstance(channels := inner.output.shape[-1], int) or not 1 < channels < _FEW_CHANNELS:
        return None
    if [x.shape for x in inner.inputs if not x.is_const] != [inner.output.shape] or not _treats_colours_apart(inner):
        return None
    if follows_window(inner.output) or not leads_to(node.output, WINDOWS) or (move := find_move(inner, perm)) is None:
        return None
    with g.named(inner.origin):
        return move.emit(*(fn.transpose(x, order) for x, order in zip(inner.inputs, move.wants, strict=True)))
