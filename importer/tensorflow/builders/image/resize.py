"""Resizing by the nearest pixel or between the two nearest."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.resizing import height_and_width, resized
from tfport.ir import DType, Graph, Value, fn, ops
from tfport.ir.fn.shapes import length

GRADIENT_LIMITS = "a gradient that is not finite spreads over its whole image"


def coordinates_of(node: TFNode) -> str:
    """See `ops.Resize`."""
    if node.attr("half_pixel_centers", False):
        if node.attr("align_corners"):
            raise node.invalid("half_pixel_centers and align_corners exclude each other")
        return "half_pixel"
    return "align_corners" if node.attr("align_corners") else "asymmetric"


@registry.lowering("ResizeBilinear", ranks=(4, 1))
def resize_bilinear(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    return resized(fn.cast(images, DType.F32), size, "linear", coordinates_of(node))


@registry.lowering("ResizeNearestNeighbor", ranks=(4, 1))
def resize_nearest(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    return resized(images, size, "nearest", coordinates_of(node))


def return_to_sources(gradient: Value, sizes: Sequence[Value], resize: Callable[[int, Value, Value], Value]) -> Value:
    """The gradient of a resizing from `sizes`.

    `resize(i, identity, new)` treats an identity matrix's rows like the `i`th spatial axis, and so gives its matrix.
    """
    for i, size in enumerate(sizes):
        pixels = fn.arange(gradient.graph, size)
        matrix = resize(i, fn.cast_like(fn.equal(fn.unsqueeze(pixels, 1), pixels), gradient), length(gradient, 1 + i))
        gradient = fn.moveaxis(fn.matmul(fn.moveaxis(gradient, 1 + i, -1), matrix), -1, 1 + i)
    return gradient


def _gradient(node: TFNode, gradient: Value, sizes: Sequence[Value], mode: str) -> Value:
    g, op = gradient.graph, ops.Resize((0,), mode, coordinates_of(node))
    return return_to_sources(gradient, sizes, lambda _, identity, new: g.emit(op, identity, fn.vector(g, [new])))


@registry.lowering("ResizeBilinearGrad", ranks=(4, 4), limits=GRADIENT_LIMITS)
def resize_bilinear_gradient(g: Graph, node: TFNode, gradient: Value, images: Value) -> Results:
    return fn.cast_like(_gradient(node, gradient, [length(images, 1), length(images, 2)], "linear"), images)


@registry.lowering("ResizeNearestNeighborGrad", ranks=(4, 1), limits=GRADIENT_LIMITS)
def resize_nearest_gradient(g: Graph, node: TFNode, gradient: Value, size: Value) -> Results:
    return _gradient(node, gradient, fn.unstack(height_and_width(size), 2), "nearest")
