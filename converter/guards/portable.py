"""Forms for the runtimes other than ONNX Runtime. What costs that one nothing is in the emitters, for every target."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tfport.converter.emitters.control import branch_result, loop
from tfport.converter.emitters.recurrent import unit_count
from tfport.converter.onnx_graph import OnnxGraph, Ref
from tfport.converter.registry import Emit, around
from tfport.ir import DType, Node, Op, Value, fn, ops
from tfport.ir.fn.shapes import folded
from tfport.ir.ops.recurrent import Operands
from tfport.knobs import Gap

_SHUT = 1e4  # as a gate's operand, in half precision too


def _can_do_without_lengths(node: Node[ops.Recurrent]) -> bool:
    keeps_cell = isinstance(node.op, ops.LSTM) and bool(node.outputs[2].uses)
    return node.op.has_lengths and not (keeps_cell and node.op.activations[0][0] not in ("Sigmoid", "HardSigmoid"))


@around(Gap.SEQUENCE_LENGTHS, ops.LSTM, ops.GRU, ops.RNN, when=_can_do_without_lengths)
def run_all_steps(plain: Emit, out: OnnxGraph, op: ops.Recurrent, *values: Value) -> list[Ref]:
    node = out.source

    def write() -> list[Value]:
        directions = [_one_direction(node, op.unpack(values), place) for place in range(len(op.reversals))]
        outputs, *states = zip(*directions, strict=True)
        return [fn.concat(outputs, 1), *map(fn.concat, states)]

    return out.emit_instead(node, write)


def _one_direction(node: Node[ops.Recurrent], operands: Operands[Value], place: int) -> list[Value]:
    """Runs forwards over all the steps, with a reversed row's own in front, and picks the results that count."""
    op, g, x = node.op, node.graph, operands.x
    assert operands.lengths is not None

    def own(both: Value) -> Value:
        return folded(fn.slice_axis(both, 0, place, place + 1)) if len(op.reversals) > 1 else both

    def at_steps(sequence: Value, numbers: Value) -> Value:
        rows = fn.reshape(sequence, [-1, fn.dim(sequence, -1)])
        return fn.gather(rows, numbers * fn.dim(x, 1) + fn.arange(g, fn.dim(x, 1)))

    lengths, steps = fn.cast(operands.lengths, DType.I64), fn.unsqueeze(fn.arange(g, fn.dim(x, 0)), 1)
    is_taken = fn.unsqueeze(steps < lengths, 2)
    backwards = fn.maximum(lengths - 1 - steps, 0)
    sequence = fn.where(is_taken, at_steps(x, backwards) if op.reversals[place] else x, 0)
    kernel, recurrence, bias = map(own, operands[1:4])
    if isinstance(op, ops.LSTM) and node.outputs[2].uses:  # a further feature shuts the gates, so that the cell lasts
        sequence = fn.concat([sequence, fn.cast_like(~is_taken, x)], 2)
        gates = np.repeat([-_SHUT, 0, _SHUT, 0], unit_count(node)).reshape(1, -1, 1)
        kernel = folded(fn.concat([kernel, g.const(gates, x.dtype)], 2))
    first, peepholes = list(map(own, operands.states)), None if operands.peepholes is None else own(operands.peepholes)
    forward = op.replace(direction="forward")
    outputs, _, *cell = forward.apply(Operands(sequence, kernel, recurrence, bias, None, first, peepholes))
    outputs = fn.squeeze(outputs, 1)
    last = at_steps(outputs, fn.unsqueeze(fn.maximum(lengths - 1, 0), 0))
    last = fn.where(fn.unsqueeze(lengths > 0, 1), last, first[0] if first else 0)
    outputs = fn.where(is_taken, at_steps(outputs, backwards) if op.reversals[place] else outputs, 0)
    return [fn.unsqueeze(outputs, 1), last, *cell]


@around(Gap.GRU_WITHOUT_STATE, ops.GRU, when=lambda node: node.op.reset_after and not node.op.has_states)
def start_from_zeros(plain: Emit, out: OnnxGraph, op: ops.GRU, x: Value, *others: Value) -> Sequence[Ref]:
    """OpenCV 4 computes every GRU as if it had `reset_after`, so the others had better not load."""

    def write() -> Sequence[Value]:
        zeros = fn.full(x.graph, [len(op.reversals), fn.dim(x, 1), unit_count(out.source)], 0, x.dtype)
        outputs, last = op.apply(op.unpack([x, *others])._replace(states=[folded(zeros)]))
        if op.has_lengths or op.direction != "forward":
            return outputs, last
        return outputs, fn.squeeze(fn.slice_axis(outputs, 0, -1), 0)

    return out.emit_instead(out.source, write)


def _is_uneven(pairs: Sequence[tuple[int, int]] | str) -> bool:
    return not isinstance(pairs, str) and any(before != after and after >= 0 for before, after in pairs)


@around(Gap.UNEVEN_PADDING, ops.Conv, when=lambda node: node.output.rank == 3 and _is_uneven(node.op.pads))
def pad_first(plain: Emit, out: OnnxGraph, op: Any, x: Value, *weights: Value) -> Any:
    ((before, after),) = op.pads
    return out.emit_instead(
        out.source, lambda: x.graph.emit(op.unpadded(), fn.pad(x, [before], [after], [2]), *weights)
    )


@around(Gap.UNEVEN_PADDING, ops.ConvTranspose, when=lambda node: _is_uneven(node.op.crops))
def crop_afterwards(plain: Emit, out: OnnxGraph, op: ops.ConvTranspose, *operands: Value) -> Ref:
    whole = plain(out, op.replace(crops=tuple((0, min(after, 0)) for _, after in op.crops)), *operands)
    starts, stops = [before for before, _ in op.crops], [-after if after > 0 else ops.END for _, after in op.crops]
    return out.node("Slice", whole, starts, stops, range(2, 2 + len(op.crops)))


def _sliced_if_empty(out: OnnxGraph, x: Value) -> Value | Ref:
    if x.dtype is DType.STRING or x.type.is_list or x.const is None or x.const.size:
        return x
    shape = x.const.shape
    return out.node("Slice", np.zeros(np.maximum(shape, 1), x.const.dtype), [0] * len(shape), shape)


@around(Gap.EMPTY_CONSTANT, loop)
def start_from_slices(plain: Emit, out: OnnxGraph, op: Op, *operands: Value) -> Any:
    return plain(out, op, *(_sliced_if_empty(out, x) for x in operands))


@around(Gap.EMPTY_CONSTANT, branch_result)
def end_with_a_slice(plain: Emit, out: OnnxGraph, x: Value) -> Any:
    return plain(out, _sliced_if_empty(out, x))
