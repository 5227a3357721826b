"""Gives attention its operands as they were before their heads were repeated, split off and transposed."""

from __future__ import annotations

from tfport.ir import Graph, Node, Value, dims, fn, ops
from tfport.ir.expansions.layers import reshape_last
from tfport.passes.analysis.match import producer
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.attention.scores import Multiple, unscaled

_HEADS_FIRST = ops.Transpose((0, 2, 1, 3))


def _before_repeating(x: Value, axis: int = 1) -> tuple[Value, int] | None:
    """The tensor of which `x` has each element along `axis` several times in a row, and how many times."""
    if axis == 1 and x.producer.op == _HEADS_FIRST:
        found = _before_repeating(x.producer.inputs[0], 2)
        return None if found is None else (x.graph.emit(_HEADS_FIRST, found[0]), found[1])
    reshape = producer(x, ops.Reshape)
    tile = producer(reshape.inputs[0], ops.Tile, ops.Broadcast) if reshape else None
    if tile is None or not all(y.shape.is_ranked for y in (x, tile.inputs[0], tile.output)):
        return None
    small, large = tile.inputs[0].shape, tile.output.shape
    grown = [place for place, (old, new) in enumerate(zip(small, large, strict=False)) if old != new]
    if small.rank != large.rank or len(grown) != 1 or small[grown[0]] != 1:
        return None
    heads, count = x.shape[axis], large[grown[0]]
    if not (isinstance(heads, int) and isinstance(count, int) and count and heads % count == 0):
        return None
    if dims.product(large[grown[0] + 1 :]) != dims.product(x.shape[axis + 1 :]):
        return None
    sizes = fn.sizes(x)
    return fn.reshape(tile.inputs[0], [*sizes[:axis], heads // count, *sizes[axis + 1 :]]), count


@rule(ops.Attention, knob="FuseAttention", stage=Stage.FUSE)
def share_key_heads(g: Graph, node: Node[ops.Attention]) -> Replacement:
    """Grouped heads, without a copy of the keys and values for each."""
    query, key, value, *masks = node.inputs
    heads = query.shape[1]
    if node.op.heads is not None or node.op.group > 1 or not isinstance(heads, int) or heads < 2:
        return None
    if key.shape[1] == value.shape[1] == 1:
        return g.emit(node.op.replace(group=heads), *node.inputs)
    keys, values = map(_before_repeating, (key, value))
    if keys is None or values is None or keys[1] != values[1] or not key.shape[1] == value.shape[1] == heads:
        return None
    return g.emit(node.op.replace(group=keys[1]), query, keys[0], values[0], *masks)


def _positions_first(x: Value, heads: int) -> Multiple | None:
    """The [batch, position, head, depth] tensor of which `x` is a multiple, transposed."""
    if x.producer.op != _HEADS_FIRST:
        return None
    (source,) = x.producer.inputs
    if not source.shape.is_ranked or not all(isinstance(size, int) and size for size in source.shape[2:]):
        return None
    return unscaled(source) if source.shape[2] == heads else None


@rule(ops.Attention, knob="FuseAttention", stage=Stage.FUSE)
def merge_heads(g: Graph, node: Node[ops.Attention]) -> Replacement:
    op, masks = node.op, node.inputs[3:]
    if op.heads is not None or not isinstance(heads := node.output.shape[1], int):
        return None
    query, key, value = map(_positions_first, node.inputs[:3], (heads, heads // op.group, heads // op.group))
    if query is None or key is None or value is None or value.scale != 1:
        return None
    operands = [reshape_last(x, fn.dim(x, 2) * fn.dim(x, 3)) for x, _ in (query, key, value)]
    merged = g.emit(op.replace(scale=op.scale * query.scale * key.scale, heads=heads), *operands, *masks)
    return g.emit(_HEADS_FIRST, reshape_last(merged, heads, fn.dim(value.base, 3)))
