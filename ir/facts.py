"""What is known of a node's results before the model runs: types, symbolic elements and constant values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfport.ir.dtype import Array, DType
from tfport.ir.errors import InvalidModelError
from tfport.ir.ops.basic import ConstGen
from tfport.ir.shape import Kind, Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Node, Value

MAX_SYMBOLIC_ELEMENTS = 32
MAX_GENERATED_ELEMENTS = 1 << 24  # a result above this, and above its operands' size, is left to run time


def can_be_symbolic(type: TensorType) -> bool:
    if (type.dtype is not DType.I32 and type.dtype is not DType.I64) or type.kind is not Kind.TENSOR:
        return False
    sizes = type.shape.static
    return sizes is not None and math.prod(sizes) <= MAX_SYMBOLIC_ELEMENTS


def infer_types(node: Node) -> list[TensorType]:
    types = node.op.infer(*node.inputs, regions=node.regions) if node.regions else node.op.infer(*node.inputs)
    return [types] if isinstance(types, TensorType) else types


def derive(node: Node) -> None:
    """Mark the results that are constant, and work out symbolic elements."""
    op, outputs = node.op, node.outputs
    if isinstance(op, ConstGen):
        outputs[0].is_const, outputs[0].cached_const = True, op.value.array
    elif not node.inputs or not outputs or node.regions or op.is_pinned:
        return
    elif all(value.is_const for value in node.inputs) and all(_may_compute(node, value) for value in outputs):
        for value in outputs:
            value.is_const = True
        for value in outputs:
            if value.shape.static is None and (const := value.const) is not None:
                value.type = value.type.with_shape(const.shape)
    elif can_be_symbolic(outputs[0].type) and (results := _evaluate_symbolic(node)) is not None:
        for value, result in zip(outputs, results if isinstance(results, list) else [results], strict=True):
            _set_elements(value, np.asarray(result, object))


def refresh(node: Node) -> bool:
    """Add what follows from operands that have changed. Returns whether anything was learned."""
    if node.op.has_declared_types:
        return False
    before = [(value.type, value.is_const) for value in node.outputs]
    for value, inferred in zip(node.outputs, infer_types(node), strict=True):
        if not inferred.is_list:
            value.type = value.type.with_shape(value.shape.unify(inferred.shape))
    if not all(value.is_const for value in node.outputs):
        derive(node)
    return before != [(value.type, value.is_const) for value in node.outputs]


def compute_const(value: Value) -> None:
    """Evaluate `value` and whatever it needs, without recursion: chains of constants can be long."""
    pending = [value]
    while pending:
        node = pending[-1].producer
        if pending[-1].cached_const is not None:
            pending.pop()
        elif missing := [operand for operand in node.inputs if operand.cached_const is None]:
            pending += missing
        else:
            results = evaluate(node, [operand.cached_const for operand in node.inputs])
            for output, result in zip(node.outputs, results, strict=True):
                output.cached_const = result


def evaluate(node: Node, operands: Sequence[Any], **context: Any) -> list[Any]:
    """The node's results for these operands, each in its declared element type."""
    try:
        with np.errstate(all="ignore"):
            results = node.op.evaluate(*operands, **context)
            return [
                result if value.type.is_list else np.asarray(result).astype(value.dtype.numpy, copy=False)
                for value, result in zip(node.outputs, results if isinstance(results, list) else [results], strict=True)
            ]
    except (IndexError, ValueError) as error:
        raise InvalidModelError(f"{node} cannot be computed: {error}") from error


def _evaluate_symbolic(node: Node) -> Any:
    try:
        return node.op.evaluate_symbolic(*node.inputs)
    except (IndexError, ValueError) as error:
        raise InvalidModelError(f"{node} cannot be computed: {error}") from error


def _may_compute(node: Node, value: Value) -> bool:
    if value.type.is_list:
        return False
    size = _static_size(value.shape)
    return size <= MAX_GENERATED_ELEMENTS or size <= sum(_static_size(operand.shape) for operand in node.inputs)


def _static_size(shape: Shape) -> int:
    return math.prod(shape.static or ())


def _set_elements(value: Value, elements: Array) -> None:
    if not all(isinstance(item, int | np.integer) for item in elements.flat):
        value.elements = elements
    elif all(value.dtype.lowest <= item <= value.dtype.highest for item in elements.flat):
        value.is_const, value.cached_const, value.elements = True, elements.astype(value.dtype.numpy), None
