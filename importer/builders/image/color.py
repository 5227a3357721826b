"""Colour spaces, and adjustments of colour."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import Graph, Value, dims, fn
from tfport.ir.fn.approximation import widen


def _channels(node: TFNode, images: Value) -> tuple[Value, ...]:
    if images.rank == 0 or dims.differ(images.shape[-1], 3):
        raise node.invalid(f"the images have shape {images.shape}; expected 3 channels")
    return fn.split(widen(images), [1, 1, 1], -1)


def _value_and_chroma(red: Value, green: Value, blue: Value) -> tuple[Value, Value]:
    value = fn.maximum(fn.maximum(red, green), blue)
    return value, value - fn.minimum(fn.minimum(red, green), blue)


def _saturation(value: Value, chroma: Value) -> Value:
    return fn.where(value > 0, chroma / value, 0)


def _sextant(red: Value, green: Value, blue: Value, value: Value, chroma: Value) -> Value:
    """Six times the hue, from -1 to 5."""
    unless_red = fn.where(fn.equal(green, value), (blue - red) / chroma + 2, (red - green) / chroma + 4)
    return fn.where(chroma > 0, fn.where(fn.equal(red, value), (green - blue) / chroma, unless_red), 0)


def _pure_color(sextant: Value) -> Value:
    """The brightest and most saturated colour, for a sextant from 0 to 6."""
    return fn.clip(abs(sextant - [3, 2, 4]) * [1, -1, -1] + [-1, 2, 2], 0, 1)


@registry.lowering("RGBToHSV")
def rgb_to_hsv(g: Graph, node: TFNode, images: Value) -> Results:
    rgb = _channels(node, images)
    value, chroma = _value_and_chroma(*rgb)
    hue = _sextant(rgb[0], rgb[1], rgb[2], value, chroma) / 6
    return fn.cast_like(fn.concat([fn.where(hue < 0, hue + 1, hue), _saturation(value, chroma), value], -1), images)


@registry.lowering("HSVToRGB")
def hsv_to_rgb(g: Graph, node: TFNode, images: Value) -> Results:
    hue, saturation, value = _channels(node, images)
    return fn.cast_like((1 - saturation + saturation * _pure_color(hue * 6)) * value, images)


@registry.lowering("AdjustHue", ranks=(None, 0))
def adjust_hue(g: Graph, node: TFNode, images: Value, delta: Value) -> Results:
    red, green, blue = _channels(node, images)
    value, chroma = _value_and_chroma(red, green, blue)
    sextant = _sextant(red, green, blue, value, chroma) + delta * 6
    return fn.cast_like(value - chroma + chroma * _pure_color(sextant - fn.floor(sextant / 6) * 6), images)


@registry.lowering("AdjustSaturation", ranks=(None, 0))
def adjust_saturation(g: Graph, node: TFNode, images: Value, scale: Value) -> Results:
    """Hue and value stay, so each channel's distance from the value scales with the chroma."""
    value, chroma = _value_and_chroma(*_channels(node, images))
    growth = fn.where(chroma > 0, fn.clip(_saturation(value, chroma) * scale, 0, 1) * value / chroma, 0)
    return fn.cast_like(value - (value - widen(images)) * growth, images)


@registry.lowering("AdjustContrastv2", ranks=(None, 0))
def adjust_contrast(g: Graph, node: TFNode, images: Value, factor: Value) -> Results:
    x = widen(images)
    mean = fn.reduce("mean", x, (-3, -2), keepdims=True)
    return fn.cast_like((x - mean) * factor + mean, images)
