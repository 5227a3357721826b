"""Elementwise functions for which ONNX has no operator.

Each stays one op up to the converter, so that no pass reorders the roundings of its formula.
"""

# ruff: noqa: E701

from __future__ import annotations

import math

import numpy as np

from tfport.ir.ops.elementwise import Binary, Elementwise

__all__ = ["Atan2", "Erfc", "Expm1", "Log1p"]


# fmt: off
class Log1p(Elementwise): function = np.log1p
class Expm1(Elementwise): function = np.expm1
class Erfc(Elementwise): function = np.vectorize(math.erfc, otypes=[np.float64])
class Atan2(Binary): function = np.arctan2  # of y, then x
# fmt: on
