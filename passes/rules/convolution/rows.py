"""One-dimensional convolutions and pools, which TensorFlow spells as two-dimensional ones over a single row.

They first become real 1-D ops. Alone, those run as fast as any. But ONNX Runtime has blocked kernels, with fused sums,
only for two dimensions, so a trunk of them then returns to one row as a whole, with no reshapes in between.
"""

from __future__ import annotations

from tfport.ir import DType, Graph, Node, Op, Value, fn, ops
from tfport.passes.layout.orders import without_axes
from tfport.passes.match import producer
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.convolution.trunk import WINDOWS, before_views, follows_window, leads_to, stored

_ROW = 2  # the axis that a lifted value gains
_NEUTRAL = {"strides": 1, "dilations": 1, "kernel": 1, "pads": (0, 0), "crops": (0, 0)}


def _per_axis(op: Op) -> dict[str, tuple[object, ...]]:
    return {name: value for name, value in op.attributes.items() if name in _NEUTRAL and isinstance(value, tuple)}


@rule(*WINDOWS, knob="FuseConv1D", stage=Stage.LOWER)
def drop_single_row(g: Graph, node: Node) -> Replacement:
    x, op = node.inputs[0], node.op
    source, _ = before_views(x)
    if x.rank != 4 or not source.shape.is_ranked or (source.rank != 3 and not producer(source, ops.Reshape)):
        return None
    for axis in (0, 1):
        is_idle = all(values[axis] == _NEUTRAL[name] for name, values in _per_axis(op).items() if name != "strides")
        if is_idle and all(value.shape[2 + axis] == 1 for value in (*node.inputs[:2], node.output)):
            if x.shape[3 - axis] == 1:
                return None  # a single position, as in squeeze-excite blocks, belongs to the trunk around it
            flat = op.replace(**{name: (values[1 - axis],) for name, values in _per_axis(op).items()})
            operands = [fn.squeeze(value, 2 + axis) for value in node.inputs[:2]]
            return fn.unsqueeze(g.emit(flat, *operands, *node.inputs[2:]), 2 + axis)
    return None


@rule(ops.Squeeze, knob="FuseConv1D", stage=Stage.LOWER | Stage.LATE)
def squeeze_before_transpose(g: Graph, node: Node) -> Replacement:
    """Brings a Squeeze next to the Unsqueeze that it undoes."""
    inner = producer(node.inputs[0], ops.Permutation)
    if inner is None or not producer(inner.inputs[0], ops.Unsqueeze, ops.Reshape):
        return None
    axes = [inner.op.order[axis] for axis in node.op.axes]
    return fn.transpose(fn.squeeze(inner.inputs[0], axes), without_axes(inner.op.order, axes))


@rule(ops.Conv, ops.MaxPool, ops.AvgPool, knob="ShapeConvForRuntime", stage=Stage.LATE)
def lift_to_row(g: Graph, node: Node) -> Replacement:
    x, op = node.inputs[0], node.op
    if x.rank != 3 or x.dtype is not DType.F32 or any(stored(value) is None for value in node.inputs[1:]):
        return None
    if not (follows_window(x) or leads_to(node.output, WINDOWS)):
        return None
    wide = op.replace(**{name: (_NEUTRAL[name], *values) for name, values in _per_axis(op).items()})
    operands = [fn.unsqueeze(value, _ROW) for value in node.inputs[:2]]
    return fn.squeeze(g.emit(wide, *operands, *node.inputs[2:]), _ROW)


def _is_lifted(x: Value) -> bool:
    op = x.made_by(ops.Squeeze)
    return op is not None and op.axes == (_ROW,) and x.shape.is_ranked and x.rank == 3 and follows_window(x)


@rule(ops.Elementwise, ops.ChannelAffine, ops.Concat, ops.GlobalPool, knob="ShapeConvForRuntime", stage=Stage.LATE)
def stay_in_row(g: Graph, node: Node) -> Replacement:
    """Moves the Squeeze after a lifted op on, until it meets the next one's Unsqueeze."""
    data = node.inputs[: node.op.data_operands]
    if not all(x.is_const or _is_lifted(x) for x in data) or all(x.is_const for x in data) or node.output.rank != 3:
        return None
    op = ops.Concat(_ROW + 1) if node.op == ops.Concat(_ROW) else node.op
    operands = [fn.unsqueeze(x, -2) if x.rank > 1 else x for x in data]
    return fn.squeeze(g.emit(op, *operands, *node.inputs[len(data) :]), _ROW)
