"""Removes what does nothing, and merges chains of ops of one kind."""

from __future__ import annotations

import numpy as np

from tfport.ir import DType, Graph, Node, Op, fn, ops
from tfport.ir.dtype import FRACTION_BITS
from tfport.passes.analysis.match import either_order, filling, fits_into, producer, uniform
from tfport.passes.analysis.neighbours import before_views, replay
from tfport.passes.rule import Replacement, Stage, rule

# The number that leaves the other operand as it is, and the places where it may stand.
_NEUTRAL: dict[type[Op], tuple[int, tuple[int, ...]]] = {
    ops.Add: (0, (1, 0)),
    ops.Sub: (0, (1,)),
    ops.Mul: (1, (1, 0)),
    ops.Div: (1, (1,)),
    ops.Pow: (1, (1,)),
    ops.Or: (0, (1, 0)),
    ops.Xor: (0, (1, 0)),
}


@rule(ops.Forward, knob="RemoveForwardNode")
def remove_forward(g: Graph, node: Node) -> Replacement:
    return node.inputs[0]


@rule(ops.Permutation, knob="Simplify")
def merge_transposes(g: Graph, node: Node[ops.Permutation]) -> Replacement:
    """transpose(transpose(x, p), q) = transpose(x, p[q]); and every permutation is spelled Transpose."""
    x, order = node.inputs[0], node.op.order
    if inner := producer(x, ops.Permutation):
        x, order = inner.inputs[0], tuple(inner.op.order[axis] for axis in order)
    if list(order) == sorted(order):
        return x
    return fn.transpose(x, order) if inner or not isinstance(node.op, ops.Transpose) else None


@rule(ops.BiasAdd, knob="Simplify")
def bias_add_as_add(g: Graph, node: Node[ops.BiasAdd]) -> Replacement:
    """Other rules then need to know only one kind of sum."""
    x, bias = node.inputs
    return x + fn.unsqueeze(bias, range(1, x.rank - node.op.axis))


@rule(*_NEUTRAL, knob="Simplify")
def drop_neutral_operand(g: Graph, node: Node) -> Replacement:
    """x + 0, x * 1 and the like. As in TensorFlow's own optimizer, -0.0 + 0 stays -0.0."""
    neutral, places = _NEUTRAL[type(node.op)]
    for place in places:
        constant, x = node.inputs[place], node.inputs[1 - place]
        if not x.is_const and filling(constant) == neutral and fits_into(constant.shape, x.shape):
            return x
    return None


@rule(ops.And, knob="Simplify")
def drop_true_operand(g: Graph, node: Node) -> Replacement:
    for x, constant in either_order(node):
        if x.dtype is DType.BOOL and uniform(constant) and fits_into(constant.shape, x.shape):
            return x
    return None


@rule(ops.Not, ops.Neg, knob="Simplify")
def cancel_negations(g: Graph, node: Node) -> Replacement:
    inner = producer(node.inputs[0], type(node.op))
    return inner.inputs[0] if inner else None


@rule(ops.Not, knob="Simplify", stage=Stage.LATE)
def not_all_as_any(g: Graph, node: Node) -> Replacement:
    """Runtimes compute "all" as "not any not"."""
    every = producer(node.inputs[0], ops.Reduce, only_use=True)
    return g.emit(every.op.replace(kind="max"), ~every.inputs[0]) if every and every.op.kind == "min" else None


@rule(ops.Relu, ops.Abs, ops.Floor, ops.Ceil, ops.Round, knob="Simplify")
def drop_repetition(g: Graph, node: Node) -> Replacement:
    return node.inputs[0] if producer(node.inputs[0], type(node.op)) else None


@rule(ops.Pow, knob="Simplify")
def square_as_product(g: Graph, node: Node) -> Replacement:
    x, exponent = node.inputs
    return x * x if uniform(exponent) == 2 and fits_into(exponent.shape, x.shape) else None


@rule(ops.Select, knob="Simplify")
def simplify_select(g: Graph, node: Node) -> Replacement:
    condition, x, y = node.inputs
    if inner := producer(condition, ops.Not):
        return fn.where(inner.inputs[0], y, x)
    choice = True if x is y else uniform(condition)
    if choice is None:
        return None
    chosen, other = (x, y) if choice else (y, x)
    return chosen if fits_into(condition.shape, chosen.shape) and fits_into(other.shape, chosen.shape) else None


def holds_all(wide: DType, narrow: DType) -> bool:
    """Whether every value of the real type `narrow` is a value of the real type `wide`."""
    if not all(dtype.is_float or dtype.is_integer or dtype is DType.BOOL for dtype in (wide, narrow)):
        return False
    if narrow.is_float:
        return wide is narrow or (wide.is_float and wide.bits > narrow.bits)
    if wide.is_float:
        return narrow.highest < 2 << FRACTION_BITS[wide]
    return wide.lowest <= narrow.lowest and narrow.highest <= wide.highest


@rule(ops.Cast, knob="Simplify")
def merge_casts(g: Graph, node: Node[ops.Cast]) -> Replacement:
    """A cast that loses nothing makes no difference to the next one."""
    x, to = node.inputs[0], node.op.to
    if x.dtype is to:
        return x
    if (inner := producer(x, ops.Cast)) is None or not holds_all(x.dtype, (source := inner.inputs[0]).dtype):
        return None
    # Out of range, an integer wraps around and a float does not.
    if holds_all(to, source.dtype) or to.is_float or to is DType.BOOL or (to.is_integer and x.dtype.is_integer):
        return fn.cast(source, to)
    return None


@rule(ops.Cast, knob="Simplify", stage=Stage.LATE)
def skip_narrow_integers(g: Graph, node: Node[ops.Cast]) -> Replacement:
    """Floats that are clipped to an unsigned type and come back need only be floored. TensorRT has no such types."""
    narrow, views = before_views(node.inputs[0])
    if not node.op.to.is_float or (cast := producer(narrow, ops.Cast)) is None or narrow.dtype.numpy.kind != "u":
        return None
    clip, x = cast.inputs[0].made_by(ops.Clip), cast.inputs[0]
    if clip is None or not x.dtype.is_float or clip.low < 0 or clip.high > np.iinfo(narrow.dtype.numpy).max:
        return None
    return replay(views, fn.cast(fn.floor(x), node.op.to))


@rule(ops.Reduce, knob="Simplify")
def drop_reduction_of_one(g: Graph, node: Node[ops.Reduce]) -> Replacement:
    x, axes = node.inputs[0], node.op.axes
    if axes and not (x.shape.is_ranked and all(x.shape[axis] == 1 for axis in axes)):
        return None
    return x if node.op.keepdims else fn.squeeze(x, axes)
