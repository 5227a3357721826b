"""Takes needless work out of the masking of attention's scores."""

from __future__ import annotations

import math
from typing import NamedTuple

from tfport.ir import Graph, Node, Value, fn, ops
from tfport.passes.analysis.match import either_order, producer, same_shape, uniform
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.attention.scores import read_scores

_ABSORBING = -1e30  # adding a score to a number this low leaves it as it is
_BELOW_SCORES = -1e9


class _Masking(NamedTuple):
    """where(mask, scores, filler)"""

    mask: Value
    scores: Value
    filler: Value


def _masked_twice(node: Node) -> _Masking | None:
    """The inner masking, if `node` is where(mask, softmax(where(mask, scores, very low)), 0) over the last axis."""
    if not isinstance(node.op, ops.Select):
        return None
    mask, weights, zero = node.inputs
    softmax = producer(weights, ops.Softmax, only_use=True)
    if softmax is None or (select := producer(softmax.inputs[0], ops.Select, only_use=True)) is None:
        return None
    inner = _Masking(*select.inputs)
    if inner.mask is not mask or not same_shape(weights, node.output) or not mask.rank:
        return None
    fill = uniform(inner.filler)
    is_low = fill is not None and -math.inf < fill <= _BELOW_SCORES
    return inner if is_low and uniform(zero) == 0 and softmax.op == ops.Softmax(weights.rank - 1) else None


@rule(ops.MatMul, knob="FuseAttention", stage=Stage.FUSE)
def zero_masked_rows_last(g: Graph, node: Node) -> Replacement:
    """Keras masks the weights once more. That changes only the rows that are masked throughout, to zeros."""
    weights, value = node.inputs
    masking = _masked_twice(weights.producer) if len(weights.uses) == 1 else None
    if masking is None or not read_scores(masking.scores):
        return None
    mask, scores, filler = masking
    mixed = fn.matmul(fn.softmax(scores + fn.where(mask, 0, filler)), value)
    return mixed * fn.cast(fn.reduce("max", mask, -1, keepdims=True), scores.dtype)


@rule(ops.Softmax, knob="FuseAttention", stage=Stage.FUSE)
def mask_without_select(g: Graph, node: Node) -> Replacement:
    """Choosing for every head of every layer is slow; a sum or a minimum with one small, shared mask is not.

    Finite scores give the same bits as before, so that a row that is masked throughout still gets equal weights.
    """
    select = producer(node.inputs[0], ops.Select, only_use=True)
    if select is None or not select.output.shape.is_ranked or select.output.rank < 3:
        return None
    if any(_masked_twice(user) for user in node.output.users):
        return None
    condition, *sides = select.inputs
    for place, (scores, filler) in enumerate((sides, sides[::-1])):
        fill = uniform(filler)
        if fill is None or not float(fill) <= _BELOW_SCORES or not read_scores(scores) or same_shape(condition, scores):
            continue
        choices = [g.const(0 if fill <= _ABSORBING else math.inf, scores.dtype), filler]
        mask = fn.where(condition, choices[place], choices[1 - place])
        return g.emit(node.op, scores + mask if fill <= _ABSORBING else fn.minimum(scores, mask))
    return None


@rule(ops.Softmax, knob="FuseAttention", stage=Stage.FUSE)
def drop_softmax_shift(g: Graph, node: Node) -> Replacement:
    """Hugging Face adds 1e-9 to all scores, which softmax ignores. A large shift would round them, and stays."""
    if total := producer(node.inputs[0], ops.Add):
        for x, shift in either_order(total):
            if (number := uniform(shift)) is not None and abs(number) <= 1 and same_shape(x, total.output):
                return g.emit(node.op, x)
    return None


def _is_shared_by_heads(mask: Value) -> bool:
    return mask.shape.is_ranked and (mask.rank < 3 or mask.shape[-3] == 1)


@rule(ops.Softmax, knob="FuseAttention", stage=Stage.LOWER)
def join_masks(g: Graph, node: Node) -> Replacement:
    """(scores + a) + b = scores + (a + b), which passes over the scores once."""
    outer = producer(node.inputs[0], ops.Add, only_use=True)
    if outer is None or (inner := producer(outer.inputs[0], ops.Add, ops.Sub, only_use=True)) is None:
        return None
    (scores, first), second = inner.inputs, outer.inputs[1]
    if not scores.shape.is_ranked or _is_shared_by_heads(scores) or not all(map(_is_shared_by_heads, (first, second))):
        return None
    return g.emit(node.op, scores + g.emit(inner.op, second, first))
