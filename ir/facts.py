"""What is known of a node's results before the model runs: types, symbolic elements and constant values."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tfport.ir.dtype import Array, DType
from tfport.ir.errors import InvalidModelError
from tfport.ir.ops.basic import ConstGen
from tfport.ir.shape import Kind, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Node, Value

MAX_SYMBOLIC_ELEMENTS = 32
MAX_GENERATED_ELEMENTS = 1 << 24  # a result above this, and above its operands' size, is left to run time
MAX_KEPT_ELEMENTS = 1 << 16  # a larger step on the way to a constant is forgotten, and computed again if need be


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
        if _may_never_run(node) and _rejects_constants(node):
            return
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


def is_large_result(value: Value) -> bool:
    """Whether `value` is a constant that ops make, and that takes much time and memory to make."""
    is_computed = value.is_const and not isinstance(value.producer.op, ConstGen)
    return is_computed and static_size(value) > MAX_KEPT_ELEMENTS


def compute_const(value: Value) -> None:
    """Evaluate `value` and whatever it needs."""
    steps = _steps_to(value)
    readers = Counter(operand for node in steps for operand in node.inputs)
    for node in steps:
        results = evaluate(node, [operand.cached_const for operand in node.inputs])
        for output, result in zip(node.outputs, results, strict=True):
            output.cached_const = result
        for operand in node.inputs:
            readers[operand] -= 1
            if not readers[operand] and operand.producer in steps and is_large_result(operand):
                operand.cached_const = None


def _steps_to(value: Value) -> dict[Node, None]:
    """The nodes that have yet to be evaluated, in order. Without recursion: chains of constants can be long."""
    steps: dict[Node, None] = {}
    pending = [value.producer]
    while pending:
        missing = [x.producer for x in pending[-1].inputs if x.cached_const is None and x.producer not in steps]
        if missing and pending[-1] not in steps:
            pending += missing
        else:
            steps[pending.pop()] = None
    return steps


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
        if _may_never_run(node):
            return None
        raise InvalidModelError(f"{node} cannot be computed: {error}") from error


def _may_compute(node: Node, value: Value) -> bool:
    if value.type.is_list:
        return False
    size = static_size(value)
    return size <= MAX_GENERATED_ELEMENTS or size <= sum(static_size(operand) for operand in node.inputs)


def _may_never_run(node: Node) -> bool:
    """In a branch or a loop, bad operands are the concern of a run that gets there."""
    return (node.parent or node.graph.region) is not node.graph.body


def _rejects_constants(node: Node) -> bool:
    """Whether an index is out of range, or the like. Floats are never rejected, and a large result is not tried."""
    if all(x.dtype.is_float for x in node.inputs) or static_size(node.outputs[0]) > MAX_KEPT_ELEMENTS:
        return False
    try:
        compute_const(node.outputs[0])
    except InvalidModelError:
        return True
    return False


def static_size(value: Value) -> int:
    """The number of elements; 1 unless all sizes are known."""
    return math.prod(value.shape.static or ())


def _set_elements(value: Value, elements: Array) -> None:
    if not all(isinstance(item, int | np.integer) for item in elements.flat):
        value.elements = elements
    elif all(value.dtype.lowest <= item <= value.dtype.highest for item in elements.flat):
        value.is_const, value.cached_const, value.elements = True, elements.astype(value.dtype.numpy), None
