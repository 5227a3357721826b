"""Activations: by name, and as layers."""

from __future__ import annotations

from typing import Any

from tfport.importer.keras.promotion import floats_of_keras_3
from tfport.importer.keras.table import Call, layer
from tfport.importer.refusals import NeedsFrameworkError
from tfport.ir import DType, UnsupportedError, Value, fn, ops


def relu(x: Value, negative_slope: float = 0, max_value: float | None = None, threshold: float = 0) -> Value:
    if negative_slope and max_value is None and not threshold:
        return fn.apply(ops.LeakyRelu(float(negative_slope)), x)
    y = fn.where(x > threshold, x, 0) if threshold else x if max_value is not None else fn.relu(x)
    y = y if max_value is None else fn.clip(y, 0, float(max_value))
    return y - fn.relu(threshold - x) * negative_slope if negative_slope else y


def elu(x: Value, alpha: float = 1) -> Value:
    y = fn.apply(ops.Elu(), x)
    return y if alpha == 1 else fn.where(x > 0, y, y * alpha)


def softmax(x: Value, axis: Any = -1) -> Value:
    axes = axis if isinstance(axis, list) else [axis]
    if len(axes) == 1:
        return fn.softmax(x, axes[0])
    powers = fn.exp(x - fn.reduce("max", x, axes, keepdims=True))
    return powers / fn.reduce("sum", powers, axes, keepdims=True)


