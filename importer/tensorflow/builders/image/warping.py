"""Ops that read images at computed places: crops, glimpses and projective transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.resizing import height_and_width
from tfport.ir import DType, Graph, Value, dims, fn, ops
from tfport.ir.expansions.resampling import as_float, as_index, clamped, counting, lerp, neighbours, round_half_up
from tfport.ir.fn.shapes import length


class Pixels:
    """Reads a batch of images. Coordinates broadcast to [result, row, column]; `sources` gives each result's image."""

    def __init__(self, images: Value, sources: Value | None = None) -> None:
        self.height, self.width = length(images, 1), length(images, 2)
        self.flat = fn.merge_axes(images, 0, 3)
        sources = fn.row_numbers(images) if sources is None else as_index(sources)
        self._first_rows = fn.unsqueeze(sources * self.height, (1, 2))

    def index(self, y: Value, x: Value) -> Value:
        """Into `flat`, for integers within the image."""
        return (self._first_rows + y) * self.width + x

    def at(self, y: Value, x: Value) -> Value:
        """For whole floats; beyond the border, the nearest pixel."""
        return fn.gather(self.flat, self.index(clamped(y, self.height), clamped(x, self.width)))

    def at_or(self, y: Value, x: Value, fill: Any) -> Value:
        return fn.where(self.hold(y, x), self.at(y, x), fill)

    def hold(self, y: Value, x: Value) -> Value:
        """Whether places lie within the image, with an axis for the channels."""
        rows, columns = ((p >= 0) & (p <= as_float(size - 1)) for p, size in ((y, self.height), (x, self.width)))
        return fn.unsqueeze(rows & columns, 3)


def _columns(node: TFNode, role: str, matrix: Value, count: int) -> list[Value]:
    """Each as [row, 1, 1]."""
    if dims.differ(matrix.shape[1], count):
        raise node.invalid(f"{role} has shape {matrix.shape}; expected {count} columns")
    return list(fn.split(fn.unsqueeze(matrix, 2), [1] * count, 1))


def _grid(size: Value) -> tuple[list[Value], list[Value]]:
    """A height and a width; and the numbers of the rows and of the columns, which broadcast to that size."""
    height, width = fn.unstack(height_and_width(size), 2)
    return [height, width], [fn.unsqueeze(counting(height), 1), counting(width)]


def _across_box(start: Value, end: Value, size: Value, count: Value, numbers: Value) -> Value:
    """Evenly spaced places. The order of the arithmetic decides whether the last one is still inside the image."""
    extent, gaps = as_float(size - 1), as_float(count - 1)
    spaced = start * extent + numbers * ((end - start) * extent / fn.maximum(gaps, 1))
    return fn.where(gaps > 0, spaced, (start + end) * 0.5 * extent)


def _crop_places(node: TFNode, pixels: Pixels, boxes: Value, size: Value) -> tuple[Value, Value]:
    (top, left, bottom, right), (counts, numbers) = _columns(node, "boxes", boxes, 4), _grid(size)
    y = _across_box(top, bottom, pixels.height, counts[0], numbers[0])
    return y, _across_box(left, right, pixels.width, counts[1], numbers[1])


@registry.lowering("CropAndResize", ranks=(4, 2, 1, 1))
def crop_and_resize(g: Graph, node: TFNode, images: Value, boxes: Value, sources: Value, size: Value) -> Results:
    pixels = Pixels(as_float(images), sources)
    y, x = _crop_places(node, pixels, boxes, size)
    if node.attr("method") == "nearest":
        crops = pixels.at(round_half_up(y), round_half_up(x))
    else:
        (*rows, down), (*columns, across) = neighbours(y, pixels.height), neighbours(x, pixels.width)
        corners = [[fn.gather(pixels.flat, pixels.index(row, column)) for column in columns] for row in rows]
        upper, lower = (lerp(left, right, fn.unsqueeze(across, 3)) for left, right in corners)
        crops = lerp(upper, lower, fn.unsqueeze(down, 3))
    return fn.where(pixels.hold(y, x), crops, node.attr("extrapolation_value"))


@registry.lowering("CropAndResizeGradImage", ranks=(4, 2, 1, 1))
def crop_gradient(g: Graph, node: TFNode, gradient: Value, boxes: Value, sources: Value, shape: Value) -> Results:
    pixels = Pixels(fn.full(g, fn.reshape(shape, [4]), 0, DType.F32), sources)
    y, x = _crop_places(node, pixels, boxes, fn.vector(g, fn.sizes(gradient)[1:3]))
    gradient = fn.where(pixels.hold(y, x), gradient, 0)
    if node.attr("method") == "nearest":
        y, x = round_half_up(y), round_half_up(x)
    (top, bottom, down), (left, right, across) = neighbours(y, pixels.height), neighbours(x, pixels.width)
    indices = fn.stack([pixels.index(row, column) for row in (top, bottom) for column in (left, right)])
    weights = fn.stack([a * b for a in (1 - down, down) for b in (1 - across, across)])
    sums = fn.scatter_nd(pixels.flat, fn.unsqueeze(indices, 4), fn.unsqueeze(weights, 4) * gradient, "sum")
    return fn.cast(fn.reshape(sums, fn.reshape(shape, [4])), node.attr("T"))


