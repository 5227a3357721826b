"""Pooling, and its gradients."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.windows import Geometry, pool_op, spread_windows
from tfport.importer.tensorflow.builders.window.geometry import geometry_of, layout_of, spatial_part
from tfport.importer.tensorflow.builders.window.transposed import sizes_by_axis, spatial_sizes
from tfport.ir import DType, Graph, Value, fn, ops
from tfport.ir.dtype import largest_finite
from tfport.ir.expansions import windows
from tfport.ir.ops.window import Pool

_Pool = TypeVar("_Pool", bound=Pool)

_FITS = "an input of dynamic size must be no smaller than an unpadded window"
_MAX = f"{_FITS}; a window that holds NaN may give NaN or ignore it"
_MAX_2D = f"{_MAX}; -inf that a convolution or an overflow makes is not raised to the lowest finite number"
_AVERAGE = f"{_FITS}; float64 is computed in float32"
_CONSTANT = "ksize and strides must be constants"
_MAX_VISITS = 32  # nodes that are searched for a source of -inf
_TIE = 1e-5  # in three dimensions, every cell this close to the maximum receives the gradient


def _sizes_and_strides(node: TFNode, operands: Sequence[Value]) -> tuple[Sequence[int], Sequence[int]]:
    if operands:
        return node.ints(operands[0], "ksize"), node.ints(operands[1], "strides")
    return node.attr("ksize"), node.attr("strides")


def _window(node: TFNode, rank: int, operands: Sequence[Value] = ()) -> tuple[Geometry, tuple[int, ...]]:
    ksize, strides = _sizes_and_strides(node, operands)
    geometry = geometry_of(node, rank, strides)
    kernel = spatial_part(node, "ksize", ksize, geometry.layout)
    if not isinstance(pads := geometry.pads, str) and any(max(pad) >= k for pad, k in zip(pads, kernel, strict=True)):
        raise node.invalid(f"the padding {list(pads)} must be smaller than the window {list(kernel)}")
    return geometry, kernel


def _pool(kind: type[_Pool], node: TFNode, x: Value, operands: Sequence[Value] = ()) -> tuple[Geometry, _Pool, Value]:
    """The node's op, and `x` as canonical features."""
    geometry, kernel = _window(node, x.rank, operands)
    x = geometry.encode(x)
    return geometry, pool_op(kind, x, geometry, kernel), x


def _may_be_masked(x: Value) -> bool:
    """Whether -inf can reach `x` unchanged from nearby: from an input, a logarithm, or a constant such as a mask's."""
    values = [x]
    for value in itertools.islice(values, _MAX_VISITS):
        op = value.producer.op
        if not value.dtype.is_float or isinstance(op, ops.Relu | ops.Clip | ops.Sigmoid | ops.Tanh):
            continue
        if isinstance(op, ops.Pull | ops.Log) or (isinstance(op, ops.ConstGen) and np.isinf(op.value.array).any()):
            return True
        if op.moves_data or isinstance(op, ops.Elementwise | ops.Pad):
            values += value.producer.inputs
    return False


