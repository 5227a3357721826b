"""Convolutions and pools."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tfport.importer.keras.layers.activations import activate
from tfport.importer.keras.layers.core import plus_bias
from tfport.importer.keras.promotion import floats_of_keras_3
from tfport.importer.keras.table import Call, layer
from tfport.importer.lowerings.windows import Geometry, convolve, pool_op, spread_windows
from tfport.importer.refusals import NeedsFrameworkError
from tfport.ir import InvalidModelError, UnsupportedError, Value, fn, ops
from tfport.ir.expansions.windows import cells
from tfport.ir.ops.window import Pads

WINDOW = "filters kernel_size strides padding data_format dilation_rate activation use_bias"

_CONV = f"{WINDOW} groups rank lora_rank lora_alpha"
_BACKENDS_LIKE_TENSORFLOW = ("tensorflow", "tensor_flow.js", "jax", "torch", "numpy", "openvino")


def geometry_of(call: Call, kernel: Sequence[int], strides: Sequence[int] | None = None) -> Geometry:
    rank, spatial = len(kernel), "DHW"[-len(kernel) :]
    dilations = call.per_axis("dilation_rate", rank)
    layout = f"NC{spatial}" if call.is_channels_first else f"N{spatial}C"
    padding = call.choice("padding", "valid", "same", "causal", "full", "VALID", "SAME").lower()
    geometry = Geometry(layout, tuple(strides or call.per_axis("strides", rank)), dilations, "same")
    return geometry._replace(pads=pads_of(call, padding, kernel, geometry))


def pads_of(call: Call, padding: str, kernel: Sequence[int], geometry: Geometry) -> Pads:
    """Theano pads "same" windows by their size alone, and with more in front."""
    reaches = [(size - 1) * dilation for size, dilation in zip(kernel, geometry.dilations, strict=True)]
    if padding != "same":
        return tuple((reach * (padding != "valid"), reach * (padding == "full")) for reach in reaches)
    if call.dialect.backend in _BACKENDS_LIKE_TENSORFLOW:
        return "same"
    is_pool = "Pooling" in call.layer.kind
    if call.dialect.backend == "theano" and not (is_pool and call.layer.kind.startswith("Average")):
        befores = (
            [max(x - 1, 1) if x % 2 == 0 and x else x for x in reaches] if is_pool else [(x + 1) // 2 for x in reaches]
        )
        return tuple((before, reach - before) for before, reach in zip(befores, reaches, strict=True))
    if is_pool or max(geometry.strides) > 1 or any(reach % 2 for reach in reaches):
        raise UnsupportedError(f"it is not known how {call.dialect.backend} pads this window")
    return "same"


def filter_of(call: Call, role: str, x: Value, *, flips: bool = True) -> Value:
    """A kernel as Keras holds it, [spatial..., in, out]. Theano convolves, where the others correlate."""
    kernel = call.weight(role, x.dtype)
    if kernel.rank != call.rank + 2:
        raise InvalidModelError(f"its {role} has shape {kernel.shape}; expected rank {call.rank + 2}")
    if role != "pointwise_kernel" and call.layer.weights[role].shape[:-2] != call.per_axis("kernel_size", call.rank):
        raise InvalidModelError(f"its {role} has shape {kernel.shape}, but kernel_size is {call.config['kernel_size']}")
    return fn.reverse(kernel, range(call.rank)) if flips and call.dialect.backend == "theano" else kernel


def convolved(x: Value, kernel: Value, geometry: Geometry, groups: int = 1) -> Value:
    filter = x.graph.emit(ops.FilterEncode("DHWIO"[-kernel.rank :]), kernel)
    return geometry.decode(convolve(geometry.encode(x), filter, geometry, groups))


def _window_of(call: Call) -> tuple[int, ...]:
    return call.per_axis("kernel_size", call.rank)


def _finish(call: Call, y: Value) -> Value:
    return activate(call, plus_bias(call, y, 1 if call.is_channels_first else -1))


def _with_one_batch_axis(call: Call, x: Value) -> Value:
    if x.rank != call.rank + 2:
        raise NeedsFrameworkError(f"its input has shape {x.shape}, and so not one batch axis")
    return call.floats(x)


@layer("Conv#D", _CONV, "kernel bias")
def conv(call: Call, x: Value) -> Value:
    x = _with_one_batch_axis(call, x)
    call.expect_size("kernel", -1, call.config["filters"])
    geometry = geometry_of(call, _window_of(call))
    return _finish(call, convolved(x, filter_of(call, "kernel", x), geometry, call.config.get("groups", 1)))


def _depthwise(call: Call, x: Value) -> Value:
    """Keras has turned these kernels back for Theano."""
    x = _with_one_batch_axis(call, x)
    kernel = filter_of(call, "depthwise_kernel", x, flips=False)
    *window, channels, multiplier = call.layer.weights["depthwise_kernel"].shape
    return convolved(x, fn.reshape(kernel, [*window, 1, channels * multiplier]), geometry_of(call, window), channels)


@layer("DepthwiseConv1D DepthwiseConv2D", f"{_CONV} depth_multiplier", "depthwise_kernel bias")
def depthwise_conv(call: Call, x: Value) -> Value:
    return _finish(call, _depthwise(call, x))


@layer("SeparableConv1D SeparableConv2D", f"{_CONV} depth_multiplier", "depthwise_kernel pointwise_kernel bias")
def separable_conv(call: Call, x: Value) -> Value:
    y, ones = _depthwise(call, x), (1,) * call.rank
    geometry = geometry_of(call, ones, ones)._replace(dilations=ones, pads=((0, 0),) * call.rank)
    return _finish(call, convolved(y, filter_of(call, "pointwise_kernel", y), geometry))


@layer("Conv#DTranspose", f"{_CONV} output_padding", "kernel bias")
def transposed_conv(call: Call, x: Value) -> Value:
    x, window = _with_one_batch_axis(call, x), _window_of(call)
    call.choice("groups", 1)
    is_same, geometry = call.choice("padding", "valid", "same") == "same", geometry_of(call, window)
    if is_same and geometry.pads != "same":
        raise UnsupportedError("it is not supported with Theano's padding")
    sizes, extras = [], call.per_axis("output_padding", call.rank, None)
    for axis, taps, stride, dilation, extra in zip(
        call.spatial_axes(x), window, geometry.strides, geometry.dilations, extras, strict=True
    ):
        span = (taps - 1) * dilation + 1
        usual = stride if is_same else max(span, stride)
        sizes.append(
            (fn.dim(x, axis) - 1) * stride + (usual if extra is None else (span % 2 if is_same else span) + extra)
        )
    filter = call.g.emit(ops.FilterEncode("DHWIO"[-x.rank :]), filter_of(call, "kernel", x))
    y = spread_windows(geometry.encode(x), filter, geometry, 1, [call.g.as_value(size) for size in sizes])
    return _finish(call, geometry.decode(y))


@layer("LocallyConnected1D LocallyConnected2D", f"{WINDOW} implementation", "kernel bias", limits="implementation 1")
def locally_connected(call: Call, x: Value) -> Value:
    """Its kernel is [position, cell and channel, filter], or has the channel before the cell."""
    call.choice("implementation", 1)
    if call.dialect.major == 1 or call.dialect.backend == "theano":
        raise UnsupportedError(f"it is not supported for {call.dialect}")
    window, is_first = _window_of(call), call.is_channels_first
    x = fn.moveaxis(x, 1, -1) if is_first else x
    patches = cells(x, geometry_of(call, window).slides(x, window), 0)
    positions = fn.sizes(patches)[1:-2]
    patches = fn.merge_axes(fn.moveaxis(patches, -1, -2) if is_first else patches, x.rank - 1, x.rank + 1)
    y = call.g.emit(ops.Einsum("npk,pkf->npf"), fn.merge_axes(patches, 1, x.rank - 1), call.weight("kernel", x.dtype))
    y, bias = fn.reshape(y, [fn.dim(y, 0), *positions, fn.dim(y, 2)]), call.optional_weight("bias", x.dtype)
    y = fn.moveaxis(y, -1, 1) if is_first else y
    return activate(call, y if bias is None else y + fn.reshape(bias, fn.sizes(y)[1:]))  # reshaped, and not transposed


@layer("AveragePooling#D MaxPooling#D", "pool_size strides padding data_format")
def pool(call: Call, x: Value) -> Value:
    window = call.per_axis("pool_size", call.rank, 2)
    geometry = geometry_of(call, window, call.per_axis("strides", call.rank, window))
    x, kind = geometry.encode(x), ops.MaxPool if call.layer.kind.startswith("Max") else ops.AvgPool
    return geometry.decode(call.g.emit(pool_op(kind, x, geometry, window), x))


@layer("GlobalAveragePooling#D GlobalMaxPooling#D", "data_format keepdims")
def global_pool(call: Call, x: Value, mask: Value | None) -> Value:
    axes, keepdims = call.spatial_axes(x), call.config.get("keepdims", False)
    x = x if "Max" in call.layer.kind else floats_of_keras_3(call, x)
    if mask is None or call.layer.kind != "GlobalAveragePooling1D" or call.is_before(2, 2):
        return fn.reduce("max" if "Max" in call.layer.kind else "mean", x, axes, keepdims=keepdims)
    weights = fn.unsqueeze(fn.cast_like(mask, x), 1 if call.is_channels_first else 2)
    return fn.reduce("sum", x * weights, axes, keepdims=keepdims) / fn.reduce("sum", weights, axes, keepdims=keepdims)


@layer(
    "AdaptiveAveragePooling#D AdaptiveMaxPooling#D", "output_size data_format", limits="the input's size must be known"
)
def adaptive_pool(call: Call, x: Value) -> Value:
    kind = "max" if "Max" in call.layer.kind else "mean"
    for axis, count in zip(call.spatial_axes(x), call.per_axis("output_size", call.rank), strict=True):
        if not isinstance(size := x.shape[axis], int):
            raise UnsupportedError("the size of its input is not known; give it with --inputs")
        spans = [(place * size // count, math.ceil((place + 1) * size / count)) for place in range(count)]
        x = fn.concat([fn.reduce(kind, fn.slice_axis(x, axis, *span), axis, keepdims=True) for span in spans], axis)
    return x
