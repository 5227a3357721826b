"""Forms that are only faster, in one runtime. `Tuning` says why."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

from tfport.converter.emitters.normalization import layer_normalization
from tfport.converter.emitters.recurrent import unit_count
from tfport.converter.onnx_graph import OnnxGraph, Operand, Ref
from tfport.converter.registry import Emit, around
from tfport.ir import DType, Node, Op, Shape, TensorType, Value, dims, ops
from tfport.ir.ops.recurrent import RELU, SIGMOID, TANH, Operands
from tfport.knobs import Tuning

_LARGE_STATE = 512  # elements, of the whole batch


def _normalizes_residual(node: Node) -> bool:
    x = node.inputs[0]
    return x.made_by(ops.Add) is not None and len(x.uses) == 1 and x.producer.parent is node.parent


@around(Tuning.SLOW_SKIP_NORMALIZATION, layer_normalization, when=_normalizes_residual)
def residual_as_sum(plain: Emit, out: OnnxGraph, op: Op, x: Value, *parameters: Value) -> Any:
    """On a CPU the fused kernel takes four times as long as the two. A Sum is left alone."""
    return plain(out, op, out.node("Sum", *x.producer.inputs), *parameters)


def _may_have_large_states(node: Node[ops.RNN]) -> bool:
    op, (x, *weights) = node.op, node.inputs[:4]
    is_plain = not op.has_lengths and op.activations[0] in (TANH, SIGMOID, RELU) and x.dtype is DType.F32
    size = dims.product(node.outputs[1].shape[1:])
    is_small = isinstance(size, int) and size < _LARGE_STATE
    return is_plain and all(w.is_const for w in weights) and not is_small and x.shape[0] != 0


@around(Tuning.SLOW_RNN, ops.RNN, when=_may_have_large_states)
def scan_large_states(plain: Emit, out: OnnxGraph, op: ops.RNN, *values: Value) -> Sequence[Ref]:
    """Where the sizes are dynamic, each call chooses. A Scan takes no empty sequence."""
    node, operands = out.source, op.unpack(values)
    if operands.x.shape.static is not None:
        return _scan(out, op, operands)
    least = [1, math.ceil(_LARGE_STATE / unit_count(node)), 0]
    is_large = out.cast(out.node("GreaterOrEqual", out.node("Shape", operands.x), least), DType.I32)
    return out.branch(
        out.cast(out.node("ReduceMin", is_large, keepdims=0), DType.BOOL),
        [value.type for value in node.outputs],
        lambda inner: _scan(inner, op, operands),
        lambda inner: plain(inner, op, *values),
    )


def _scan(out: OnnxGraph, op: ops.RNN, operands: Operands[Value]) -> list[Ref]:
    x, (kernels, recurrences, biases) = operands.x, (np.asarray(w.const) for w in operands[1:4])
    units = recurrences.shape[2]
    state = TensorType(x.dtype, Shape([x.shape[1], units]))

    def one_direction(place: int, is_reversed: bool) -> list[Ref]:
        def step(inner: OnnxGraph, old: Ref, row: Ref) -> list[tuple[Operand, TensorType]]:
            new = inner.node(op.activations[0][0], inner.node("Gemm", old, recurrences[place], row, transB=1))
            return [(new, state)] * 2

        rows = out.node("Add", out.node("MatMul", x, kernels[place].T), biases[place].reshape(2, units).sum(0))
        if operands.states:
            first = out.node("Gather", operands.states[0], out.const(place, DType.I64))
        else:
            first = out.node("Expand", out.const(0, x.dtype), out.node("Gather", out.node("Shape", rows), [1, 2]))
        directions = dict.fromkeys(("scan_input_directions", "scan_output_directions"), (int(is_reversed),))
        body = out.subgraph(step, [state, state])
        last, outputs = out.foreign("", "Scan", [x.dtype] * 2, first, rows, body=body, num_scan_inputs=1, **directions)
        return [out.node("Unsqueeze", outputs, [1]), out.node("Unsqueeze", last, [0])]

    results = zip(*starmap(one_direction, enumerate(op.reversals)), strict=True)
    return [
        out.node("Concat", *parts, axis=axis) if parts[1:] else parts[0]
        for parts, axis in zip(results, (1, 0), strict=True)
    ]
