"""Ops on blocks of spatial positions: moving them to the batch or the channels and back, or pooling them all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from tfport.ir import dims
from tfport.ir.dims import Dim
from tfport.ir.dtype import DType
from tfport.ir.op import Op, require
from tfport.ir.ops.reduction import Reduce
from tfport.ir.ops.shaping import sizes_in
from tfport.ir.shape import TensorType

if TYPE_CHECKING:
    from tfport.ir.fn import Size
    from tfport.ir.node import Value

__all__ = ["BatchToSpace", "DepthToSpace", "GlobalPool", "SpaceToBatch", "SpaceToDepth"]


def _divided(size: Dim, divisor: int, what: str) -> Dim:
    require(not isinstance(size, int) or size % divisor == 0, f"{what} is {size}; expected a multiple of {divisor}")
    return size // divisor


def _shuffle(x: Value, parts: Sequence[Size], order: Sequence[int], sizes: Sequence[Size]) -> Value:
    from tfport.ir import fn

    return fn.reshape(fn.transpose(fn.reshape(x, parts), order), sizes)


def space_to_batch(x: Value, block: Sequence[Size], before: Value, after: Value) -> Value:
    """`SpaceToBatch` in simpler ops, for a block whose sizes need not be known yet."""
    from tfport.ir import fn

    count = len(block)
    padded = fn.pad(x, before, after, range(1, count + 1), fill="" if x.dtype is DType.STRING else 0)
    batch, *sizes = fn.sizes(padded)
    coarse, rest = [size // step for size, step in zip(sizes, block, strict=False)], sizes[count:]
    parts = [batch, *(size for pair in zip(coarse, block, strict=True) for size in pair), *rest]
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, len(parts))]
    for step in block:
        batch = batch * step
    return _shuffle(padded, parts, order, [batch, *coarse, *rest])


def batch_to_space(x: Value, block: Sequence[Size], before: Value, after: Value) -> Value:
    """`BatchToSpace` in simpler ops, for a block whose sizes need not be known yet."""
    from tfport.ir import fn

    count = len(block)
    batch, *sizes = fn.sizes(x)
    for step in block:
        batch = batch // step
    fine = [size * step for size, step in zip(sizes, block, strict=False)]
    parts = [*block, batch, *sizes]
    pairs = [axis for i in range(count) for axis in (count + 1 + i, i)]
    whole = _shuffle(x, parts, [count, *pairs, *range(2 * count + 1, len(parts))], [batch, *fine, *sizes[count:]])
    return fn.slice_axes(whole, before, fn.vector(x.graph, fine) - after, range(1, count + 1))


class BatchBlocks(Op, abstract=True):
    """Works on the axes that follow the batch, one for each size in `block`."""

    block: tuple[int, ...]
    data_operands = 1

    def margins(self, x: Value, before: Value, after: Value) -> list[Dim]:
        """The sum of both amounts, for each axis of the block."""
        require(all(step > 0 for step in self.block), f"the block is {list(self.block)}; expected positive sizes")
        require(x.rank > len(self.block), f"the block {list(self.block)} does not suit shape {x.shape}")
        amounts = sizes_in(before), sizes_in(after)
        require(all(len(side) == len(self.block) for side in amounts), "expected two amounts for each block size")
        require(not any(isinstance(n, int) and n < 0 for side in amounts for n in side), "an amount is negative")
        return [a + b for a, b in zip(*amounts, strict=True)]


class SpaceToBatch(BatchBlocks):
    """Pads with zeros, then makes a batch entry of each place in the block; the old batch varies fastest.

    Operands: x, the amounts to pad before each axis of the block, and those after.
    """

    def infer(self, x: Value, before: Value, after: Value) -> TensorType:
        axes = zip(self.margins(x, before, after), x.shape[1:], self.block, strict=False)
        sizes = [_divided(size + margin, step, "a padded size") for margin, size, step in axes]
        return x.type.with_shape([x.shape[0] * math.prod(self.block), *sizes, *x.shape[len(sizes) + 1 :]])

    def expand(self, x: Value, before: Value, after: Value) -> Value:
        return space_to_batch(x, self.block, before, after)


class BatchToSpace(BatchBlocks):
    """The inverse of `SpaceToBatch`: its amounts are cropped."""

    def infer(self, x: Value, before: Value, after: Value) -> TensorType:
        axes = zip(self.margins(x, before, after), x.shape[1:], self.block, strict=False)
        sizes = [size * step - margin for margin, size, step in axes]
        require(not any(dims.is_nonnegative(-size - 1) for size in sizes), f"the crops exceed the shape {x.shape}")
        batch = _divided(x.shape[0], math.prod(self.block), "the batch size")
        return x.type.with_shape([batch, *sizes, *x.shape[len(sizes) + 1 :]])

    def expand(self, x: Value, before: Value, after: Value) -> Value:
        return batch_to_space(x, self.block, before, after)


class DepthToSpace(Op):
    """Spreads the channels of a canonical 2-D feature map over square blocks.

    The channels are ordered (row, column, new channel), or with `channel_major` (new channel, row, column).
    """

    block: int
    channel_major: bool = False

    def infer(self, x: Value) -> TensorType:
        require(x.rank == 4 and self.block > 0, f"cannot spread shape {x.shape} over blocks of {self.block}")
        batch, channels, height, width = x.shape
        depth = _divided(channels, self.block**2, "the number of channels")
        return x.type.with_shape([batch, depth, height * self.block, width * self.block])

    def expand(self, x: Value) -> Value:
        from tfport.ir import fn

        (batch, channels, height, width), step = fn.sizes(x), self.block
        depth = channels // step**2
        inner = [depth, step, step] if self.channel_major else [step, step, depth]
        order = [0, 1, 4, 2, 5, 3] if self.channel_major else [0, 3, 4, 1, 5, 2]
        return _shuffle(x, [batch, *inner, height, width], order, [batch, depth, height * step, width * step])


class SpaceToDepth(Op):
    """The inverse of `DepthToSpace`, with the new channels ordered (row, column, old channel)."""

    block: int

    def infer(self, x: Value) -> TensorType:
        require(x.rank == 4 and self.block > 0, f"cannot cut shape {x.shape} into blocks of {self.block}")
        sizes = [_divided(size, self.block, "a spatial size") for size in x.shape[2:]]
        return x.type.with_shape([x.shape[0], x.shape[1] * self.block**2, *sizes])

    def expand(self, x: Value) -> Value:
        from tfport.ir import fn

        (batch, channels, height, width), step = fn.sizes(x), self.block
        rows, columns = height // step, width // step
        parts = [batch, channels, rows, step, columns, step]
        return _shuffle(x, parts, [0, 3, 5, 1, 2, 4], [batch, channels * step**2, rows, columns])


class GlobalPool(Op):
    """The "mean" or "max" of each channel of a canonical feature map. The spatial axes stay, with size 1."""

    kind: str

    def infer(self, x: Value) -> TensorType:
        require(x.rank > 2 and self.kind in ("mean", "max"), f"cannot pool shape {x.shape} by {self.kind!r}")
        return self._reduction(x).infer(x)

    def expand(self, x: Value) -> Value:
        return x.graph.emit(self._reduction(x), x)

    def _reduction(self, x: Value) -> Reduce:
        return Reduce(self.kind, tuple(range(2, x.rank)), keepdims=True)
