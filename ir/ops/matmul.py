"""Products of matrices and tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tfport.ir import dims
from tfport.ir.dtype import Array
from tfport.ir.op import Op, common_dtype, require
from tfport.ir.ops.reduction import widened
from tfport.ir.shape import Shape, TensorType, broadcast_shapes

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Einsum", "MatMul"]


class MatMul(Op):
    """Multiplies the last two axes; the others broadcast. Both operands have rank 2 or more."""

    def infer(self, a: Value, b: Value) -> TensorType:
        dtype = common_dtype(a, b)
        if not (a.shape.is_ranked and b.shape.is_ranked):
            return TensorType(dtype, Shape(None))
        fits = min(a.rank, b.rank) >= 2 and not dims.differ(a.shape[-1], b.shape[-2])
        require(fits, f"cannot multiply matrices of shapes {a.shape} and {b.shape}")
        batch = broadcast_shapes([Shape(a.shape[:-2]), Shape(b.shape[:-2])])
        return TensorType(dtype, Shape([*batch, a.shape[-2], b.shape[-1]]))

    def evaluate(self, a: Array, b: Array) -> Any:
        return widened(a) @ widened(b)


class Einsum(Op):
    """NumPy's `einsum`. The equation has "->", one letter for each axis, and no ellipsis. Sizes of 1 broadcast."""

    equation: str

    @property
    def operand_labels(self) -> list[str]:
        return self.equation.partition("->")[0].split(",")

    @property
    def result_labels(self) -> str:
        return self.equation.partition("->")[2]

    def infer(self, *operands: Value) -> TensorType:
        fits = [len(labels) for labels in self.operand_labels] == [x.rank for x in operands]
        require(fits, f"{self.equation!r} does not suit shapes {', '.join(str(x.shape) for x in operands)}")
        sizes: dict[str, dims.Dim] = {}
        for labels, x in zip(self.operand_labels, operands, strict=True):
            for label, size in zip(labels, x.shape, strict=True):
                sizes[label] = dims.broadcast(sizes.get(label, 1), size)
        require(set(self.result_labels) <= set(sizes), f"{self.equation!r} has a result label that no operand has")
        return TensorType(common_dtype(*operands), Shape(sizes[label] for label in self.result_labels))

    def evaluate(self, *operands: Array) -> Any:
        return np.einsum(self.equation, *map(widened, operands), optimize=True)
