"""LSTM, GRU and RNN, with what it takes to make ONNX Runtime's kernels right for every input."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfport.converter.out import Operand, Out, Ref
from tfport.converter.registry import emitter
from tfport.ir import DType, UnsupportedError, Value, dims, ops
from tfport.ir.ops.recurrent import Operands


@emitter(ops.LSTM, ops.GRU, ops.RNN)
def recurrent(out: Out, op: ops.Recurrent, *values: Value) -> list[Ref | None]:
    """ONNX Runtime ends the whole process when the batch or the sequence is empty, so an If keeps those from it."""
    operands, results = op.unpack(values), out.source.outputs
    if all(dims.is_nonnegative(size - 1) for size in operands.x.shape[:2]):
        return [*_layer(out, op, operands)]
    used = [value for value in results if value.uses]

    def used_results(write: Callable[..., Sequence[Operand]], inner: Out) -> list[Operand]:
        refs = write(inner, op, operands)
        return [refs[value.index] for value in used]

    has_elements = out.cast(out.node("Size", operands.x), DType.BOOL)
    types = [value.type for value in used]
    refs = out.branch(has_elements, types, partial(used_results, _layer), partial(used_results, _empty_layer))
    return [refs[used.index(value)] if value.uses else None for value in results]


def _layer(out: Out, op: ops.Recurrent, operands: Operands[Value]) -> list[Ref]:
    dtype = operands.x.dtype
    if dtype is DType.F64:  # the kernel is registered, but raises
        out.shared.imprecise[out.source.origin or op.mnemonic] = None

    def narrowed(value: Value | None) -> Operand:
        return out.cast(value, DType.F32) if value is not None and value.dtype is DType.F64 else value

    states: Sequence[Value | None] = operands.states or [None for _ in range(op.state_count)]
    inputs = map(narrowed, [*operands[:5], *states, *([] if operands.peepholes is None else [operands.peepholes])])
    refs = out.nodes(op.mnemonic, 1 + op.state_count, *inputs, hidden_size=_units(operands), **_attributes(op))
    outputs, *last = (out.cast(ref, dtype) for ref in refs)
    if operands.lengths is not None and operands.states:  # a row without steps comes back as zeros
        has_steps = out.node("Unsqueeze", out.cast(operands.lengths, DType.BOOL), [1])
        last = [out.node("Where", has_steps, new, old) for new, old in zip(last, operands.states, strict=True)]
    return [outputs, *last]


def _empty_layer(out: Out, op: ops.Recurrent, operands: Operands[Value]) -> list[Operand]:
    sizes = out.node("Mul", out.node("Gather", out.node("Shape", operands.x), [0, 0, 1, 0]), [1, 0, 1, 0])
    shape = out.node("Add", sizes, [0, len(op.reversals), 0, _units(operands)])
    zero = np.zeros((), operands.x.dtype.numpy)
    outputs = out.node("Expand", zero, shape)
    if operands.states:
        return [outputs, *operands.states]
    return [outputs, *[out.node("Expand", zero, out.node("Slice", shape, [1], [4]))] * op.state_count]


def _units(operands: Operands[Value]) -> int:
    if not isinstance(units := operands.recurrence.shape[2], int):
        raise UnsupportedError("the number of units is unknown; give the inputs' shapes")
    return units


def _attributes(op: ops.Recurrent) -> dict[str, Any]:
    attributes: dict[str, Any] = {"direction": op.direction}
    if op.activations != type(op).activations:
        functions = op.activations * len(op.reversals)
        attributes["activations"] = [name for name, *_ in functions]
        for place, name in enumerate(("activation_alpha", "activation_beta"), 1):
            attributes[name] = [float(function[place]) for function in functions if len(function) > place] or None
    if isinstance(op, ops.GRU):
        attributes["linear_before_reset"] = int(op.reset_after)
    return attributes
