"""Keeps a trunk in ONNX Runtime's blocked CPU layout. Leaving it costs two copies, and the plain kernels are slower."""

from __future__ import annotations

import numpy as np

from tfport.ir import Array, DType, Graph, Node, Value, fn, ops
from tfport.knobs import Tuning
from tfport.passes.analysis import neighbours
from tfport.passes.analysis.match import either_order
from tfport.passes.analysis.neighbours import CHANNEL_ALIGNMENT, CHANNEL_BLOCK, MAX_CHAIN
from tfport.passes.rule import Replacement, Stage, rule

KNOB = "ShapeConvForRuntime"

MIN_DENSE_ELEMENTS = 1 << 18
_PER_CHANNEL = (
    ops.Relu, ops.Clip, ops.LeakyRelu, ops.Sigmoid, ops.Tanh, ops.HardSigmoid, ops.HardSwish, ops.MaxPool,
    ops.GlobalPool, ops.ChannelAffine,
)  # fmt: skip


def _is_feature_map(x: Value) -> bool:
    return x.dtype is DType.F32 and x.shape.is_ranked and x.rank == 4


def _groups(node: Node) -> int | None:
    """Those of a convolution with stored weights."""
    is_stored = all(neighbours.stored(value) is not None for value in node.inputs[1:])
    return node.op.groups if isinstance(node.op, ops.Conv) and is_stored else None


@rule(ops.Mul, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def spread_gate(g: Graph, node: Node) -> Replacement:
    """A product stays blocked only if its operands have one shape, so a squeeze-excite gate is upsampled first."""
    for x, gate in either_order(node):
        if not (_is_feature_map(x) and _is_feature_map(gate)) or gate.shape.dims != (*x.shape[:2], 1, 1):
            continue
        fixed = [size for size in x.shape[1:] if isinstance(size, int) and size]
        if len(fixed) < 3 or fixed[0] % CHANNEL_BLOCK or x.shape == gate.shape:
            continue
        if (
            neighbours.follows_window(x)
            and neighbours.follows_window(gate)
            and neighbours.leads_to(node.output, (ops.Conv,), ())
        ):
            return x * g.emit(ops.Resize((2, 3), "nearest", "half_pixel"), gate, fn.vector(g, fixed[1:]))
    return None


@rule(ops.Conv, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def head_as_dense(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """On a single position, a convolution reads all its weights for each entry of the batch, and a MatMul once."""
    x, filter, *bias = node.inputs
    if not _is_feature_map(x) or x.shape[2:] != (1, 1) or not neighbours.is_pointwise(node) or node.op.groups != 1:
        return None
    if (weights := neighbours.stored(filter)) is None or weights.size < MIN_DENSE_ELEMENTS:
        return None
    if neighbours.leads_to(node.output, (ops.Mul, ops.Resize), (ops.Elementwise, ops.Conv)):
        return None  # a gate, which stays blocked
    with g.named(filter.producer.origin):
        matrix = g.const(weights[:, :, 0, 0].T)
    return fn.unsqueeze(sum(bias, fn.matmul(fn.squeeze(x, (2, 3)), matrix)), (2, 3))


def _keeps_channels_apart(node: Node) -> bool:
    """Whether the node works on each channel alone, and in the blocked layout."""
    if isinstance(node.op, ops.Add | ops.Mul):
        return all(not x.is_const and _is_feature_map(x) and x.shape[1] == node.output.shape[1] for x in node.inputs)
    if isinstance(node.op, ops.Conv):
        return _groups(node) == node.output.shape[1] == node.inputs[0].shape[1]
    return isinstance(node.op, _PER_CHANNEL) and all(neighbours.stored(x) is not None for x in node.inputs[1:])


def _private_stretch(conv: Node) -> list[Node] | None:
    """The nodes from the last full convolutions up to `conv`, if they keep channels apart and no others read them."""
    stretch: dict[Node, None] = {}

    def gather(node: Node, depth: int) -> bool:
        if node not in stretch and _groups(node) != 1:
            if depth == MAX_CHAIN or not _keeps_channels_apart(node):
                return False
            if not all(gather(x.producer, depth + 1) for x in node.inputs if not x.is_const):
                return False
        stretch[node] = None
        return True

    if not gather(conv.inputs[0].producer, 0):
        return None
    readers = {user for node in stretch for user in node.output.users} - {conv}
    return [*stretch, conv] if all(user in stretch and _groups(user) != 1 for user in readers) else None


def _repeating_last(constant: Value, axis: int, extra: int) -> Array:
    array = constant.const
    assert array is not None
    return np.pad(array, [(0, extra if other == axis else 0) for other in range(array.ndim)], "edge")


@rule(ops.Conv, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT, rounds=True)
def align_channels(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """Rounds the channels between two convolutions up to whole blocks.

    The new channels repeat the last one and share its weights in the reader, so that infinities stay what they were.
    """
    x = node.inputs[0]
    if not _is_feature_map(x) or _groups(node) != 1:
        return None
    channels = x.shape[1]
    if not isinstance(channels, int) or channels % CHANNEL_ALIGNMENT == 0:
        return None
    if (stretch := _private_stretch(node)) is None:
        return None
    if channels < CHANNEL_BLOCK and all(_groups(inner) in (None, 1) for inner in stretch):
        return None
    extra, mapping = -channels % CHANNEL_BLOCK, dict[Value, Value]()
    for inner in stretch:
        op, operands = inner.op, [mapping.get(value, value) for value in inner.inputs]
        with g.named(inner.origin):
            if inner is node:
                weights = _repeating_last(operands[1], 1, extra)
                weights[:, channels - 1 :] /= extra + 1
                operands[1] = g.const(weights)
            elif isinstance(op, ops.Conv | ops.ChannelAffine):
                operands[1:] = [g.const(_repeating_last(value, 0, extra)) for value in operands[1:]]
                op = op if _groups(inner) in (None, 1) else op.replace(groups=channels + extra)
            mapping[inner.output] = g.emit(op, *operands)
    return mapping[node.output]
