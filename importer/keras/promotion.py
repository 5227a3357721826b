"""The element type in which Keras computes, where operands differ in theirs or are no floats."""

from __future__ import annotations

from typing import Any

import numpy as np

from tfport.importer.keras.model import leaves
from tfport.importer.keras.table import Call
from tfport.importer.refusals import NeedsFrameworkError
from tfport.ir import DType, Graph, Value, fn


def promoted(g: Graph, *operands: Any) -> list[Value]:
    """In one type, as in Keras 3: a float beats an integer, and a tensor's type beats that of a Python number."""
    items = [g.const(x) if isinstance(x, np.ndarray) else _packed(g, x) for x in operands]
    typed = [x.dtype for x in items if isinstance(x, Value)]
    dtype = max(typed, key=lambda dtype: (dtype.is_float, dtype is not DType.BOOL, dtype.bits), default=DType.I32)
    numbers = [x for item in items for x in leaves(item) if not isinstance(x, Value)]
    if not dtype.is_float and any(isinstance(x, float) for x in numbers):
        dtype = DType.F32
    elif dtype is DType.BOOL and not all(isinstance(x, bool) for x in numbers):
        dtype = DType.I32
    rivals = {x for x in typed if x.is_float or not dtype.is_float} - {DType.BOOL}
    if not all(np.can_cast(x.numpy, dtype.numpy) for x in rivals):  # Keras takes a third type
        raise NeedsFrameworkError(f"it mixes the types {', '.join(map(str, typed))}")
    return [fn.cast(g.as_value(x, dtype), dtype) for x in items]


def _packed(g: Graph, item: Any) -> Any:
    """A list that holds tensors is stacked."""
    has_values = isinstance(item, list) and any(isinstance(x, Value) for x in leaves(item))
    return fn.stack(promoted(g, *item)) if has_values else item


def together(*operands: Any) -> list[Value]:
    return promoted(next(x for x in leaves(list(operands)) if isinstance(x, Value)).graph, *operands)


def factors(*operands: Any) -> list[Value]:
    """Of a sum of products, which Keras works out in another type if they are narrow integers."""
    values = together(*operands)
    if not values[0].dtype.is_float and values[0].dtype.bits < 32:
        raise NeedsFrameworkError(f"it adds up products of {values[0].dtype}")
    return values


def true_quotient(x: Any, y: Any) -> Value:
    """TensorFlow's, for which integers become floats."""
    x, y = (
        z if z.dtype.is_float else fn.cast(z, DType.F64 if z.dtype.bits > 16 else DType.F32) for z in together(x, y)
    )
    quotient: Value = x / y
    return quotient


def countable(x: Value) -> Value:
    return fn.cast(x, DType.I32) if x.dtype is DType.BOOL else x


def widened(x: Value) -> Value:
    """The operand of a sum or a product."""
    is_narrow = x.dtype.is_integer and x.dtype.bits < 32
    return fn.cast(x, DType.I32 if x.dtype.lowest else DType.U32) if is_narrow else countable(x)


def check_floats(x: Value) -> None:
    """Leaves integers to Keras, where some of its releases cut a fractional result down to the input's type."""
    if not x.dtype.is_float:
        raise NeedsFrameworkError(f"its input is {x.dtype}")


def floats_of_keras_3(call: Call, x: Value) -> Value:
    """The operand of a function that has no meaning for integers. Keras 2 rounds its result, or fails."""
    if call.dialect.major < 3:
        check_floats(x)
    if x.dtype.is_float:
        return x
    return fn.cast(x, DType.F64 if x.dtype.bits == 64 and not call.is_before(3, 16) else DType.F32)
