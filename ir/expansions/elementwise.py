"""Elementwise ops in terms of simpler ones, for where ONNX has no operator or a runtime no exact kernel.

The formulas keep their relative precision near zero and in the tails.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfport.ir import fn
from tfport.ir.dtype import Array
from tfport.ir.errors import InvalidModelError
from tfport.ir.expansions import bits
from tfport.ir.expansions.approximation import at_least_float32, fitted
from tfport.ir.node import Value
from tfport.ir.op import Op, expansion
from tfport.ir.ops import elementwise as ops
from tfport.ir.ops import signal, special


@at_least_float32
def _log1p(x: Value) -> Value:
    """Adds back what rounding takes from 1 + x. Outside the clipped range that is nothing, or negligible."""
    near = fn.clip(x, -0.5, 1.0)
    rounded = near + 1
    return fn.log(x + 1) + (near - (rounded - 1)) / rounded


@at_least_float32
def _expm1(x: Value) -> Value:
    return fn.tanh(x * 0.5) * (fn.exp(x) + 1)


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
def _erfc(x: Value) -> Value:
    tail = scaled_erfc(abs(x)) * fn.exp(-(x * x))
    return fn.where(x < 0, 2 - tail, tail)


def _odd(function: Callable[[float], float]) -> Callable[[Value], Value]:
    """An odd function on [-1, 1], as x times a polynomial in x²."""

    def ratio(u: Array) -> Any:
        return np.array([function(x) / x for x in np.sqrt((u + 1) / 2)])

    return lambda x: x * fitted(ratio, x * x * 2 - 1)


_small_erf, _small_atan = _odd(math.erf), _odd(math.atan)


def _erf(x: Value) -> Value:
    return fn.where(abs(x) < 1, _small_erf(x), fn.sign(x) * (1 - _erfc(abs(x))))


def _atan(x: Value) -> Value:
    size = abs(x)
    angle = _small_atan(fn.minimum(size, fn.reciprocal(size)))
    return fn.where(size > 1, math.pi / 2 - angle, angle) * fn.sign(x)


def _has_sign_bit(x: Value) -> Value:
    return x + fn.reciprocal(x) < 0


@at_least_float32
def _atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    slope = fn.where(fn.equal(rise, run), fn.sign(rise), rise / run)  # 0 / 0 is 0, and inf / inf is 1
    angle = fn.apply(ops.Atan(), slope)
    return fn.where(_has_sign_bit(x), math.pi - angle, angle) * fn.where(_has_sign_bit(y), -1, 1, y.dtype)


def _cosh(x: Value) -> Value:
    root = fn.exp(abs(x) * 0.5)  # exp(x) itself overflows a little before the result does
    return root * 0.5 * root + 0.5 / root / root


def _asinh(x: Value) -> Value:
    size = abs(x)
    moderate = _log1p(size + size * size / (fn.sqrt(size * size + 1) + 1))
    return fn.where(size > 1e9, fn.log(size) + math.log(2), moderate) * fn.sign(x)


def _elu(x: Value, scale: float = 1.0) -> Value:
    return fn.where(x < 0, _expm1(x) * scale, x)


def _integer_power(base: Value, exponent: Value) -> Value:
    """By repeated squaring, which wraps around as multiplication does."""
    if (known := exponent.const) is not None and (known < 0).any():
        raise InvalidModelError("an integer is raised to a negative power")
    if known is not None and known.ndim == 0 and known > 0:
        power = base
        for digit in f"{int(known):b}"[1:]:
            power = power * power * base if digit == "1" else power * power
        return power

    def step(trip: Value, power: Value, square: Value, rest: Value) -> list[Value]:
        is_left = fn.reduce("max", fn.flatten(rest > 1))
        return [is_left, fn.where(fn.equal(rest % 2, 1), power * square, power), square * square, rest // 2]

    ones = fn.full_like(base + exponent, 1)
    return fn.loop(base.graph, step, [ones, base, exponent], limit=base.dtype.bits)[0]


FORMULAS: dict[type[Op], Callable[..., Value]] = {
    ops.Acos: lambda x: _atan(fn.sqrt((1 - x) / (1 + x))) * 2,
    ops.Acosh: lambda x: _log1p(x - 1 + fn.sqrt(x - 1) * fn.sqrt(x + 1)),
    ops.Asin: lambda x: _atan(x / fn.sqrt((1 - x) * (1 + x))),
    ops.Asinh: _asinh,
    ops.Atan: _atan,
    ops.Atanh: lambda x: _log1p(abs(x) * 2 / (1 - abs(x))) * fn.sign(x) * 0.5,
    ops.Bitcast: bits.bitcast,
    ops.Cosh: _cosh,
    ops.Elu: _elu,
    ops.Erf: _erf,
    ops.LeakyRelu: lambda x, alpha: fn.where(x > 0, x, x * alpha),
    ops.Pow: _integer_power,
    ops.Selu: lambda x: _elu(x, ops.SELU_ALPHA) * ops.SELU_SCALE,
    ops.Sigmoid: at_least_float32(lambda x: fn.reciprocal(fn.exp(-x) + 1)),
    ops.Sinh: lambda x: fn.tanh(x) * _cosh(x),
    ops.Softplus: lambda x: fn.relu(x) + _log1p(fn.exp(-abs(x))),
    ops.Softsign: lambda x: x / (abs(x) + 1),
    ops.Tan: lambda x: fn.sin(x) / fn.cos(x),
    special.Atan2: _atan2,
    special.Erfc: _erfc,
    special.Expm1: _expm1,
    special.Log1p: _log1p,
}


@expansion(ops.Elementwise)
def _by_formula(op: Op, *operands: Value) -> Value | None:
    formula = FORMULAS.get(type(op))
    return None if formula is None else formula(*operands, **op.attributes)


@expansion(signal.Conj)
def _conjugate(op: signal.Conj, x: Value) -> Value | None:
    return None if x.dtype.is_complex else x
