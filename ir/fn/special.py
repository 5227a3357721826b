"""Special functions as formulas of elementary ops. They keep their relative precision near zero and in the tails."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tfport.ir.dtype import Array
from tfport.ir.fn.approximation import at_least_float32, fitted
from tfport.ir.fn.math import clip, exp, log, tanh, where
from tfport.ir.node import Value


@at_least_float32
def log1p(x: Value) -> Value:
    """Adds back what rounding takes from 1 + x. Outside the clipped range that is nothing, or negligible."""
    near = clip(x, -0.5, 1.0)
    rounded = near + 1
    return log(x + 1) + (near - (rounded - 1)) / rounded


@at_least_float32
def expm1(x: Value) -> Value:
    return tanh(x * 0.5) * (exp(x) + 1)


def _scaled_erfc_over_t(u: Array) -> Any:
    """exp(z²) erfc(z) / t, for t = 3 / (3 + z) = (u + 1) / 2."""
    t = (u + 1) / 2
    z = 3 / t - 3
    fraction = z
    for k in range(200, 0, -1):  # Laplace's continued fraction, for the z at which the plain product overflows
        fraction = z + k / 2 / fraction
    direct = [math.exp(near * near) * math.erfc(near) for near in np.minimum(z, 2)]
    return np.where(z < 2, direct, 1 / (math.sqrt(math.pi) * fraction)) / t


def scaled_erfc(z: Value) -> Value:
    """exp(z²) erfc(z), for z >= 0."""
    t = 3 / (z + 3)
    return fitted(_scaled_erfc_over_t, t * 2 - 1) * t


@at_least_float32
def erfc(x: Value) -> Value:
    tail = scaled_erfc(abs(x)) * exp(-(x * x))
    return where(x < 0, 2 - tail, tail)
