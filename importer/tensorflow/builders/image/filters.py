"""Resizing in which each new pixel is a weighted sum of a run of old ones, first along one axis, then the other."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.resizing import height_and_width
from tfport.importer.tensorflow.builders.image.resize import GRADIENT_LIMITS, coordinates_of, return_to_sources
from tfport.ir import Graph, Value, fn
from tfport.ir.expansions import resampling
from tfport.ir.expansions.approximation import polynomial
from tfport.ir.expansions.resampling import as_float, as_index, counting
from tfport.ir.fn.shapes import length

_TABLE_STEPS = 1024  # ResizeBicubic reads its weights from a table, so it rounds each place to this fraction of a pixel
_NO_WEIGHT = 1000 * float(np.finfo(np.float32).tiny)


class Taps(NamedTuple):
    """Both are [new pixel, tap]."""

    sources: Value
    weights: Value


Filter = Callable[[int, Value, Value], Taps]
"""Takes 0 for the rows or 1 for the columns, and their old and new number."""


def _mix_rows(x: Value, taps: Taps) -> Value:
    """From [..., old, n] to [..., new, n]."""
    return fn.squeeze(fn.matmul(fn.unsqueeze(taps.weights, 1), fn.gather(x, taps.sources, -2)), -2)


def _resample(images: Value, size: Value, filter: Filter) -> Value:
    """Only long rows are read and only matrices are transposed: with few channels, anything else is far slower."""
    (batch, _, width, channels), (rows, columns) = fn.sizes(images), fn.unstack(height_and_width(size), 2)
    x = _mix_rows(fn.merge_axes(as_float(images), 2, 4), filter(0, length(images, 1), rows))
    x = fn.reshape(fn.transpose(fn.merge_axes(x, 0, 2), (1, 0)), [width, channels * batch * rows])
    x = fn.reshape(_mix_rows(x, filter(1, length(images, 2), columns)), [columns * channels, batch * rows])
    return fn.reshape(fn.transpose(x, (1, 0)), [batch, rows, columns, channels])


def _gradient(gradient: Value, images: Value, filter: Filter) -> Value:
    def resize(i: int, identity: Value, new: Value) -> Value:
        return _mix_rows(identity, filter(i, length(identity, 0), new))

    return fn.cast_like(return_to_sources(gradient, [length(images, 1), length(images, 2)], resize), images)


def _runs(first: Value, last: Value, weigh: Callable[[Value], Value]) -> Taps:
    """For columns of floats. Short runs are filled up with their last pixel at no weight: a NaN beyond stays out."""
    pixels = first + counting(as_index(fn.reduce("max", last - first)) + 1)
    return Taps(as_index(fn.minimum(pixels, last)), fn.where(pixels <= last, weigh(pixels), 0))


def _normalized(weights: Value) -> Value:
    total = fn.reduce("sum", weights, 1, keepdims=True)
    return fn.where(abs(total) >= _NO_WEIGHT, weights / total, 0)


def _cubic(near: Sequence[float], far: Sequence[float], x: Value) -> Value:
    """The coefficients are for distances below 1, and from there to 2."""
    return fn.where(x < 1, polynomial(x, near), fn.where(x < 2, polynomial(x, far), 0))


def _keys(a: float, x: Value) -> Value:
    return _cubic((1, 0, -a - 3, a + 2), (-4 * a, 8 * a, -5 * a, a), x)


def _lanczos(radius: int, x: Value) -> Value:
    angle = x * math.pi
    weight = fn.sin(angle) * fn.sin(angle / radius) * radius / (angle * angle)
    return fn.where(x > radius, 0, fn.where(x <= 1e-3, 1, weight))


# For each kernel: its radius, and its weight at a distance.
_KERNELS: dict[str, tuple[float, Callable[[Value], Value]]] = {
    **{f"lanczos{radius}": (radius, partial(_lanczos, radius)) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda x: fn.where(x < 1.5, fn.exp(x * x * -2), 0)),
    "box": (1, lambda x: (as_float(x < 0.5) + as_float(x <= 0.5)) * 0.5),
    "triangle": (1, lambda x: fn.maximum(1 - x, 0)),
    "keyscubic": (2, partial(_keys, -0.5)),
    "mitchellcubic": (2, partial(_cubic, (8 / 9, 0, -2, 7 / 6), (16 / 9, -10 / 3, 2, -7 / 18))),
}


def _bicubic(node: TFNode) -> Filter:
    """With half-pixel centres, taps beyond the border are dropped; otherwise they repeat it, and the kernel differs."""
    coordinates, offsets = coordinates_of(node), [-1, 0, 1, 2]

    def taps(_: int, old: Value, new: Value) -> Taps:
        places = fn.unsqueeze(resampling.centres(old, new, coordinates), 1)
        whole = fn.floor(places)
        distances = abs(fn.rint((places - whole) * _TABLE_STEPS) / _TABLE_STEPS - offsets)
        pixels = as_index(whole) + offsets
        sources = fn.clip(pixels, 0, old - 1)
        if coordinates != "half_pixel":
            return Taps(sources, _keys(-0.75, distances))
        return Taps(sources, _normalized(fn.where(fn.equal(sources, pixels), _keys(-0.5, distances), 0)))

    return taps


@registry.lowering("ResizeBicubic", ranks=(4, 1))
def resize_bicubic(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    return _resample(images, size, _bicubic(node))


@registry.lowering("ResizeBicubicGrad", ranks=(4, 4), limits=GRADIENT_LIMITS)
def resize_bicubic_gradient(g: Graph, node: TFNode, gradient: Value, images: Value) -> Results:
    return _gradient(gradient, images, _bicubic(node))


@registry.lowering("ResizeArea", ranks=(4, 1))
def resize_area(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    def taps(_: int, old: Value, new: Value) -> Taps:
        step, places = resampling.step(old, new, coordinates_of(node)), fn.unsqueeze(counting(new), 1)
        start, end = places * step, (places + 1) * step

        def covered(pixels: Value) -> Value:
            is_within_one = (pixels < start) & (pixels + 1 > end)
            return fn.where(is_within_one, step, fn.minimum(pixels + 1, end) - fn.maximum(pixels, start))

        sources, weights = _runs(fn.floor(start), fn.ceil(end) - 1, covered)
        return Taps(fn.minimum(sources, old - 1), weights / step)

    return _resample(images, size, taps)


def _scaled_kernel(node: TFNode, scale: Value, shift: Value) -> Filter:
    if (kind := node.attr("kernel_type").lower()) not in _KERNELS:
        raise node.invalid(f"kernel_type is {kind!r}; expected one of {', '.join(_KERNELS)}")
    radius, kernel = _KERNELS[kind]

    def taps(i: int, old: Value, new: Value) -> Taps:
        step, extent = fn.reciprocal(fn.gather(scale, i)), as_float(old)
        places = fn.unsqueeze((counting(new) + 0.5) * step - step * fn.gather(shift, i), 1)
        stretch = fn.maximum(step, 1) if node.attr("antialias") else step.graph.const(1, step.dtype)
        first = fn.clip(fn.ceil(places - stretch * radius - 0.5), 0, extent - 1)
        last = fn.clip(fn.floor(places + stretch * radius - 0.5), 0, extent - 1)
        sources, weights = _runs(
            first, last, lambda pixels: kernel(abs(pixels + 0.5 - places) * fn.reciprocal(stretch))
        )
        return Taps(sources, fn.where((places >= 0) & (places <= extent), _normalized(weights), 0))

    return taps


@registry.lowering("ScaleAndTranslate", ranks=(4, 1, 1, 1))
def scale_and_translate(g: Graph, node: TFNode, images: Value, size: Value, scale: Value, shift: Value) -> Results:
    return _resample(images, size, _scaled_kernel(node, scale, shift))


@registry.lowering("ScaleAndTranslateGrad", ranks=(4, 4, 1, 1), limits=GRADIENT_LIMITS)
def scale_and_translate_gradient(g: Graph, node: TFNode, gradient: Value, images: Value, *placement: Value) -> Results:
    return _gradient(gradient, images, _scaled_kernel(node, *placement))
