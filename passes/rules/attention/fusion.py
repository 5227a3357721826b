"""Recognises attention, however its heads are laid out, as the op with an axis each for the batch and the heads."""

from __future__ import annotations

from typing import NamedTuple

from tfport.ir import Graph, Node, Shape, Value, dims, fn, ops
from tfport.passes.analysis.match import either_order, producer, same_shape, without_bias
from tfport.passes.rule import Replacement, Skip, Stage, rule
from tfport.passes.rules.attention.scores import Scores, read_scores, unscaled


class _Block(NamedTuple):
    """softmax(scale * query @ key.T * gate + mask) @ value. `masks` is empty, the mask, or the mask and the gate."""

    query: Value
    key: Value
    value: Value
    masks: list[Value]
    scale: float

    def emit(self, group: int = 1) -> Value:
        op = ops.Attention(self.scale, group=group)
        return self.query.graph.emit(op, self.query, self.key, self.value, *self.masks)


def _stays(reason: str) -> Skip:
    return Skip(f"attention is not fused, because {reason}", tell=True)


def _transposed_back(x: Value) -> Value | None:
    """`x` with its last two axes swapped, if a transpose that is there anyway can do that."""
    if x.producer.op == ops.Unsqueeze((2,)) and x.rank == 5:
        found = _transposed_back(x.producer.inputs[0])
        return None if found is None else fn.unsqueeze(found, 2)
    return fn.moveaxis(x, -1, -2) if x.made_by(ops.Transpose) else None


def _masks(scores: Scores, rank: int) -> list[Value]:
    parts = [*scores.added, *(-x for x in scores.subtracted)]
    if scores.gate is not None:
        parts = [sum(parts[1:], parts[0]) if parts else scores.gate * 0, scores.gate]
    elif parts:
        parts = [sum(parts[1:], parts[0])]
    return [fn.unsqueeze(x, range(rank - x.rank)) for x in parts]


@rule(ops.MatMul, knob="FuseAttention", stage=Stage.FUSE)
def fuse_attention(g: Graph, node: Node) -> Replacement:
    weights, value = node.inputs
    softmax = producer(weights, ops.Softmax, only_use=True)
    if softmax is None or value.is_const or not weights.shape.is_ranked or (rank := weights.rank) < 3:
        return None
    restored = producer(softmax.inputs[0], ops.Reshape, only_use=True)
    scores = read_scores((restored or softmax).inputs[0])
    if softmax.op != ops.Softmax(rank - 1) or scores is None:
        return _stays("its scores are not a scaled product plus masks")
    operands = *scores.product.inputs, value, node.output
    masks = *scores.added, *scores.subtracted, *([] if scores.gate is None else [scores.gate])
    if not all(x.shape.is_ranked for x in (*operands, *masks)) or any(x.rank != rank for x in operands):
        return _stays("its operands differ in rank")
    query, key = map(unscaled, scores.product.inputs)
    if (keys := _transposed_back(key.base)) is None:
        return _stays("its keys would need one more transpose")
    block = _Block(query.base, keys, value, _masks(scores, max(rank, 4)), scores.scale * (query.scale * key.scale))
    fused = None
    if rank == 3 and same_shape(weights, scores.product.output) and (restored is None) == (scores.view is None):
        fused = _with_heads_in_batch(block, scores)
    elif restored is None and scores.view is None:
        fused = block.emit() if rank == 4 else _with_axis_of_groups(block)
    return _stays("its operands do not have an axis each for the batch and the heads") if fused is None else fused


def _with_heads_in_batch(block: _Block, scores: Scores) -> Value | None:
    """Hugging Face's BART, OPT and Whisper multiply [batch * heads, position, depth], and part the two for the mask."""
    if (joining := producer(block.value, ops.Reshape)) is None or not (source := joining.inputs[0]).shape.is_ranked:
        return None
    if source.rank != 4 or not isinstance(heads := source.shape[1], int):
        return None
    batch, rows, operands = source.shape[0], fn.dim(source, 0), block[:3]
    view = Shape([batch, heads, *scores.product.output.shape[1:]])
    if any(x.shape[0] != batch * heads for x in operands) or (block.masks and scores.view != view):
        return None

    def parted(x: Value) -> Value:
        return fn.reshape(x, [rows, heads, *fn.sizes(x)[1:]])

    def fitted(mask: Value) -> Value:
        """The reshape after the sum allows no mask to enlarge the scores."""
        sizes = [rows, 1 if mask.shape[1] == 1 else heads, fn.dim(block.query, 1), fn.dim(block.key, 1)]
        return fn.reshape(fn.broadcast_to(mask, sizes), sizes)

    query, key, value = map(parted, operands)
    mixed = _Block(query, key, value, [*map(fitted, block.masks)], block.scale).emit()
    return fn.reshape(mixed, [*fn.sizes(block.query)[:2], fn.dim(block.value, 2)])


def _with_axis_of_groups(block: _Block) -> Value | None:
    """Gemma's queries are [batch, key head, group, position, depth], against keys that all of a group share."""
    if block.query.rank != 5 or any(x.shape[2] != 1 for x in (block.key, block.value, *block.masks)):
        return None
    heads, group = block.query.shape[1:3]
    if not isinstance(heads, int) or not isinstance(group, int) or any(x.shape[1] != 1 for x in block.masks):
        return None
    if not block.key.shape[1] == block.value.shape[1] == heads or not heads * group:
        return None
    key, value, *masks = (fn.squeeze(x, 2) for x in (block.key, block.value, *block.masks))
    order = producer(block.query, ops.Transpose)
    if order is not None and order.op.perm == (0, 2, 3, 1, 4):  # join the heads while the positions come first
        query = fn.moveaxis(fn.merge_axes(order.inputs[0], 2, 4), 2, 1)
    else:
        query = fn.merge_axes(block.query, 1, 3)
    mixed = fn.moveaxis(_Block(query, key, value, masks, block.scale).emit(group), 1, 2)
    rows, positions, _, depth = fn.sizes(mixed)
    return fn.transpose(fn.reshape(mixed, [rows, positions, heads, group, depth]), (0, 2, 3, 1, 4))


@rule(ops.Attention, knob="FuseAttention", stage=Stage.LOWER)
def drop_key_bias(g: Graph, node: Node) -> Replacement:
    """It adds one number to a whole row of scores, which softmax ignores."""
    query, key, *others = node.inputs
    found = None if ops.Attention.is_gated(node.inputs) else without_bias(key)
    return None if found is None else g.emit(node.op, query, found[0], *others)


@rule(ops.Add, knob="FuseAttention", stage=Stage.FUSE)
def move_value_bias(g: Graph, node: Node) -> Replacement:
    """The weights of a row add up to 1, so the values' bias can join that of the projection that follows."""
    for projected, bias in either_order(node):
        projection = producer(projected, ops.MatMul, only_use=True) if bias.is_const else None
        if projection is None:
            continue
        attended, weights = projection.inputs
        attention = producer(attended, ops.Attention, only_use=True)
        if attention is None or attention.op.group > 1 or not weights.is_const or weights.rank != 2:
            continue
        query, key, value, *mask = attention.inputs
        rows, keys = (x.shape[attention.op.position_axis] for x in (query, key))
        has_keys = keys == rows or dims.is_nonnegative(keys - 1)
        if has_keys and (found := without_bias(value)):
            bare_value, value_bias = found
            moved = fn.flatten(fn.matmul(fn.reshape(value_bias, [1, -1]), weights))
            return fn.matmul(g.emit(attention.op, query, key, bare_value, *mask), weights) + (moved + bias)
    return None
