"""Recognises scaled dot-product attention, and takes needless work out of it."""

from __future__ import annotations

import math

from tfport.ir import Graph, Node, Value, dims, fn, ops
from tfport.passes.algebra import affine_forms
from tfport.passes.match import either_order, producer, same_shape, uniform, without_bias
from tfport.passes.rule import Replacement, Stage, rule

_ABSORBING = -1e30  # adding a score to a number this low leaves it as it is
_BELOW_SCORES = -1e9
_HEADS_FIRST = (0, 2, 1, 3)
_MAX_MASKS = 3


def _unscaled(value: Value) -> tuple[Value, float]:
    """`value` as a multiple of the earliest value that nothing else uses."""
    base, scale = value, 1.0
    for form in affine_forms(value):
        if form.shift or not same_shape(form.base, value):
            break
        base, scale = form.base, form.scale
        if len(base.uses) > 1:
            break
    return base, scale


def _scores(value: Value, depth: int = _MAX_MASKS) -> tuple[Node, float, list[Value]] | None:
    """The product, its scale and the masks, if `value` is scale * product + masks."""
    base, scale = _unscaled(value)
    if product := producer(base, ops.MatMul, only_use=True):
        return product, scale, []
    if depth and (total := producer(value, ops.Add, only_use=True)):
        for scores, mask in either_order(total):
            if found := _scores(scores, depth - 1):
                return found[0], found[1], [*found[2], mask]
    return None


def _is_masked_again(node: Node) -> bool:
    """Whether `node` is where(mask, softmax(where(mask, scores, very low)), 0) over the last axis."""
    if not isinstance(node.op, ops.Select) or (softmax := producer(node.inputs[1], ops.Softmax, only_use=True)) is None:
        return False
    first, (mask, weights, zero) = producer(softmax.inputs[0], ops.Select, only_use=True), node.inputs
    if first is None or first.inputs[0] is not mask or not same_shape(weights, node.output) or not mask.rank:
        return False
    is_low = (fill := uniform(first.inputs[2])) is not None and -math.inf < fill <= _BELOW_SCORES
    return is_low and uniform(zero) == 0 and softmax.op == ops.Softmax(weights.rank - 1)


@rule(ops.MatMul, knob="FuseAttention", stage=Stage.FUSE)
def zero_masked_rows_last(g: Graph, node: Node) -> Replacement:
    """Keras masks the weights once more. That changes only the rows that are masked throughout, to zeros."""
    again = producer(node.inputs[0], ops.Select, only_use=True)
    if again is None or not _is_masked_again(again):
        return None
    mask, scores, filler = again.inputs[1].producer.inputs[0].producer.inputs
    if not _scores(scores):
        return None
    mixed = fn.matmul(fn.softmax(scores + fn.where(mask, 0, filler)), node.inputs[1])
    return mixed * fn.cast(fn.reduce("max", mask, -1, keepdims=True), scores.dtype)


@rule(ops.Softmax, knob="FuseAttention", stage=Stage.FUSE)
def mask_without_select(g: Graph, node: Node) -> Replacement:
    """Choosing for every head of every layer is slow; a sum or a minimum with one small, shared mask is not.

    Finite scores give the same bits as before, so that a row that is masked throughout still gets equal weights.
    """
    select = producer(node.inputs[0], ops.Select, only_use=True)
    if select is None or not select.output.shape.is_ranked or select.output.rank < 3:
        return None
    if any(_is_masked_again(user) for user in node.output.users):
        return None
    condition, *sides = select.inputs
    for place, (scores, filler) in enumerate((sides, sides[::-1])):
        fill = uniform(filler)
        if fill is None or not float(fill) <= _BELOW_SCORES or not _scores(scores) or same_shape(condition, scores):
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


def _positions_first(x: Value, perm: tuple[int, ...]) -> tuple[Value, float] | None:
    """The [batch, position, head, depth] tensor of which `x` is a multiple, transposed by `perm`."""
    transpose = producer(x, ops.Transpose)
    if transpose is None or transpose.op.perm != perm or not (source := transpose.inputs[0]).shape.is_ranked:
        return None
    return _unscaled(source) if all(isinstance(size, int) and size for size in source.shape[2:]) else None


def _merge_heads(x: Value) -> Value:
    return x.graph.emit(ops.Reshape(zero_copies=True), x, fn.vector(x.graph, [0, 0, fn.dim(x, 2) * fn.dim(x, 3)]))


@rule(ops.MatMul, knob="FuseAttention", stage=Stage.FUSE)
def fuse_attention(g: Graph, node: Node) -> Replacement:
    softmax, value = producer(node.inputs[0], ops.Softmax, only_use=True), node.inputs[1]
    if softmax is None or softmax.op != ops.Softmax(3) or (found := _scores(softmax.inputs[0])) is None:
        return None
    product, scale, masks = found
    if not all(x.shape.is_ranked and x.rank == 4 for x in (*product.inputs, value, node.output)):
        return None
    (query, query_scale), (key, key_scale) = map(_unscaled, product.inputs)
    scale *= query_scale * key_scale
    mask = [fn.unsqueeze(total := sum(masks[1:], masks[0]), range(4 - total.rank))] if masks else []
    q, k = _positions_first(query, _HEADS_FIRST), _positions_first(key, (0, 2, 3, 1))
    v, heads = _positions_first(value, _HEADS_FIRST), node.output.shape[1]
    if q and k and v and v[1] == 1 and isinstance(heads, int) and all(x.shape[2] == heads for x, _ in (q, k, v)):
        op = ops.Attention(scale * q[1] * k[1], heads)
        merged = g.emit(op, *(_merge_heads(x) for x, _ in (q, k, v)), *mask)
        split = g.emit(ops.Reshape(zero_copies=True), merged, fn.vector(g, [0, 0, heads, fn.dim(value, 3)]))
        return fn.transpose(split, _HEADS_FIRST)
    if key.made_by(ops.Transpose) != ops.Transpose((0, 1, 3, 2)) or not key.producer.inputs[0].shape.is_ranked:
        return None  # the op would need one more transpose
    return g.emit(ops.Attention(scale), query, key.producer.inputs[0], value, *mask)


@rule(ops.Attention, knob="FuseAttention", stage=Stage.LOWER)
def drop_key_bias(g: Graph, node: Node) -> Replacement:
    """It adds one number to a whole row of scores, which softmax ignores."""
    query, key, *others = node.inputs
    return None if (found := without_bias(key)) is None else g.emit(node.op, query, found[0], *others)


@rule(ops.Add, knob="FuseAttention", stage=Stage.FUSE)
def move_value_bias(g: Graph, node: Node) -> Replacement:
    """The weights of a row add up to 1, so the values' bias can join that of the projection that follows."""
    for projected, bias in either_order(node):
        projection = producer(projected, ops.MatMul, only_use=True) if bias.is_const else None
        if projection is None or (attention := producer(projection.inputs[0], ops.Attention, only_use=True)) is None:
            continue
        (query, key, value, *mask), weights = attention.inputs, projection.inputs[1]
        rows, keys = (x.shape[attention.op.position_axis] for x in (query, key))
        has_keys = keys == rows or dims.is_nonnegative(keys - 1)
        if has_keys and weights.is_const and weights.rank == 2 and (found := without_bias(value)):
            moved = fn.flatten(fn.matmul(fn.reshape(found[1], [1, -1]), weights))
            return fn.matmul(g.emit(attention.op, query, key, found[0], *mask), weights) + (moved + bias)
    return None
