"""Reductions and running totals, along constant or fed axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tfport.importer.builder import Results, registry
from tfport.importer.builders.arithmetic import conjugate
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, fn, ops
from tfport.ir.fn.scans import accumulate

_KINDS = {"Sum": "sum", "Prod": "prod", "Mean": "mean", "Max": "max", "Min": "min", "Any": "max", "All": "min"}


def _reduce_known(op: str, x: Value, axes: Sequence[int], keepdims: bool) -> Value:
    if op == "EuclideanNorm":
        squares = fn.reduce("sum", conjugate(x) * x, axes, keepdims=keepdims)
        return fn.cast_like(fn.sqrt(fn.cast(squares, DType.F64) if x.dtype.is_integer else squares), x)
    if op == "Mean" and x.dtype.is_integer:
        wide = DType.U64 if x.dtype.is_unsigned else DType.I64
        count = fn.cast(x.graph.as_value(math.prod(fn.dim(x, axis) for axis in axes), wide), wide)
        return fn.cast_like(fn.reduce("sum", fn.cast(x, wide), axes, keepdims=keepdims) / fn.maximum(count, 1), x)
    return fn.reduce(_KINDS[op], x, axes, keepdims=keepdims)


def _fed_axes(x: Value, axes: Value) -> Value:
    return fn.cast(fn.flatten(axes), DType.I64) % max(x.rank, 1)


@registry.lowering(*_KINDS, "EuclideanNorm")
def reduce(g: Graph, node: TFNode, x: Value, axes: Value) -> Results:
    keepdims = node.attr("keep_dims")
    if axes.const is not None or x.rank == 0:
        return _reduce_known(node.op, x, node.ints(axes, "the axes") if axes.is_const else [], keepdims)
    # Each axis becomes a pair, of which the first is kept and the second reduced; one of the two has length 1.
    shape = fn.shape_of(x)
    is_reduced = fn.reduce("max", fn.equal(fn.unsqueeze(_fed_axes(x, axes), 1), np.arange(x.rank)), 0)
    pairs = fn.stack([fn.where(is_reduced, 1, shape), fn.where(is_reduced, shape, 1)], 1)
    result = _reduce_known(node.op, fn.reshape(x, fn.flatten(pairs)), range(1, 2 * x.rank, 2), keepdims=False)
    if keepdims:
        return result
    count = axes.shape.size
    if isinstance(count, int) and count > x.rank:
        raise node.invalid(f"{count} axes do not suit a tensor of shape {x.shape}")
    kept = fn.reshape(fn.nonzero(~is_reduced), [x.rank - count if isinstance(count, int) else -1])
    return fn.reshape(result, fn.gather(shape, kept))


def _along(node: TFNode, x: Value, axis: Value, function: Callable[[Value, int], Value], *, drops: bool) -> Value:
    """`function(x, axis)`, which `drops` the axis or keeps the shape. A fed axis is made the middle one of three."""
    if axis.is_const:
        return function(x, fn.normal_axis(x, node.integer(axis, "the axis")))
    shape, place, places = fn.shape_of(x), _fed_axes(x, axis), np.arange(x.rank)
    sides = (place > places, fn.equal(place, places), place < places)
    result = function(fn.reshape(x, [fn.reduce("prod", fn.where(side, shape, 1)) for side in sides]), 1)
    return fn.reshape(
        result, fn.gather(shape, fn.cast(place <= places[:-1], DType.I64) + places[:-1]) if drops else shape
    )


@registry.lowering("ArgMax", "ArgMin", limits="a NaN in the first place wins, where TensorFlow skips it")
def arg_reduce(g: Graph, node: TFNode, x: Value, axis: Value) -> Results:
    find = fn.argmax if node.op == "ArgMax" else fn.argmin
    return fn.cast(_along(node, x, axis, find, drops=True), node.attr("output_type"))


def _log_add_exp(a: Value, b: Value) -> Value:
    larger = fn.maximum(a, b)
    return fn.where(fn.is_inf(larger), larger, larger + fn.log1p(fn.exp(-abs(a - b))))


@registry.lowering("Cumsum", "Cumprod", "CumulativeLogsumexp")
def cumulative(g: Graph, node: TFNode, x: Value, axis: Value) -> Results:
    exclusive, reverse = node.attr("exclusive"), node.attr("reverse")

    def totals(x: Value, axis: int) -> Value:
        if node.op == "CumulativeLogsumexp":
            return accumulate(_log_add_exp, -math.inf, x, axis, exclusive=exclusive, reverse=reverse)
        return fn.apply((ops.CumSum if node.op == "Cumsum" else ops.CumProd)(axis, exclusive, reverse), x)

    return _along(node, x, axis, totals, drops=False)


@registry.lowering("Softmax", "LogSoftmax")
def softmax(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.softmax(x, log=node.op == "LogSoftmax")


@registry.lowering("L2Loss")
def l2_loss(g: Graph, node: TFNode, x: Value) -> Results:
    return fn.reduce("sum", fn.flatten(x * x * 0.5))


@registry.lowering("SoftmaxCrossEntropyWithLogits", ranks=(2,))
def cross_entropy(g: Graph, node: TFNode, logits: Value, labels: Value) -> Results:
    """The loss and its gradient."""
    logs = fn.softmax(logits, log=True)
    return [fn.reduce("sum", labels * -logs, 1), fn.exp(logs) - labels]


@registry.lowering("SparseSoftmaxCrossEntropyWithLogits", ranks=(2, 1), limits="labels are not checked")
def sparse_cross_entropy(g: Graph, node: TFNode, logits: Value, labels: Value) -> Results:
    logs, column = fn.softmax(logits, log=True), fn.unsqueeze(fn.cast(labels, DType.I64), 1)
    one_hot = fn.cast_like(fn.equal(column, fn.arange(g, fn.dim(logits, 1))), logits)
    return [-fn.squeeze(fn.gather_elements(logs, column, 1), 1), fn.exp(logs) - one_hot]
