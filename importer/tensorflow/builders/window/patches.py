"""Ops that need every cell of a window: patches and morphology."""

from __future__ import annotations

import numpy as np

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.tensorflow.builders.window.geometry import geometry_of, spatial_part
from tfport.ir import DType, Graph, Value, dims, fn
from tfport.ir.dtype import largest_finite
from tfport.ir.expansions.windows import cells
from tfport.ir.ops.window import known_window


@registry.lowering("ExtractImagePatches", ranks=(4,))
@registry.lowering("ExtractVolumePatches", ranks=(5,))
def extract_patches(g: Graph, node: TFNode, x: Value) -> Results:
    geometry = geometry_of(node, x.rank)
    kernel = spatial_part(node, "ksizes", node.attr("ksizes"), geometry.layout)
    return fn.merge_axes(cells(x, geometry.slides(x, kernel), 0), x.rank - 1, x.rank + 1)


@registry.lowering("Dilation2D", ranks=(4, 3), limits="the window's size must be known")
def dilation(g: Graph, node: TFNode, x: Value, filter: Value) -> Results:
    kernel = known_window(filter, filter.shape[:2])
    if dims.differ(x.shape[3], filter.shape[2]):
        raise node.invalid(f"the input has {x.shape[3]} channels; the filter, {filter.shape[2]}")
    slides, heights = geometry_of(node, 4).slides(x, kernel), fn.merge_axes(filter, 0, 2)
    if x.dtype.is_float:
        highest = fn.reduce("max", cells(x, slides, -np.inf) + heights, 3)
        return fn.maximum(highest, -largest_finite(x.dtype))
    is_real = cells(fn.full(g, [1, *fn.sizes(x)[1:3], 1], True, DType.BOOL), slides, False)
    return fn.reduce("max", fn.where(is_real, cells(x, slides) + heights, x.dtype.lowest), 3)
