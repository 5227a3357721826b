"""Resizing by the nearest pixel or between the two nearest."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, fn, ops
from tfport.ir.fn.windows import length

_GRADIENT_LIMITS = "A gradient that is not finite spreads over its whole image."


def coordinates_of(node: TFNode) -> str:
    """See `ops.Resize`."""
    if node.attr("half_pixel_centers", False):
        if node.attr("align_corners"):
            raise node.invalid("half_pixel_centers and align_corners exclude each other")
        return "half_pixel"
    return "align_corners" if node.attr("align_corners") else "asymmetric"


def height_and_width(size: Value) -> Value:
    """An operand that holds two sizes, as an int64 vector of known length."""
    return fn.cast(size if size.shape.static == (2,) else fn.reshape(size, [2]), DType.I64)


def resized(images: Value, size: Value, mode: str, coordinates: str) -> Value:
    g = images.graph
    x = g.emit(ops.FeatureEncode("NHWC"), images)
    return g.emit(ops.FeatureDecode("NHWC"), g.emit(ops.Resize((2, 3), mode, coordinates), x, height_and_width(size)))


@registry.lowering("ResizeBilinear", ranks=(4, 1))
def resize_bilinear(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    return resized(fn.cast(images, DType.F32), size, "linear", coordinates_of(node))


@registry.lowering("ResizeNearestNeighbor", ranks=(4, 1))
def resize_nearest(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    return resized(images, size, "nearest", coordinates_of(node))


def _return_to_sources(gradient: Value, sizes: Sequence[Value], mode: str, coordinates: str) -> Value:
    """Resizing an identity matrix gives the resizing as a matrix, whose transpose is applied."""
    g = gradient.graph
    for axis, size in enumerate(sizes, 1):
        pixels = fn.arange(g, size)
        identity = fn.cast_like(fn.equal(fn.unsqueeze(pixels, 1), pixels), gradient)
        matrix = g.emit(ops.Resize((0,), mode, coordinates), identity, fn.vector(g, [fn.dim(gradient, axis)]))
        gradient = fn.moveaxis(fn.matmul(fn.moveaxis(gradient, axis, -1), matrix), -1, axis)
    return gradient


@registry.lowering("ResizeBilinearGrad", ranks=(4, 4), limits=_GRADIENT_LIMITS)
def resize_bilinear_gradient(g: Graph, node: TFNode, gradient: Value, images: Value) -> Results:
    sizes = [length(images, axis) for axis in (1, 2)]
    return fn.cast_like(_return_to_sources(gradient, sizes, "linear", coordinates_of(node)), images)


@registry.lowering("ResizeNearestNeighborGrad", ranks=(4, 1), limits=_GRADIENT_LIMITS)
def resize_nearest_gradient(g: Graph, node: TFNode, gradient: Value, size: Value) -> Results:
    return _return_to_sources(gradient, fn.unstack(height_and_width(size), 2), "nearest", coordinates_of(node))
