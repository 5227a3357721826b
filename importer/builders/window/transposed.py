"""Transposed convolutions, which TensorFlow spells as the gradients of convolutions."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.importer.builder import Results, registry
from tfport.importer.builders.window.convolution import LIMITS, canonical_filter
from tfport.importer.builders.window.geometry import Geometry, geometry_of
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, dims, fn, ops
from tfport.ir.dims import Dim
from tfport.ir.op import require
from tfport.ir.ops.window import kernel_of

_LIMITS = f"{LIMITS}; no integers; groups need a known number of channels"


def spread_windows(x: Value, filter: Value, geometry: Geometry, groups: int, sizes: Sequence[Value]) -> Value:
    """The adjoint of a convolution whose input had the spatial `sizes`, on canonical features and filters."""
    crops, cuts = [], []
    for i, (k, stride, size) in enumerate(zip(kernel_of(filter), geometry.strides, sizes, strict=True)):
        span = (k - 1) * geometry.dilations[i] + 1
        pads = None if isinstance(geometry.pads, str) else geometry.pads[i]
        crop = _known_crop(x.shape[2 + i], size.as_dims()[0], span, stride, pads)
        if crop is None:  # compute the longest result that the input admits, and cut it at run time
            crop = (0, min(span - stride, 0)) if pads is None else (pads[0], pads[1] - stride + 1)
            start = 0 if pads else fn.maximum((fn.dim(x, 2 + i) - 1) * stride + span - size, 0) // 2
            cuts.append((start, start + size, 2 + i))
        crops.append(crop)
    y = x.graph.emit(ops.ConvTranspose(geometry.strides, tuple(crops), geometry.dilations, groups), x, filter)
    return fn.slice_axes(y, *zip(*cuts, strict=True)) if cuts else y


def _known_crop(
    windows: Dim, size: Dim, span: int, stride: int, pads: tuple[int, int] | None
) -> tuple[int, int] | None:
    """What to cut from the full result to leave `size`, if that is the same in every run. No `pads` means "same"."""
    if isinstance(size, int) or stride == 1:
        expected = (size - 1 if pads is None else size + sum(pads) - span) // stride + 1
        require(not dims.differ(windows, expected), f"a result of size {size} needs {expected} windows, not {windows}")
        windows = expected
    excess = (windows - 1) * stride + span - size
    if not isinstance(excess, int):
        return None
    before = max(excess, 0) // 2 if pads is None else pads[0]
    return before, excess - before


def sizes_by_axis(node: TFNode, shape: Value, layout: str) -> dict[str, Value]:
    """The elements of an operand that holds a shape, as int64 scalars."""
    if dims.differ(shape.shape[0], len(layout)):
        raise node.invalid(
            f"the operand that holds the result's shape is {shape.type}; expected {len(layout)} elements"
        )
    return {letter: fn.gather(fn.cast(shape, DType.I64), axis) for axis, letter in enumerate(layout)}


def spatial_sizes(sizes: dict[str, Value]) -> list[Value]:
    return [size for letter, size in sizes.items() if letter not in "NC"]


@registry.lowering("Conv2DBackpropInput", "DepthwiseConv2dNativeBackpropInput", ranks=(1, 4, 4), limits=_LIMITS)
@registry.lowering("Conv3DBackpropInputV2", ranks=(1, 5, 5), limits=_LIMITS)
def conv_transpose(g: Graph, node: TFNode, input_sizes: Value, filter: Value, x: Value) -> Results:
    geometry = geometry_of(node, x.rank)
    sizes = sizes_by_axis(node, input_sizes, "HW" if x.rank == 4 and input_sizes.shape[0] == 2 else geometry.layout)
    depth = filter.shape[-2]
    channels = sizes["C"].as_dims()[0] if "C" in sizes else depth
    filter, groups = canonical_filter(node, filter, channels)
    y = spread_windows(geometry.encode(x), filter, geometry, groups, spatial_sizes(sizes))
    if not isinstance(channels, int) and channels != depth:  # fail at run time if there was more than one group
        y = fn.reshape(y, [sizes["N"], sizes["C"], *spatial_sizes(sizes)])
    return geometry.decode(y)
