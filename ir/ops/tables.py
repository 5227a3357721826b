"""Lookups in constant tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tfport.ir.dtype import Array, DType
from tfport.ir.op import require
from tfport.ir.ops.elementwise import Elementwise
from tfport.ir.shape import TensorType
from tfport.ir.tensor import Tensor

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Lookup"]


class Lookup(Elementwise):
    """For each element, the int64 in `values` at its place in `keys`, else `default`.

    `keys` is a vector of distinct strings or int64s, and is not empty.
    """

    keys: Tensor
    values: Tensor
    default: int

    def infer(self, x: Value) -> TensorType:
        require(x.dtype is self.keys.dtype, f"the operand is {x.dtype}, but the keys are {self.keys.dtype}")
        return x.type.with_dtype(DType.I64)

    def evaluate(self, x: Array) -> Array:
        table = dict(zip(self.keys.array.tolist(), self.values.array.tolist(), strict=True))
        return np.array([table.get(key, self.default) for key in x.ravel().tolist()], np.int64).reshape(x.shape)
