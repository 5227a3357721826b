"""Layers that rearrange, pad, crop or resize."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tfport.importer.keras.table import Call, layer
from tfport.importer.refusals import NeedsFrameworkError
from tfport.importer.tensorflow.single_ops import tf_op
from tfport.ir import DType, Value, dims, fn, ops

_RESIZE_OPS = {"bilinear": "ResizeBilinear", "nearest": "ResizeNearestNeighbor", "bicubic": "ResizeBicubic"}
_KERNELS = ("lanczos3", "lanczos5", "gaussian", "mitchellcubic")
_ANTIALIASED = {"bilinear": "triangle", "bicubic": "keyscubic"}


@layer("Flatten", "data_format")
def flatten(call: Call, x: Value) -> Value:
    return fn.merge_axes(fn.moveaxis(x, 1, -1) if call.is_channels_first and x.rank > 2 else x, 1, x.rank)


@layer("Reshape", "target_shape")
def reshape(call: Call, x: Value) -> Value:
    target = list(call.config["target_shape"])
    if -1 in target and isinstance(count := dims.product(x.shape[1:]), int) and (rest := -dims.product(target)):
        target[target.index(-1)] = count // rest  # so that an empty batch leaves no doubt
    return fn.reshape(x, [fn.dim(x, 0), *target])


@layer("Permute", "dims")
def permute(call: Call, x: Value) -> Value:
    return fn.transpose(x, [0, *call.config["dims"]])


@layer("RepeatVector", "n")
def repeat_vector(call: Call, x: Value) -> Value:
    return fn.tile(fn.unsqueeze(x, 1), [call.config["n"]], 1)


def _margins(call: Call, key: str) -> tuple[list[int], list[int]]:
    """Before and after, for each spatial axis."""
    pairs: Sequence[Any] = [call.config[key]] if call.rank == 1 else call.per_axis(key, call.rank)
    befores, afters = zip(*(pair if isinstance(pair, list) else [pair, pair] for pair in pairs), strict=True)
    return list(befores), list(afters)


@layer("ZeroPadding#D", "padding data_format")
def zero_padding(call: Call, x: Value) -> Value:
    return fn.pad(x, *_margins(call, "padding"), call.spatial_axes(x))


@layer("Cropping#D", "cropping data_format")
def cropping(call: Call, x: Value) -> Value:
    starts, afters = _margins(call, "cropping")
    return fn.slice_axes(x, starts, [-after if after else ops.END for after in afters], call.spatial_axes(x))


def repeated(x: Value, count: int, axis: int) -> Value:
    """Each element `count` times."""
    axis = fn.normal_axis(x, axis)
    return x if count == 1 else fn.merge_axes(fn.tile(fn.unsqueeze(x, axis + 1), [count], axis + 1), axis, axis + 2)


@layer("UpSampling#D", "size data_format interpolation")
def upsampling(call: Call, x: Value) -> Value:
    axes, factors = call.spatial_axes(x), call.per_axis("size", call.rank, 2)
    method = call.config.get("interpolation", "nearest")
    if method == "nearest" and call.rank != 2:
        for axis, factor in zip(axes, factors, strict=True):
            x = repeated(x, factor, axis)
        return x
    sizes = [fn.dim(x, axis) * factor for axis, factor in zip(axes, factors, strict=True)]
    if method != "nearest" and call.dialect.backend == "theano":
        raise NeedsFrameworkError("Theano interpolates otherwise")
    # TensorFlow 1 put a pixel's value at its corner, and Keras itself kept to that.
    is_centred = method == "nearest" or call.dialect.is_tf_keras or not call.is_before(2, 4)
    y = resized(x, sizes, method, call.is_channels_first, centred=is_centred)
    return in_type_of_images(call, y, x) if call.dialect.major >= 3 or x.dtype.is_float else y


def in_type_of_images(call: Call, y: Value, images: Value) -> Value:
    """What Keras 3 makes of a resized image. It rounds to integers from 3.6 on; before, it cut the fraction off."""
    if y.dtype.is_float and images.dtype.is_integer and not call.is_before(3, 6):
        y = fn.clip(fn.rint(y), images.dtype.lowest, images.dtype.highest)
    return fn.cast_like(y, images)


def resized(
    x: Value,
    sizes: Sequence[fn.Size],
    method: str,
    channels_first: bool,
    *,
    centred: bool = True,
    antialias: bool = False,
) -> Value:
    """As `tf.image.resize`: in float32, unless the method is "nearest"."""
    if x.rank == 3:
        return fn.squeeze(resized(fn.unsqueeze(x, 0), sizes, method, channels_first, antialias=antialias), 0)
    g, images = x.graph, fn.moveaxis(x, 1, -1) if channels_first else x
    size = fn.cast(fn.vector(g, sizes), DType.I32)
    if method in _KERNELS or (antialias and method in _ANTIALIASED):
        scale = fn.cast(size, DType.F32) / fn.cast(fn.vector(g, fn.sizes(images)[1:3]), DType.F32)
        kernel, origin = _ANTIALIASED.get(method, method), g.const([0, 0], DType.F32)
        y = tf_op("ScaleAndTranslate", images, size, scale, origin, kernel_type=kernel, antialias=antialias)
    elif method == "area":
        y = tf_op("ResizeArea", images, size)
    else:
        y = tf_op(_RESIZE_OPS[method], images, size, half_pixel_centers=centred)
    return fn.moveaxis(y, -1, 1) if channels_first else y
