"""Layers that merge several tensors. From Keras 3.4 on, a step counts if any input has it; in Keras 2, if all have."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from tfport.importer.keras.layers.normalization import unit_length
from tfport.importer.keras.promotion import factors, promoted, true_quotient
from tfport.importer.keras.table import Call, layer
from tfport.ir import DType, InvalidModelError, Value, fn, ops

_COMBINATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "Add": operator.add,
    "Average": operator.add,
    "Maximum": fn.maximum,
    "Minimum": fn.minimum,
    "Multiply": operator.mul,
    "Subtract": operator.sub,
}
_SKIP_MASKED = ("Maximum", "Minimum", "Multiply")


def _values(call: Call, inputs: Any) -> list[Value]:
    return promoted(call.g, *(inputs if isinstance(inputs, list) else [inputs]))


def _masks(call: Call, values: Sequence[Value]) -> list[Value | None]:
    """Keras 3.0 to 3.3 do not look for masks in a list."""
    masks = [call.masks.get(x) for x in values]
    are_lost = call.dialect.major == 3 and any(mask is not None for mask in masks) and call.is_before(3, 4)
    return [None if are_lost else mask for mask in masks]


@layer(" ".join(_COMBINATIONS))
def merge(call: Call, inputs: Any) -> Value:
    """An input of lower rank gets further axes behind its batch."""
    values, kind = _values(call, inputs), call.layer.kind
    masks, rank = _masks(call, values), max(x.rank for x in values)
    values = [fn.unsqueeze(x, range(1, 1 + rank - x.rank)) if x.rank else x for x in values]
    given = [mask for mask in masks if mask is not None]
    is_old = not given or call.dialect.major < 3
    y = reduce(_COMBINATIONS[kind], values) if is_old or kind not in _SKIP_MASKED else _of_unmasked(kind, values, masks)
    y = true_quotient(y, len(values)) if kind == "Average" else y
    if given and (is_old or len(given) == len(masks)):
        y = call.g.emit(ops.Forward(), y)
        call.masks[y] = reduce(operator.and_ if is_old else operator.or_, given)
    return y


def _of_unmasked(kind: str, values: Sequence[Value], masks: Sequence[Value | None]) -> Value:
    columns = [None if mask is None else fn.unsqueeze(mask, -1) for mask in masks]
    given = [column for column in columns if column is not None]
    if kind == "Multiply":
        factors = [x if column is None else fn.where(column, x, 1) for x, column in zip(values, columns, strict=True)]
        product: Value = reduce(operator.mul, factors)
        return fn.where(reduce(operator.or_, given), product, 0) if len(given) == len(masks) else product
    y, counts = values[0], columns[0]
    for x, column in zip(values[1:], columns[1:], strict=True):
        x = x if column is None else fn.where(column, x, y)
        y = _COMBINATIONS[kind](y if counts is None else fn.where(counts, y, x), x)
        counts = None if counts is None or column is None else counts | column
    return y


@layer("Concatenate", "axis")
def concatenate(call: Call, inputs: Any) -> Value:
    values = _values(call, inputs)
    y, masks = fn.concat(values, call.config.get("axis", -1)), _masks(call, values)
    if any(mask is not None for mask in masks):
        axis, is_old = fn.normal_axis(y, call.config.get("axis", -1)), call.dialect.major < 3
        steps = [
            fn.full(call.g, fn.sizes(x)[:-1], True, DType.BOOL) if m is None else m
            for x, m in zip(values, masks, strict=True)
        ]
        y = call.g.emit(ops.Forward(), y)
        call.masks[y] = (
            fn.concat(steps, axis) if axis < y.rank - 1 else reduce(operator.and_ if is_old else operator.or_, steps)
        )
    return y


@layer("Dot", "axes normalize")
def dot(call: Call, inputs: list[Value]) -> Value:
    pair = factors(*inputs)
    axes = [fn.normal_axis(x, axis) for x, axis in zip(pair, call.per_axis("axes", 2), strict=True)]
    if 0 in axes:
        raise InvalidModelError("it sums over the batch")
    if call.config.get("normalize"):
        least = 1e-14 if call.dialect.major >= 3 else 1e-12
        pair = [unit_length(x, axis, least) for x, axis in zip(pair, axes, strict=True)]
    letters = iter("abcdefghijklm")
    terms = [
        "n" + "".join("z" if i == axis else next(letters) for i in range(1, x.rank))
        for x, axis in zip(pair, axes, strict=True)
    ]
    kept = terms[0].replace("z", "") + terms[1][1:].replace("z", "")
    y = call.g.emit(ops.Einsum(f"{terms[0]},{terms[1]}->{kept}"), *pair)
    return y if y.rank > 1 else fn.unsqueeze(y, 1)
