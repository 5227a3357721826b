"""What transformers are made of, besides products and normalization."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from tfport.ir.dtype import Array
from tfport.ir.op import Op
from tfport.ir.ops.elementwise import Elementwise

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Gelu"]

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
