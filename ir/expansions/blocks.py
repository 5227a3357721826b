"""Moves between space, the batch and the channels, as reshapes and transposes."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.ir import fn, ops
from tfport.ir.fn import Size
from tfport.ir.node import Value
from tfport.ir.op import expansion


def _shuffle(x: Value, parts: Sequence[Size], order: Sequence[int], sizes: Sequence[Size]) -> Value:
    return fn.reshape(fn.transpose(fn.reshape(x, parts), order), sizes)


def space_to_batch(x: Value, block: Sequence[Size], before: Value, after: Value) -> Value:
    """`SpaceToBatch` in simpler ops, for a block whose sizes need not be known yet."""
    count = len(block)
    padded = fn.pad(x, before, after, range(1, count + 1))
    batch, *sizes = fn.sizes(padded)
    coarse, rest = [size // step for size, step in zip(sizes, block, strict=False)], sizes[count:]
    parts = [batch, *(size for pair in zip(coarse, block, strict=True) for size in pair), *rest]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, len(parts))]
    for step in block:
        batch = batch * step
    return _shuffle(padded, parts, order, [batch, *coarse, *rest])


def batch_to_space(x: Value, block: Sequence[Size], before: Value, after: Value) -> Value:
    """`BatchToSpace` in simpler ops, for a block whose sizes need not be known yet."""
    count = len(block)
    batch, *sizes = fn.sizes(x)
    for step in block:
        batch = batch // step
    fine = [size * step for size, step in zip(sizes, block, strict=False)]
    parts = [*block, batch, *sizes]
    pairs = [axis for i in range(count) for axis in (count + 1 + i, i)]
    whole = _shuffle(x, parts, [count, *pairs, *range(2 * count + 1, len(parts))], [batch, *fine, *sizes[count:]])
    return fn.slice_axes(whole, before, fn.vector(x.graph, fine) - after, range(1, count + 1))


@expansion(ops.SpaceToBatch)
def _to_batch(op: ops.SpaceToBatch, x: Value, before: Value, after: Value) -> Value:
    return space_to_batch(x, op.block, before, after)


@expansion(ops.BatchToSpace)
def _from_batch(op: ops.BatchToSpace, x: Value, before: Value, after: Value) -> Value:
    return batch_to_space(x, op.block, before, after)


@expansion(ops.DepthToSpace)
def _depth_to_space(op: ops.DepthToSpace, x: Value) -> Value:
    (batch, channels, height, width), step = fn.sizes(x), op.block
    depth = channels // step**2
    inner = [depth, step, step] if op.channel_major else [step, step, depth]
    order = [0, 1, 4, 2, 5, 3] if op.channel_major else [0, 3, 4, 1, 5, 2]
    return _shuffle(x, [batch, *inner, height, width], order, [batch, depth, height * step, width * step])


@expansion(ops.SpaceToDepth)
def _space_to_depth(op: ops.SpaceToDepth, x: Value) -> Value:
    (batch, channels, height, width), step = fn.sizes(x), op.block
    rows, columns = height // step, width // step
    parts = [batch, channels, rows, step, columns, step]
    return _shuffle(x, parts, [0, 3, 5, 1, 2, 4], [batch, channels * step**2, rows, columns])


@expansion(ops.GlobalPool)
def _global_pool(op: ops.GlobalPool, x: Value) -> Value:
    return x.graph.emit(ops.Reduce(op.kind, tuple(range(2, x.rank)), keepdims=True), x)
