"""Ops that draw random numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tfport.ir.dtype import Array, DType
from tfport.ir.op import Op, require
from tfport.ir.ops.shaping import sizes_in
from tfport.ir.shape import Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Random"]


class Random(Op):
    """Floats of the shape that the operand holds: "normal" ones, or "uniform" ones in [0, 1).

    Uniform ones are multiples of the type's epsilon, so 1 + u is exact and below 2. Every node has its own stream,
    which with a `seed` is the same each time that the model is loaded.
    """

    distribution: str
    dtype: DType = DType.F32
    seed: int | None = None
    is_random = True

    @property
    def steps(self) -> int:
        """How many values a uniform number can take."""
        return 1 << {DType.BF16: 7, DType.F16: 10, DType.F32: 23, DType.F64: 52}[self.dtype]

    def infer(self, shape: Value) -> TensorType:
        require(self.distribution in ("uniform", "normal"), f"unknown distribution {self.distribution!r}")
        require(self.dtype.is_float, f"the type is {self.dtype}; expected a float type")
        return TensorType(self.dtype, Shape(sizes_in(shape)))

    def evaluate(self, shape: Array) -> Array:
        rng, sizes = np.random.default_rng(), tuple(shape)
        if self.distribution == "normal":
            return rng.standard_normal(sizes)
        return rng.integers(self.steps, size=sizes) / self.steps
