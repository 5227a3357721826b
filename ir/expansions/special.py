"""The gamma family, inverse error functions and Bessel functions, to about 12 digits."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tfport.ir import fn
from tfport.ir.dtype import Array
from tfport.ir.expansions.approximation import fitted, in_float64, polynomial
from tfport.ir.expansions.elementwise import scaled_erfc
from tfport.ir.fn import control
from tfport.ir.fn.shapes import flatten, full_like
from tfport.ir.node import Value

_BERNOULLI = {2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30, 10: 5 / 66, 12: -691 / 2730, 14: 7 / 6}
_SHIFT = 10  # the asymptotic series have full precision from here on; a recurrence brings smaller arguments up
_MAX_TERMS = 2000  # of a series or continued fraction that runs until it has converged
_CONVERGED = 1e-15


def _is_pole(x: Value) -> Value:
    return (x <= 0) & fn.equal(x, fn.floor(x))


@in_float64
def lgamma(x: Value) -> Value:
    """log |gamma(x)|, by Stirling's series and the reflection formula."""
    z = fn.where(x < 0, 1 - x, x)
    is_small = z < _SHIFT
    far = fn.where(is_small, z + _SHIFT, z)
    series = polynomial(fn.reciprocal(far * far), [b / (n * (n - 1)) for n, b in _BERNOULLI.items()]) / far
    rising = functools.reduce(operator.mul, (z + k for k in range(1, _SHIFT)), z)
    positive = (
        (far - 0.5) * (fn.log(far) - 1)
        + (math.log(2 * math.pi) - 1) / 2
        + series
        - fn.where(is_small, fn.log(rising), 0)
    )
    result = fn.where(x < 0, math.log(math.pi) - fn.log(abs(fn.sin((x - fn.rint(x)) * math.pi))) - positive, positive)
    return fn.where(_is_pole(x) | fn.is_inf(x), math.inf, fn.where(fn.equal(x, 1) | fn.equal(x, 2), 0, result))


@in_float64
def digamma(x: Value) -> Value:
    z = fn.where(x < 0, 1 - x, x)
    far = z + _SHIFT
    series = polynomial(fn.reciprocal(far * far), [0, *(b / n for n, b in _BERNOULLI.items())])
    positive = functools.reduce(
        operator.sub, (fn.reciprocal(z + k) for k in range(_SHIFT)), fn.log(far) - 0.5 / far - series
    )
    angle = (x - fn.rint(x)) * math.pi
    return fn.where(
        x < 0, fn.where(_is_pole(x), math.nan, positive - math.pi * fn.cos(angle) / fn.sin(angle)), positive
    )


@in_float64
def zeta(s: Value, q: Value) -> Value:
    """Hurwitz's sum of (q + k) ** -s, by the Euler-Maclaurin formula, for q > 0."""
    far = q + _SHIFT
    tail, factor = far / (s - 1) + 0.5, s / far
    for n, bernoulli in _BERNOULLI.items():
        tail = tail + factor * (bernoulli / math.factorial(n))
        factor = factor * (s + (n - 1)) * (s + n) / (far * far)
    total = functools.reduce(operator.add, ((q + k) ** -s for k in range(_SHIFT)), tail * far**-s)
    return fn.where((s < 1) | (q <= 0), math.nan, total)


@in_float64
def polygamma(n: Value, x: Value) -> Value:
    higher = (n % 2 * 2 - 1) * fn.exp(lgamma(n + 1)) * zeta(n + 1, x)
    return fn.where(fn.equal(n, 0), digamma(x), fn.where(fn.equal(n, fn.floor(n)), higher, math.nan))


def _continued_fraction(first: Value, term: Callable[[Value], tuple[Value, Value | float]]) -> Value:
    """first + a1 / (b1 + a2 / (b2 + ...)) for `term(k)` = (ak, bk), by Lentz's method."""

    def step(trip: Value, k: Value, total: Value, upper: Value, lower: Value) -> list[Value]:
        a, b = term(k)
        upper, lower = a / upper + b, fn.reciprocal(a * lower + b)
        change = upper * lower
        return [fn.reduce("max", flatten(abs(change - 1) > _CONVERGED)), k + 1, total * change, upper, lower]

    g = first.graph
    return control.loop(g, step, [g.const(1, first.dtype), first, first, full_like(first, 0)], limit=_MAX_TERMS)[1]


