"""Layers that prepare images."""

from __future__ import annotations

import numpy as np

from tfport.importer.keras.layers.reshaping import in_type_of_images, resized
from tfport.importer.keras.table import Call, layer
from tfport.importer.refusals import NeedsFrameworkError
from tfport.ir import DType, Value, fn

_SIZE = "height width data_format bounding_box_format"
_AUGMENTATIONS = """
    AugMix CutMix MixUp Mosaic RandAugment RandomBrightness RandomColorDegeneration RandomColorJitter RandomContrast
    RandomElasticTransform RandomErasing RandomFlip RandomGaussianBlur RandomGrayscale RandomHeight RandomHue
    RandomInvert RandomPerspective RandomPosterization RandomRotation RandomSaturation RandomSharpness RandomShear
    RandomTranslation RandomWidth RandomZoom Solarization
"""


def _images(call: Call, x: Value) -> Value:
    if not isinstance(x, Value):
        raise NeedsFrameworkError("it gets more than images")
    return fn.cast(x, call.dtype)


@layer(_AUGMENTATIONS, None)
def augmentation(call: Call, x: Value) -> Value:
    return _images(call, x)


@layer("Rescaling", "scale offset")
def rescaling(call: Call, x: Value, mask: Value | None) -> Value:
    """A vector scales the channels. Keras has put them where its global setting said, which no file records."""
    scale, offset = (np.asarray(call.config.get(key, 0), call.dtype.numpy) for key in ("scale", "offset"))
    if scale.ndim == 1 and x.rank == 4 and call.dialect.major >= 3 and x.shape[-1] != len(scale) == x.shape[1]:
        scale = scale.reshape(-1, 1, 1)
    y = _images(call, x) * scale + offset
    if mask is not None and call.dialect.major >= 3:
        call.masks[y] = mask
    return y


def _axes(call: Call, x: Value) -> tuple[int, int]:
    return (x.rank - 2, x.rank - 1) if call.is_channels_first else (x.rank - 3, x.rank - 2)


def _centre(call: Call, x: Value, sizes: list[fn.Size]) -> Value:
    starts = [(fn.dim(x, axis) - size) // 2 for axis, size in zip(_axes(call, x), sizes, strict=True)]
    return fn.slice_axes(x, starts, [start + size for start, size in zip(starts, sizes, strict=True)], _axes(call, x))


def _in_aspect(call: Call, x: Value) -> Value:
    """The largest part in the middle that has the aspect ratio of the layer's size."""
    old = [call.g.as_value(fn.dim(x, axis)) for axis in _axes(call, x)]
    new = [call.config["height"], call.config["width"]]
    fitting = [fn.cast(fn.cast(old[1 - i] * new[i], DType.F32) / new[1 - i], DType.I64) for i in (0, 1)]
    return _centre(call, x, [fn.maximum(fn.minimum(*pair), 1) for pair in zip(old, fitting, strict=True)])


def _resized(call: Call, x: Value) -> Value:
    method, antialias = call.config.get("interpolation", "bilinear"), call.config.get("antialias", False)
    y = resized(x, [call.config["height"], call.config["width"]], method, call.is_channels_first, antialias=antialias)
    return fn.cast(y, call.dtype)


@layer(
    "Resizing",
    f"{_SIZE} interpolation crop_to_aspect_ratio pad_to_aspect_ratio fill_mode fill_value antialias",
    limits="no pad_to_aspect_ratio",
)
def resizing(call: Call, x: Value) -> Value:
    call.choice("pad_to_aspect_ratio", False)
    images = _images(call, x)
    y = _resized(call, _in_aspect(call, images) if call.config.get("crop_to_aspect_ratio") else images)
    return y if x.dtype.is_float or call.dialect.major < 3 else in_type_of_images(call, y, x)


@layer("CenterCrop", _SIZE)
def center_crop(call: Call, x: Value) -> Value:
    """An image that is too small is enlarged."""
    x, sizes = _images(call, x), [call.config["height"], call.config["width"]]
    fits = [call.g.as_value(fn.dim(x, axis) >= size) for axis, size in zip(_axes(call, x), sizes, strict=True)]
    if call.dialect.major >= 3 and not all(fit.is_const for fit in fits):
        return _centre(call, x, sizes)
    return fn.cond(fits[0] & fits[1], lambda: [_centre(call, x, sizes)], lambda: [_resized(call, _in_aspect(call, x))])[
        0
    ]


@layer("RandomCrop", f"{_SIZE} rng_type")
def random_crop(call: Call, x: Value) -> Value:
    """At inference, Keras 2 crops to the aspect ratio and resizes, and Keras 3 does nothing from 3.8 on."""
    if call.dialect.major < 3:
        return _resized(call, _in_aspect(call, _images(call, x)))
    if call.is_before(3, 8):
        raise NeedsFrameworkError(f"it is not supported for {call.dialect}")
    return _images(call, x)
