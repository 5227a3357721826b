"""Ops that draw random numbers.

Every node has its own stream. Those of nodes with equal `seed`s hold the same numbers, and again after each load.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tfport.ir.dtype import FRACTION_BITS, Array, DType
from tfport.ir.op import Op, require
from tfport.ir.ops.shaping import sizes_in
from tfport.ir.shape import Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Random", "RandomKey"]

UNIFORM_STEPS = {dtype: 1 << bits for dtype, bits in FRACTION_BITS.items()}


class Random(Op):
    """Floats of the shape that the operand holds: "normal" ones, or "uniform" ones in [0, 1).

    Uniform ones are multiples of the type's epsilon, so 1 + u is exact and below 2.
    """

    distribution: str
    dtype: DType = DType.F32
    seed: int | None = None
    is_pinned = True

    def forked(self, number: int) -> Random:
        """The same op with other numbers, for a further draw. Seeds that were not forked have at most 128 bits."""
        return self if self.seed is None else self.replace(seed=self.seed + (number << 128))

    def infer(self, shape: Value) -> TensorType:
        require(self.distribution in ("uniform", "normal"), f"unknown distribution {self.distribution!r}")
        require(self.dtype.is_float, f"the type is {self.dtype}; expected a float type")
        return TensorType(self.dtype, Shape(sizes_in(shape)))

    def evaluate(self, shape: Array) -> Array:
        rng, sizes, steps = np.random.default_rng(), tuple(shape), UNIFORM_STEPS[self.dtype]
        return rng.standard_normal(sizes) if self.distribution == "normal" else rng.integers(steps, size=sizes) / steps


class RandomKey(Op):
    """A uint64 scalar that differs from run to run, for a generator that scrambles it."""

    seed: int | None = None
    is_pinned = True

    def infer(self) -> TensorType:
        return TensorType(DType.U64, Shape([]))

    def evaluate(self) -> np.uint64:
        return np.random.default_rng().integers(1 << 64, dtype=np.uint64)