def _incomplete_gamma(a: Value, x: Value, *, upper: bool) -> Value:
    """Each of the two fractions converges on one side of x = a + 1, and is given a harmless x on the other."""
    is_low = x < a + 1
    low, high = fn.where(is_low, x, 0), fn.where(is_low | fn.is_inf(x), a * 2 + 100, x)
    scale = fn.exp(a * fn.log(x) - x - lgamma(a))

    def low_term(k: Value) -> tuple[Value, Value]:
        return fn.where(fn.equal(k % 2, 1), -(a + (k - 1) / 2), k / 2) * low, a + k

    below = scale / _continued_fraction(a + low * 0, low_term)
    above = scale / _continued_fraction(high - a + 1, lambda k: (k * (a - k), high - a + 1 + k * 2))
    above = fn.where(fn.is_inf(x), 0, above)
    result = fn.where(is_low, 1 - below, above) if upper else fn.where(is_low, below, 1 - above)
    return fn.where((a > 0) & (x >= 0), result, math.nan)


igamma = in_float64(functools.partial(_incomplete_gamma, upper=False))
igammac = in_float64(functools.partial(_incomplete_gamma, upper=True))


@in_float64
def betainc(a: Value, b: Value, x: Value) -> Value:
    """The regularized incomplete beta function, from the end at which its fraction converges."""
    swaps = x > (a + 1) / (a + b + 2)
    p, q, t = fn.where(swaps, b, a), fn.where(swaps, a, b), fn.where(swaps, 1 - x, x)

    def term(k: Value) -> tuple[Value, float]:
        m = fn.floor(k / 2)
        return fn.where(fn.equal(k % 2, 1), -(p + m) * (p + q + m), m * (q - m)) * t / ((p + k - 1) * (p + k)), 1.0

    scale = fn.exp(p * fn.log(t) + q * fn.log(1 - t) + lgamma(p + q) - lgamma(p) - lgamma(q)) / p
    part = scale / _continued_fraction(full_like(t, 1), term)
    return fn.where((a > 0) & (b > 0), fn.where(swaps, 1 - part, part), math.nan)


def _inverse_erf(x: Value, tail: Value) -> Value:
    """`tail` is 1 - |x|, given with its own precision. Halley's method on log(erfc) refines Winitzki's estimate."""
    w, log_tail = -fn.log(tail * (2 - tail)), fn.log(tail)
    middle = 2 / (math.pi * 0.147) - w / 2
    z = fn.sqrt(fn.sqrt(middle * middle + w / 0.147) - middle)
    for _ in range(2):
        scaled = scaled_erfc(z)
        slope = 2 / math.sqrt(math.pi) / scaled
        newton = (fn.log(scaled) - z * z - log_tail) / slope
        z = z + newton / (newton * (slope / 2 - z) + 1)
    unit = x * (math.sqrt(math.pi) / 2)
    near_zero = unit * polynomial(unit * unit, [1, 1 / 3, 7 / 30, 127 / 630, 4369 / 22680])
    return fn.where(abs(x) < 0.03, near_zero, fn.where(fn.equal(tail, 0), math.inf, z) * fn.sign(x))


@in_float64
def erfinv(x: Value) -> Value:
    return _inverse_erf(x, 1 - abs(x))


@in_float64
def ndtri(p: Value) -> Value:
    """The quantile of the standard normal distribution."""
    return _inverse_erf(p * 2 - 1, fn.minimum(p, 1 - p) * 2) * math.sqrt(2)


def _scaled_bessel(order: int) -> Callable[[Value], Value]:
    """exp(-|x|) I(order, x) for order 0 or 1: one polynomial in |x| up to 8, and one in 1 / |x| beyond."""

    def integral(x: Array) -> Any:
        """The function over x ** order, by Poisson's integral."""
        angles = (np.arange(2048) + 0.5) * (math.pi / 2048)
        return np.mean(np.exp(-2 * x[:, None] * np.sin(angles / 2) ** 2) * np.sin(angles) ** (2 * order), axis=1)

    def near(u: Array) -> Any:
        return integral(4 * u + 4)

    def far(u: Array) -> Any:
        return integral(16 / (u + 1)) * (16 / (u + 1)) ** (order + 0.5)

    def bessel(x: Value) -> Value:
        size = abs(x)
        small, large = (
            fitted(near, fn.minimum(size, 8) / 4 - 1),
            fitted(far, 16 / fn.maximum(size, 8) - 1) / fn.sqrt(size),
        )
        return fn.where(size < 8, small * x, large * fn.sign(x)) if order else fn.where(size < 8, small, large)

    return bessel


_i0e, _i1e = _scaled_bessel(0), _scaled_bessel(1)
bessel_i0e, bessel_i1e = in_float64(_i0e), in_float64(_i1e)
bessel_i0 = in_float64(lambda x: _i0e(x) * fn.exp(abs(x)))
bessel_i1 = in_float64(lambda x: _i1e(x) * fn.exp(abs(x)))
