"""What the rules for convolutions ask about a value's surroundings. Every search is bounded, so rules stay O(1)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from tfport.ir import Array, DType, Node, Op, Value, dims, ops
from tfport.passes.analysis.axis_orders import matching_groups

FAST_FLOATS = (DType.F32, DType.F16)  # the types for which runtimes have fused kernels
VIEWS = (ops.Permutation, ops.Squeeze, ops.Unsqueeze)  # they only renumber axes, whatever the sizes
WINDOWS = (ops.Windowed, ops.ConvTranspose)
LAYERS = (ops.Conv, ops.ConvTranspose, ops.MatMul)  # their second operand holds weights
MAX_CHAIN = 12
CHANNEL_BLOCK = 8  # ONNX Runtime's fast CPU kernels work on channels in blocks of this size
CHANNEL_ALIGNMENT = 4  # what a blocked convolution asks of its input, unless that is less than one block

_BETWEEN_WINDOWS = (*VIEWS, ops.Elementwise, ops.ChannelAffine, ops.Concat, ops.Pad, ops.Resize, ops.Slice, ops.Split)
_MAX_SEARCH = 24


def stored(value: Value) -> Array | None:
    """The data of a constant that the graph holds as such. One that ops make, a dequantized one say, is left alone."""
    op = value.made_by(ops.ConstGen)
    return None if op is None else op.value.array


def sole_user(value: Value) -> Node | None:
    return next(iter(value.uses))[0] if len(value.uses) == 1 else None


def axes_after(node: Node) -> dict[int, int]:
    """Where a view or a Reshape puts each axis that it keeps whole."""
    x, result, op = node.inputs[0], node.output, node.op
    if not (x.shape.is_ranked and result.shape.is_ranked):
        return {}
    if isinstance(op, ops.Permutation):
        return {axis: place for place, axis in enumerate(op.order)}
    if isinstance(op, ops.Squeeze):
        return {axis: place for place, axis in enumerate(a for a in range(x.rank) if a not in op.axes)}
    if isinstance(op, ops.Unsqueeze):
        return dict(enumerate(place for place in range(result.rank) if place not in op.axes))
    if not isinstance(op, ops.Reshape):
        return {}
    groups = matching_groups(x.shape, result.shape) or {}
    return {merged[0]: made[0] for merged, made in groups.values() if len(merged) == len(made) == 1}


def follow_axis(axis: int | None, views: Iterable[Node]) -> int | None:
    for node in views:
        axis = None if axis is None else axes_after(node).get(axis)
    return axis


def before_views(value: Value) -> tuple[Value, list[Node]]:
    """What `value` is a view of, and the nodes in between, in order."""
    views: list[Node] = []
    while isinstance(value.producer.op, VIEWS) and len(views) < MAX_CHAIN:
        views.insert(0, value.producer)
        value = value.producer.inputs[0]
    return value, views


def replay(nodes: Sequence[Node], x: Value) -> Value:
    """Apply a chain of nodes to `x`. Each takes it in place of its first operand that is not constant."""
    for node in nodes:
        operands = list(node.inputs)
        operands[next((i for i, value in enumerate(operands) if not value.is_const), 0)] = x
        with x.graph.named(node.origin):
            x = x.graph.emit(node.op, *operands)
    return x


def _nearby(
    start: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]], through: tuple[type[Op], ...]
) -> Iterator[Node]:
    reached = list(start)
    for node in islice(reached, _MAX_SEARCH + 1):  # grows as it is read
        yield node
        if isinstance(node.op, through):
            reached += neighbours(node)


def _some_users(*values: Value) -> list[Node]:
    return [user for value in values for (user, _), _ in zip(value.uses, range(_MAX_SEARCH), strict=False)]


def leads_to(value: Value, goal: tuple[type[Op], ...], through: tuple[type[Op], ...] = _BETWEEN_WINDOWS) -> bool:
    """Whether an op of a kind in `goal` reads `value`, directly or nearly so."""
    readers = _nearby(_some_users(value), lambda node: _some_users(*node.outputs), through)
    return any(isinstance(node.op, goal) for node in readers)


def _windows_before(value: Value, also: tuple[type[Op], ...] = ()) -> Iterator[Node]:
    def producers(node: Node) -> list[Node]:
        return [x.producer for x in node.inputs[:_MAX_SEARCH] if not x.is_const]

    nearby = _nearby([value.producer], producers, (*_BETWEEN_WINDOWS, *also))
    return (node for node in nearby if isinstance(node.op, WINDOWS))


def follows_window(value: Value, *also: type[Op]) -> bool:
    """Whether `value` comes from a convolution or a pool, directly or nearly so, or `also` through these ops."""
    return any(_windows_before(value, also))


def has_positions(value: Value, axes: Iterable[int]) -> bool:
    """Whether these axes are never empty. Runtimes' convolutions, pools and resizes neither take nor give such."""
    doubtful = {value.shape[axis] for axis in axes if not dims.is_nonnegative(value.shape[axis] - 1)}
    if not doubtful or 0 in doubtful:
        return not doubtful
    return doubtful <= {size for window in _windows_before(value) for size in window.outputs[0].shape[2:]}


def has_padding(op: ops.Windowed) -> bool:
    return isinstance(op.pads, str) or any(map(any, op.pads))


def is_pointwise(node: Node) -> bool:
    """Whether `node` is a convolution that reads one position of its input for each of its result."""
    if not isinstance(node.op, ops.Conv) or any(size != 1 for size in node.inputs[1].shape[2:]):
        return False
    return isinstance(node.op.pads, str) or not has_padding(node.op)
