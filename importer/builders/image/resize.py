"""Resizing by the nearest pixel or between the two nearest."""

from __future__ import annotations

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, fn, ops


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


@registry.lowering("ResizeBilinear", "ResizeNearestNeighbor", ranks=(4, 1))
def resize(g: Graph, node: TFNode, images: Value, size: Value) -> Results:
    mode = "linear" if node.op == "ResizeBilinear" else "nearest"
    x = g.emit(ops.FeatureEncode("NHWC"), fn.cast(images, DType.F32) if mode == "linear" else images)
    y = g.emit(ops.Resize((2, 3), mode, coordinates_of(node)), x, height_and_width(size))
    return g.emit(ops.FeatureDecode("NHWC"), y)
