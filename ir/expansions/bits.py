"""The bits of floats by arithmetic, for opsets without BitCast. Exact, except that NaN loses its sign and payload."""

from __future__ import annotations

import math

import numpy as np

from tfport.ir.dtype import FRACTION_BITS, DType
from tfport.ir.fn.math import clip, floor, is_nan, log, reciprocal, where
from tfport.ir.fn.shapes import cast, gather
from tfport.ir.node import Value

_SIGNED = {16: DType.I16, 32: DType.I32, 64: DType.I64}


class _Format:
    def __init__(self, dtype: DType) -> None:
        self.one = 1 << FRACTION_BITS[dtype]  # the implicit leading digit
        self.sign = -(1 << dtype.bits - 1)
        self.top = -self.sign // self.one - 1  # the exponent field of infinity and NaN
        self.bias, self.infinity = self.top // 2, self.top * self.one

    def power(self, field: Value) -> Value:
        """The power of two that an exponent field stands for."""
        return gather(field.graph.const(np.append(np.ldexp(1.0, np.arange(self.top) - self.bias), np.inf)), field)


def bitcast(x: Value, to: DType) -> Value:
    bits = _encode(x) if x.dtype.is_float else cast(cast(x, _SIGNED[x.dtype.bits]), DType.I64)
    return _decode(bits, to) if to.is_float else cast(bits, to)


def _encode(x: Value) -> Value:
    """Subnormal numbers count as having the exponent field 1, without the leading digit."""
    format, wide = _Format(x.dtype), cast(x, DType.F64)
    is_finite = abs(wide) < math.inf
    size = where(is_finite, abs(wide), 0)
    nearest = cast(clip(floor(log(size) / math.log(2) + 0.5) + format.bias, 1, format.top - 1), DType.I64)
    field = nearest - cast((size < format.power(nearest)) & (nearest > 1), DType.I64)
    finite = (field - 1) * format.one + cast(size / format.power(field) * format.one, DType.I64)
    magnitude = where(is_finite, finite, cast(is_nan(wide), DType.I64) * (format.one // 2) + format.infinity)
    return magnitude + cast(wide + reciprocal(wide) < 0, DType.I64) * format.sign


def _decode(bits: Value, to: DType) -> Value:
    format, is_negative = _Format(to), bits < 0
    magnitude = bits - cast(is_negative, DType.I64) * format.sign
    field = clip(magnitude / format.one, 1, format.top)
    size = cast(magnitude - (field - 1) * format.one, DType.F64) / format.one * format.power(field)
    return cast(where(magnitude > format.infinity, math.nan, size) * where(is_negative, -1, 1, DType.F64), to)