@registry.lowering("MaxPool", ranks=(4,), limits=_MAX_2D)
@registry.lowering("MaxPoolV2", ranks=(4, 1, 1), limits=f"{_CONSTANT}; {_MAX_2D}")
@registry.lowering("MaxPool3D", ranks=(5,), limits=_MAX)
def max_pool(g: Graph, node: TFNode, x: Value, *window: Value) -> Results:
    (ksize, strides), axis = _sizes_and_strides(node, window), layout_of(node, x.rank).index("C")
    if len(ksize) == x.rank and ksize == strides and min(ksize) == 1 and ksize[axis] == sum(ksize) - x.rank + 1 > 1:
        sizes = fn.sizes(x)
        sizes[axis : axis + 1] = [sizes[axis] // ksize[axis], ksize[axis]]
        return fn.reduce("max", fn.reshape(x, sizes), axis + 1)
    geometry, op, x = _pool(ops.MaxPool, node, x, window)
    y = g.emit(op, x)
    if x.rank == 4 and _may_be_masked(x):  # TensorFlow starts from this number; other networks are spared the cost
        y = fn.maximum(y, -largest_finite(y.dtype))
    return geometry.decode(y)


@registry.lowering("AvgPool", ranks=(4,), limits=_AVERAGE)
@registry.lowering("AvgPool3D", ranks=(5,), limits=_AVERAGE)
def average_pool(g: Graph, node: TFNode, x: Value) -> Results:
    geometry, op, x = _pool(ops.AvgPool, node, x)
    return geometry.decode(g.emit(op, x))


@registry.lowering("MaxPoolWithArgmax", ranks=(4,), limits=_FITS)
def max_pool_with_argmax(g: Graph, node: TFNode, x: Value) -> Results:
    geometry, op, x = _pool(ops.ArgMaxPool, node, x)
    values, places = g.emit_all(op, x)
    batch, channels, height, width = fn.sizes(x)
    planes = fn.reshape(fn.arange(g, batch * channels), [batch, channels, 1, 1])
    starts = planes % channels  # of each channel in TensorFlow's order, where channels are innermost
    if node.attr("include_batch_in_index"):
        starts += (planes - starts) * (height * width)
    indices = places * channels + (starts - planes * (height * width * channels))
    return geometry.decode(values), geometry.decode(fn.cast(indices, node.attr("Targmax")))


@registry.lowering("MaxPoolGrad", ranks=(4, 4, 4))
@registry.lowering("MaxPoolGradV2", ranks=(4, 4, 4, 1, 1), limits=_CONSTANT)
def max_pool_gradient(g: Graph, node: TFNode, x: Value, pooled: Value, gradient: Value, *window: Value) -> Results:
    geometry, op, x = _pool(ops.ArgMaxPool, node, x, window)
    return geometry.decode(windows.add_at(x, g.emit_all(op, x)[1], geometry.encode(gradient)))


@registry.lowering("MaxPoolGradWithArgmax", ranks=(4, 4, 4))
def max_pool_gradient_at(g: Graph, node: TFNode, x: Value, gradient: Value, argmax: Value) -> Results:
    places = fn.cast(argmax, DType.I64)
    if not node.attr("include_batch_in_index"):
        batch, height, width, channels = fn.sizes(x)
        places += fn.unsqueeze(fn.arange(g, batch) * (height * width * channels), (1, 2, 3))
    return windows.add_at(x, places, gradient)


@registry.lowering("MaxPool3DGrad", ranks=(5, 5, 5))
def max_pool_3d_gradient(g: Graph, node: TFNode, x: Value, pooled: Value, gradient: Value) -> Results:
    geometry, op, x = _pool(ops.MaxPool, node, x)
    slides = op.slides(op.kernel)
    pooled, gradient = (fn.unsqueeze(geometry.encode(value), -1) for value in (pooled, gradient))
    shares = fn.where(abs(windows.cells(x, slides, np.nan) - pooled) < _TIE, gradient, 0)
    return geometry.decode(windows.add_at(x, windows.cells(windows.flat_indices(x), slides), shares))


@registry.lowering("AvgPoolGrad", ranks=(1, 4), limits="float64 is computed in float32")
@registry.lowering("AvgPool3DGrad", ranks=(1, 5), limits="float64 is computed in float32")
def average_pool_gradient(g: Graph, node: TFNode, shape: Value, gradient: Value) -> Results:
    geometry, kernel = _window(node, gradient.rank)
    sizes, x = spatial_sizes(sizes_by_axis(node, shape, geometry.layout)), geometry.encode(gradient)
    slides = windows.slides_over(2, kernel, geometry.strides, geometry.dilations, geometry.pads)
    for slide, size in zip(slides, sizes, strict=True):
        places = slide.clamped_places(size)
        counts = fn.gather(places, -1, 1) - fn.gather(places, 0, 1) + 1
        x /= fn.unsqueeze(fn.cast_like(counts, x), range(1, x.rank - slide.axis))
    planes = fn.unsqueeze(fn.merge_axes(x, 0, 2), 1)
    spread = spread_windows(planes, g.const(np.ones((1, 1, *kernel)), x.dtype), geometry, 1, sizes)
    return geometry.decode(fn.reshape(spread, [*fn.sizes(x)[:2], *sizes]))