def _truncated(x: Value) -> Value:
    return as_float(as_index(x))


def _reflected(place: Value, size: Value) -> Value:
    period = size * 2
    rest = place - period * _truncated(place / period)
    from_before = fn.where(rest < -size, rest + period, -rest - 1)
    return fn.where(place < 0, from_before, fn.where(rest >= size, period - rest - 1, rest))


def _wrapped(place: Value, size: Value) -> Value:
    """TensorFlow counts the turns by a period that is one short."""
    turns = _truncated(place / fn.maximum(size - 1, 1))
    return fn.where(place < 0, place + size * (1 - turns), fn.where(place > size - 1, place - size * turns, place))


# Each brings a place near the image, before it is clamped.
_FOLDS: dict[str, Callable[[Value, Value], Value]] = {
    "REFLECT": _reflected,
    "WRAP": _wrapped,
    "NEAREST": lambda place, _: place,
}


def _interpolate(pixels: Pixels, y: Value, x: Value, fill: Value) -> Value:
    """Pixels beyond the border take part, with the value `fill`."""

    def mix(place: Value, read: Callable[[Value], Value]) -> Value:
        low = fn.floor(place)
        high = low + 1
        return fn.unsqueeze(high - place, 3) * read(low) + fn.unsqueeze(place - low, 3) * read(high)

    return mix(y, lambda row: mix(x, lambda column: as_float(pixels.at_or(row, column, fill))))


@registry.lowering("ImageProjectiveTransformV2", "ImageProjectiveTransformV3", ranks=(4, 2, 1, 0))
def transform(g: Graph, node: TFNode, images: Value, transforms: Value, size: Value, *fill_value: Value) -> Results:
    interpolation, fill_mode = node.attr("interpolation"), node.attr("fill_mode")
    if interpolation not in ("NEAREST", "BILINEAR"):
        raise node.invalid(f"interpolation is {interpolation!r}; expected NEAREST or BILINEAR")
    if fill_mode not in ("CONSTANT", *_FOLDS):
        raise node.invalid(f"fill_mode is {fill_mode!r}; expected CONSTANT or one of {', '.join(_FOLDS)}")
    pixels, (_, (row, column)) = Pixels(images), _grid(size)
    fill = fn.cast_like(fill_value[0], images) if fill_value else g.const(0, images.dtype)
    t = _columns(node, "transforms", transforms, 8)
    depth = t[6] * column + t[7] * row + 1
    y, x = ((t[i] * column + t[i + 1] * row + t[i + 2]) / depth for i in (3, 0))
    if fill_mode != "CONSTANT":
        sides = (y, as_float(pixels.height)), (x, as_float(pixels.width))
        y, x = (fn.clip(_FOLDS[fill_mode](place, side), 0, side - 1) for place, side in sides)
    if interpolation == "NEAREST":
        y, x = (fn.sign(place) * round_half_up(abs(place)) for place in (y, x))
        result = pixels.at_or(y, x, fill)
    else:
        result = fn.cast_like(_interpolate(pixels, y, x, fill), images)
    return fn.where(fn.unsqueeze(fn.equal(depth, 0), 3), fill, result)


def _glimpse_start(node: TFNode, offset: Value, side: Value, count: Value) -> Value:
    is_first_version, normalized, centered = node.op == "ExtractGlimpse", node.attr("normalized"), node.attr("centered")
    is_midpoint = is_first_version or (normalized and centered)
    start = offset * side if normalized else offset
    if centered:
        start = (start / 2 if is_midpoint else start) + side / 2
    return _truncated(start - count / 2 if is_midpoint else start)


def _noise(node: TFNode, images: Value, counts: list[Value]) -> Value | int:
    """What a glimpse sees beyond the border."""
    kind = node.attr("noise") or ("uniform" if node.attr("uniform_noise") else "gaussian")
    if kind == "zero":
        return 0
    if kind not in ("uniform", "gaussian"):
        raise node.invalid(f"noise is {kind!r}; expected zero, uniform or gaussian")
    g, axes = images.graph, (1, 2, 3) if kind == "uniform" else (1, 2)
    shape = fn.vector(g, [fn.dim(images, 0), *counts, fn.dim(images, 3)])
    low, high, mean = (fn.reduce(statistic, images, axes, keepdims=True) for statistic in ("min", "max", "mean"))
    if kind == "uniform":
        return lerp(low, high, g.emit(ops.Random("uniform", DType.F32), shape))
    spread = fn.sqrt(fn.reduce("mean", (images - mean) ** 2, axes, keepdims=True))
    return fn.clip(mean + g.emit(ops.Random("normal", DType.F32), shape) * spread, low, high)


@registry.lowering("ExtractGlimpse", "ExtractGlimpseV2", ranks=(4, 1, 2), limits="noise is drawn from another stream")
def extract_glimpse(g: Graph, node: TFNode, images: Value, size: Value, offsets: Value) -> Results:
    pixels, (counts, numbers) = Pixels(images), _grid(size)
    axes = zip(_columns(node, "offsets", offsets, 2), (pixels.height, pixels.width), counts, numbers, strict=True)
    y, x = (_glimpse_start(node, offset, as_float(side), as_float(count)) + n for offset, side, count, n in axes)
    return pixels.at_or(y, x, _noise(node, images, counts))
