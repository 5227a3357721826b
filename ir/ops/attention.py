"""What transformers are made of, besides products and normalization."""

from __future__ import annotations

import math
from collections.abc import Sized
from typing import TYPE_CHECKING

from tfport.ir.dtype import Array
from tfport.ir.op import Op, common_dtype, require
from tfport.ir.ops.elementwise import Elementwise
from tfport.ir.shape import Shape, TensorType, broadcast_shapes

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Attention", "Gelu"]

GELU_SLOPE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715  # the approximation is tanh(slope * (x + cubic * x**3))


class Gelu(Elementwise):
    """`x` times the normal distribution function of `x`, or its approximation by tanh."""

    approximate: bool = False

    def evaluate(self, x: Array) -> Array:
        result: Array = Op.evaluate(self, x)[0]
        return result


class Attention(Op):
    """softmax(scale * query @ key.T * gate + mask) @ value, for each head.

    The operands are query, key and value; then optionally the mask; then optionally the gate, which is 0 or 1.
    With `heads`, operands and result are [batch, position, heads * depth]; without, [batch, heads, position, depth].
    Each head of the keys and values serves `group` neighbouring heads of the queries.
    Mask and gate broadcast to [batch, heads, query position, key position], and batches broadcast against each other.
    """

    scale: float
    heads: int | None = None
    group: int = 1

    @property
    def position_axis(self) -> int:
        return 2 if self.heads is None else 1

    @staticmethod
    def is_gated(operands: Sized) -> bool:
        return len(operands) == 5

    def infer(self, query: Value, key: Value, value: Value, *masks: Value) -> TensorType:
        axis, dtype = self.position_axis, common_dtype(query, key, value, *masks)
        require(query.rank == key.rank == value.rank == axis + 2, f"query, key and value need rank {axis + 2}")
        require(len(masks) <= 2 and all(x.rank == 4 for x in masks), "the mask and the gate need rank 4")
        shared = [x.shape.with_dim(3 - axis, x.shape[3 - axis] * self.group) for x in (key, value)]  # their heads
        batch = broadcast_shapes([Shape(shape[:axis]) for shape in (query.shape, *shared, *(x.shape for x in masks))])
        positions = broadcast_shapes([Shape([query.shape[axis]]), *(Shape([x.shape[2]]) for x in masks)])
        return TensorType(dtype, Shape([*batch, *positions, shared[1][-1]]))