def _glu(x: Value, axis: int = -1) -> Value:
    value, gate = fn.split(x, [fn.dim(x, axis) // 2] * 2, axis)
    return value * fn.sigmoid(gate)


def _sparsemax(x: Value, axis: int = -1) -> Value:
    x = fn.moveaxis(x, axis, -1)
    falling = fn.top_k(x, fn.dim(x, -1))[0]
    levels = (fn.cumsum(falling, -1) - 1) / fn.cast_like(fn.arange(x.graph, fn.dim(x, -1)) + 1, x)
    return fn.moveaxis(fn.relu(x - fn.reduce("max", levels, -1, keepdims=True)), -1, axis)


def _softplus(x: Value) -> Value:
    return fn.apply(ops.Softplus(), x)


def _hard_sigmoid(x: Value) -> Value:
    return fn.clip(x + 3, 0, 6) / 6


# Those that mean the same in every Keras and in TensorFlow, where a user's own function of that name does too.
_UNIVERSAL: dict[str, Any] = {
    "elu": elu,
    "exponential": fn.exp,
    "linear": lambda x: x,
    "log_softmax": lambda x, axis=-1: fn.softmax(x, axis, log=True),
    "mish": lambda x: x * fn.tanh(_softplus(x)),
    "relu": relu,
    "relu6": lambda x: fn.clip(x, 0, 6),
    "selu": lambda x: fn.apply(ops.Selu(), x),
    "sigmoid": fn.sigmoid,
    "silu": lambda x: x * fn.sigmoid(x),
    "softmax": softmax,
    "softplus": _softplus,
    "softsign": lambda x: fn.apply(ops.Softsign(), x),
    "tanh": fn.tanh,
}
_UNIVERSAL |= {"swish": _UNIVERSAL["silu"], "softmax_v2": softmax, "log_softmax_v2": _UNIVERSAL["log_softmax"]}

ACTIVATIONS: dict[str, Any] = {
    **_UNIVERSAL,
    "celu": lambda x, alpha=1: fn.relu(x) + fn.apply(ops.Expm1(), fn.minimum(x, 0) / alpha) * alpha,
    "gelu": lambda x, approximate=False: fn.apply(ops.Gelu(bool(approximate)), x),
    "glu": _glu,
    "hard_shrink": lambda x, threshold=0.5: fn.where(abs(x) > threshold, x, 0),
    "hard_sigmoid": _hard_sigmoid,
    "hard_silu": lambda x: x * _hard_sigmoid(x),
    "hard_swish": lambda x: x * _hard_sigmoid(x),
    "hard_tanh": lambda x: fn.clip(x, -1, 1),
    "leaky_relu": lambda x, negative_slope=0.2: relu(x, negative_slope),
    "log_sigmoid": lambda x: -_softplus(-x),
    "soft_shrink": lambda x, threshold=0.5: x - fn.clip(x, -threshold, threshold),
    "sparse_plus": lambda x: fn.where(x < 1, fn.relu(x + 1) ** 2 / 4, x),
    "sparse_sigmoid": lambda x: fn.clip((x + 1) / 2, 0, 1),
    "sparsemax": _sparsemax,
    "squareplus": lambda x, b=4: (x + fn.sqrt(x * x + b)) / 2,
    "tanh_shrink": lambda x: x - fn.tanh(x),
}
"""Keras 3's, with the parameters that its operations of the same names have."""


KEEP_INTEGERS = ("hard_tanh", "linear", "relu", "relu6")


def check_sparsemax(call: Call, name: str) -> None:
    if name.lower() == "sparsemax" and call.is_before(3, 16):
        raise UnsupportedError(f"{call.dialect} computes a sparsemax whose results do not add up to 1")


def activate(call: Call, x: Value, key: str = "activation", default: str = "linear") -> Value:
    if key in call.layer.children:
        result: Value = call.run.apply(call.layer.child(key), x)
        return result
    name = call.config.get(key, default) or "linear"
    x = x if name in KEEP_INTEGERS else floats_of_keras_3(call, x)
    known = ACTIVATIONS if call.dialect.major >= 3 else _UNIVERSAL
    if isinstance(name, dict):  # a function that is not one of keras.activations
        name, known = name["config"], _UNIVERSAL
    elif name == "hard_sigmoid" and call.dialect.major < 3:
        return fn.clip(x * 0.2 + 0.5, 0, 1)
    elif name in ("gelu", "leaky_relu") and call.dialect.version >= (2, 4):
        known = ACTIVATIONS
    if name not in known:
        raise NeedsFrameworkError(f"its {key}, {name!r}, is not one of {call.dialect}'s own")
    check_sparsemax(call, name)
    y: Value = known[name](x)
    return y


def masked_softmax(call: Call, x: Value, mask: Value | None, axis: Any, *, replaces: bool = False) -> Value:
    """With `replaces`, a masked score is replaced by a very low one, where otherwise that is added."""
    if mask is None:
        return softmax(x, axis)
    lowest = -3e4 if x.dtype is DType.F16 else -1e9
    if replaces or (call.dialect.major >= 3 and not call.is_before(3, 13)):
        mask = mask if mask.dtype is DType.BOOL else fn.cast(mask, DType.F32) > 0.5
        y = softmax(fn.where(mask, x, lowest), axis)
    else:
        y = softmax(x + (1 - fn.cast_like(mask, x)) * lowest, axis)
    return y if call.is_before(3, 10) else y * fn.cast_like(mask, y)


@layer("Activation", "activation", keeps_mask=True)
def activation(call: Call, x: Value) -> Value:
    return activate(call, x)


@layer("ReLU", "max_value negative_slope threshold", keeps_mask=True)
def relu_layer(call: Call, x: Value) -> Value:
    slope, highest, threshold = (_number(call.config.get(key)) for key in ("negative_slope", "max_value", "threshold"))
    return relu(floats_of_keras_3(call, x) if slope else x, slope or 0, highest, threshold or 0)


def _number(value: Any) -> float | None:
    """Some releases have saved a NumPy scalar as a dict."""
    return None if value is None else float(value["value"] if isinstance(value, dict) else value)


@layer("LeakyReLU", "alpha negative_slope", keeps_mask=True)
def leaky_relu(call: Call, x: Value) -> Value:
    slope = _number(call.config.get("negative_slope", call.config.get("alpha", 0.3)))
    return relu(floats_of_keras_3(call, x), slope or 0)


@layer("PReLU", "shared_axes", "alpha", keeps_mask=True)
def parametric_relu(call: Call, x: Value) -> Value:
    return fn.relu(x) - call.weight("alpha") * fn.relu(-x)


@layer("ELU", "alpha", keeps_mask=True)
def elu_layer(call: Call, x: Value) -> Value:
    return elu(x, _number(call.config.get("alpha", 1)) or 0)


@layer("ThresholdedReLU", "theta", keeps_mask=True)
def thresholded_relu(call: Call, x: Value) -> Value:
    return x * fn.cast_like(x > _number(call.config.get("theta", 1)), x)


@layer("Softmax", "axis robust_masking", keeps_mask=True)
def softmax_layer(call: Call, x: Value, mask: Value | None) -> Value:
    x, mask = floats_of_keras_3(call, x), None if mask is None or call.is_before(2, 4) else mask
    return masked_softmax(call, x, mask, call.config.get("axis", -1), replaces=call.config.get("robust_masking", False))
