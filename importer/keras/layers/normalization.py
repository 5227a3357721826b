"""Normalization. Statistics have at least the precision of float32."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfport.importer.keras.promotion import check_floats
from tfport.importer.keras.table import Call, Config, layer
from tfport.ir import DType, InvalidModelError, UnsupportedError, Value, fn, ops

_EPSILON = 1e-7  # Keras's own, which no file records
_FOR_TRAINING = "momentum synchronized renorm renorm_clipping renorm_momentum fused"


def _wide(x: Value) -> Value:
    return x if x.dtype is DType.F64 else fn.cast(x, DType.F32)


def axes_of(x: Value, axis: Any) -> list[int]:
    return sorted(fn.normal_axes(x, [] if axis is None else axis))


def _along(weight: Value, x: Value, axes: Sequence[int]) -> Value:
    """Shaped to broadcast against `x`."""
    sizes = [x.shape[axis] if axis in axes else 1 for axis in range(min(axes, default=x.rank), x.rank)]
    known = [size if isinstance(size, int) else -1 for size in sizes]
    return weight if weight.shape.static == tuple(known) else fn.reshape(weight, known)


def _scale_and_offset(call: Call, x: Value, axes: Sequence[int], roles: str = "gamma beta") -> list[Value]:
    weights = [call.optional_weight(role, x.dtype) for role in roles.split()]
    pairs = zip(weights, (1, 0), strict=True)
    return [call.g.const(neutral, x.dtype) if weight is None else _along(weight, x, axes) for weight, neutral in pairs]


def _statistics(config: Config) -> str:
    return "gamma beta moving_mean moving_variance" + " moving_stddev renorm_mean renorm_stddev" * bool(
        config.get("renorm")
    )


@layer(
    "BatchNormalization BatchNormalizationV1 SyncBatchNormalization",
    f"axis epsilon center scale {_FOR_TRAINING}",
    _statistics,
    keeps_mask=True,
)
def batch_normalization(call: Call, x: Value) -> Value:
    result_dtype = call.policy or (x.dtype if x.dtype.is_float else DType.F32)
    x, axes = _wide(fn.cast(x, result_dtype)), axes_of(x, call.config.get("axis", -1))
    gamma, beta = _scale_and_offset(call, x, axes)
    mean, variance = _scale_and_offset(call, x, axes, "moving_mean moving_variance")
    factor = gamma / fn.sqrt(variance + call.config.get("epsilon", 1e-3))
    return fn.cast(x * factor + (beta - mean * factor), result_dtype)


def _normalized(
    x: Value, axes: Sequence[int], epsilon: float, scale: Value, offset: Value, *, centered: bool = True
) -> Value:
    return x.graph.emit(ops.Normalize(tuple(axes), float(np.float32(epsilon)), centered), x, scale, offset)


@layer(
    "LayerNormalization",
    "axis epsilon center scale rms_scaling",
    lambda config: "rms_gamma" if config.get("rms_scaling") else "gamma beta",
    keeps_mask=True,
)
def layer_normalization(call: Call, x: Value) -> Value:
    """With `rms_scaling`, it divides by the deviation from the mean, but does not subtract the mean."""
    check_floats(x)
    wide, axes, epsilon = _wide(x), axes_of(x, call.config.get("axis", -1)), call.config.get("epsilon", 1e-3)
    if not call.config.get("rms_scaling"):
        return fn.cast_like(_normalized(wide, axes, epsilon, *_scale_and_offset(call, wide, axes)), x)
    centred = wide - fn.reduce("mean", wide, axes, keepdims=True)
    deviation = fn.sqrt(fn.reduce("mean", centred * centred, axes, keepdims=True) + epsilon)
    return fn.cast_like(wide / deviation * _along(call.weight("rms_gamma", wide.dtype), x, axes), x)


@layer("RMSNormalization", "axis epsilon", "scale")
def rms_normalization(call: Call, x: Value) -> Value:
    wide, axes = _wide(x), axes_of(x, call.config.get("axis", -1))
    scale, zero = call.weight("scale", wide.dtype), call.g.const(0, wide.dtype)
    return fn.cast_like(_normalized(wide, axes, call.config.get("epsilon", 1e-6), scale, zero, centered=False), x)


@layer("GroupNormalization", "groups axis epsilon center scale", "gamma beta", keeps_mask=True)
def group_normalization(call: Call, x: Value, mask: Value | None) -> Value:
    if mask is not None and call.dialect.major < 3:
        raise UnsupportedError("it is not supported with a mask")
    check_floats(x)
    (axis,), sizes, wide = axes_of(x, call.config.get("axis", -1)), fn.sizes(x), _wide(x)
    groups = sizes[axis] if call.config.get("groups") == -1 else call.config.get("groups", 32)
    grouped = fn.reshape(wide, [*sizes[:axis], groups, sizes[axis] // groups, *sizes[axis + 1 :]])
    others = [other for other in range(1, grouped.rank) if other != axis]
    neutral = (call.g.const(number, wide.dtype) for number in (1, 0))
    normal = fn.reshape(_normalized(grouped, others, call.config.get("epsilon", 1e-3), *neutral), sizes)
    gamma, beta = _scale_and_offset(call, wide, [axis])
    return fn.cast_like(normal * gamma + beta, x)


def unit_length(x: Value, axis: Any, least_square: float) -> Value:
    return x / fn.sqrt(fn.maximum(fn.reduce("sum", x * x, axis, keepdims=True), least_square))


@layer("UnitNormalization", "axis", keeps_mask=True)
def unit_normalization(call: Call, x: Value) -> Value:
    return unit_length(fn.cast(x, call.dtype), call.config.get("axis", -1), 1e-12 if call.is_before(3, 6) else 1e-24)


@layer(
    "Normalization",
    "axis mean variance invert",
    lambda config: "mean variance count" if config.get("mean") is None else "",
)
def normalization(call: Call, x: Value, mask: Value | None) -> Value:
    x, axes = fn.cast(x, call.dtype), axes_of(x, call.config.get("axis", -1))
    statistics = []
    for role in ("mean", "variance"):
        given = call.weight(role) if call.config.get("mean") is None else call.g.const(call.config[role], x.dtype)
        if given.shape.size == 1:
            statistics.append(fn.reshape(given, []))
        elif given.rank == x.rank or axes:
            statistics.append(given if given.rank == x.rank else _along(given, x, axes[-given.rank :]))
        else:
            raise InvalidModelError(f"its {role} has shape {given.shape}, but it has no axis")
    mean, deviation = statistics[0], fn.maximum(fn.sqrt(statistics[1]), _EPSILON)
    y = x * deviation + mean if call.config.get("invert") else (x - mean) / deviation
    if mask is not None and call.dialect.major >= 3:
        call.masks[y] = mask
    return y
