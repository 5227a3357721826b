"""What transformers are made of, besides products and normalization."""

from __future__ import annotations

import math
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

    def expand(self, x: Value) -> Value:
        """The spelling that ONNX Runtime fuses again."""
        from tfport.ir import fn

        gate = fn.tanh((x + x**3 * GELU_CUBIC) * GELU_SLOPE) if self.approximate else fn.erf(x / math.sqrt(2))
        return x * 0.5 * (gate + 1)


class Attention(Op):
    """softmax(scale * query @ key.T + mask) @ value, for each head. The mask is optional.

    With `heads`, operands and result are [batch, position, heads * depth]; without, [batch, heads, position, depth].
    The mask broadcasts to [batch, heads, query position, key position], and batches broadcast against each other.
    """

    scale: float
    heads: int | None = None

    @property
    def position_axis(self) -> int:
        return 2 if self.heads is None else 1

    def infer(self, query: Value, key: Value, value: Value, *mask: Value) -> TensorType:
        axis, dtype = self.position_axis, common_dtype(query, key, value, *mask)
        require(query.rank == key.rank == value.rank == axis + 2, f"query, key and value need rank {axis + 2}")
        require(all(x.rank == 4 for x in mask), "the mask needs rank 4")
        batch = broadcast_shapes([Shape(x.shape[:axis]) for x in (query, key, value, *mask)])
        positions = broadcast_shapes([Shape([query.shape[axis]]), *(Shape([x.shape[2]]) for x in mask)])
        return TensorType(dtype, Shape([*batch, *positions, value.shape[-1]]))

    def expand(self, query: Value, key: Value, value: Value, mask: Value | None = None) -> Value:
        """ONNX Runtime takes the scale into the first product. Merging the three projections gains nothing there."""
        from tfport.ir import fn
        from tfport.ir.ops.shaping import Reshape

        def reshape_last(x: Value, *sizes: fn.Size) -> Value:
            return x.graph.emit(Reshape(zero_copies=True), x, fn.vector(x.graph, [0, 0, *sizes]))

        def arranged(x: Value, *perm: int) -> Value:
            if self.heads is None:
                return x if perm == (0, 1, 2, 3) else fn.transpose(x, perm)
            return fn.transpose(
                reshape_last(x, self.heads, fn.dim(x, 2) // self.heads), [(0, 2, 1, 3)[i] for i in perm]
            )

        queries = arranged(query, 0, 1, 2, 3)
        scores = fn.matmul(queries if self.scale == 1 else queries * self.scale, arranged(key, 0, 1, 3, 2))
        result = fn.matmul(fn.softmax(scores if mask is None else scores + mask), arranged(value, 0, 1, 2, 3))
        return result if self.heads is None else reshape_last(fn.transpose(result, (0, 2, 1, 3)), fn.dim(value, 2))
