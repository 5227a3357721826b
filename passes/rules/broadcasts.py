"""Broadcasts as late as possible, or not at all."""

from __future__ import annotations

from tfport.ir import Graph, Node, Value, dims, fn, ops
from tfport.ir.shape import broadcast_shapes
from tfport.passes.analysis.failures import rejects_some_elements
from tfport.passes.analysis.match import fits_into, producer, same_shape
from tfport.passes.rule import Replacement, Stage, rule

# The ops of several operands that broadcast all of them, in ONNX too.
_BROADCASTING = (
    ops.Add, ops.And, ops.Div, ops.Equal, ops.FloorDiv, ops.FloorMod, ops.Greater, ops.GreaterEqual, ops.Less,
    ops.LessEqual, ops.Maximum, ops.Minimum, ops.Mul, ops.Or, ops.Pow, ops.Select, ops.Sub, ops.TruncateMod, ops.Xor,
)  # fmt: skip


def _before_broadcast(value: Value) -> Value | None:
    """What `value` repeats, if it is a Broadcast, or a Tile of axes of size 1."""
    if (node := producer(value, ops.Broadcast, ops.Tile)) is None or not (x := node.inputs[0]).shape.is_ranked:
        return None
    if isinstance(node.op, ops.Tile) and any(x.shape[axis] != 1 for axis in node.op.axes):
        return None
    return x


@rule(ops.Broadcast, ops.Tile, knob="Simplify")
def drop_idle_broadcast(g: Graph, node: Node) -> Replacement:
    return node.inputs[0] if same_shape(node.inputs[0], node.output) else None


@rule(ops.Elementwise, knob="Simplify")
def delay_broadcast(g: Graph, node: Node) -> Replacement:
    """op(broadcast(x), y) is op(x, y) if `y` has the sizes anyway, else a broadcast of that."""
    for place, operand in enumerate(node.inputs):
        x = _before_broadcast(operand)
        if x is None or not node.output.shape.is_ranked:
            continue
        if len(node.inputs) > 1 and not isinstance(node.op, _BROADCASTING):
            return None
        operands = [*node.inputs[:place], x, *node.inputs[place + 1 :]]
        small, rank = broadcast_shapes([value.shape for value in operands]), node.output.rank
        if fits_into(operand.shape, small):
            return g.emit(node.op, *operands)
        sizes = (1,) * (rank - small.rank) + small.dims
        is_smaller = any(size == 1 != whole for size, whole in zip(sizes, node.output.shape, strict=True))
        if rejects_some_elements(node) and not dims.is_nonnegative(node.output.shape.size - 1):
            continue  # repeated no times, a bad element does no harm
        if (broadcast := producer(operand, ops.Broadcast)) and (is_smaller or same_shape(operand, node.output)):
            return fn.broadcast_to(g.emit(node.op, *operands), broadcast.inputs[1])
    return None


@rule(ops.Unsqueeze, knob="Simplify")
def delay_broadcast_past_unsqueeze(g: Graph, node: Node[ops.Unsqueeze]) -> Replacement:
    """Masks are often broadcast, given an axis for the heads, and only then combined with scores."""
    inner = producer(node.inputs[0], ops.Broadcast, only_use=True)
    if inner is None or not inner.output.shape.is_ranked:
        return None
    if not all(isinstance(user.op, ops.Elementwise) for user in node.output.users):
        return None
    (x, target), rank = inner.inputs, inner.output.rank
    if target.shape.static != (rank,):
        return None
    places = iter(range(rank))
    order = [rank if axis in node.op.axes else next(places) for axis in range(node.output.rank)]
    widened = g.emit(node.op, fn.unsqueeze(x, range(rank - x.rank))) if x.rank else x
    return fn.broadcast_to(widened, fn.gather(fn.vector(g, [target, 1]), order))


@rule(*_BROADCASTING, knob="Simplify", stage=Stage.LATE)
def single_number_as_scalar(g: Graph, node: Node) -> Replacement:
    """A runtime may take a constant of shape [1] for a row, and then walk a last axis of size 1 row by row."""
    shape = node.output.shape
    if not shape.is_ranked or shape.rank < 2 or shape[-1] != 1:
        return None
    singles = [x for x in node.inputs if x.is_const and x.rank and x.shape.size == 1]
    if not singles or not any(x.rank == shape.rank for x in node.inputs if x not in singles):
        return None
    return g.emit(node.op, *(fn.squeeze(x, range(x.rank)) if x in singles else x for x in node.inputs))


@rule(ops.MatMul, knob="Simplify")
def weights_as_matrix(g: Graph, node: Node) -> Replacement:
    """A runtime packs a matrix of weights once, but not a batch of one such matrix."""
    x, weights = node.inputs
    if not (weights.is_const and x.shape.is_ranked and x.rank >= weights.rank > 2) or set(weights.shape[:-2]) != {1}:
        return None
    return fn.matmul(x, fn.squeeze(weights, range(weights.rank - 2)))
