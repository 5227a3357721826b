"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.converter.emitters.recurrent import recurrent
from tfport.converter.guards.empty import Filling
from tfport.converter.onnx_graph import OnnxGraph, Operand, Ref
from tfport.converter.registry import Emit, around
from tfport.ir import DType, Node, Value, dims, ops
from tfport.ir.ops.recurrent import Operands
from tfport.knobs import Fault


def _fatal_if_empty(op: ops.Recurrent) -> set[int]:
    """Of the axes for the steps and the batch, those that the kernel cannot bear to be empty."""
    if isinstance(op, ops.RNN):
        return {0}
    return {1} if isinstance(op, ops.LSTM) or op.has_lengths else {0, 1}


def _padded_axes(out: OnnxGraph) -> range:
    """All of a model's layers pad the same axes, so that stacked ones of different kinds can share the padding."""
    node, analyses = out.source, out.shared.analyses
    if _padded_axes not in analyses:
        kinds = [other.op for other in node.graph.walk() if isinstance(other.op, ops.Recurrent)]
        analyses[_padded_axes] = set[int]().union(*map(_fatal_if_empty, kinds))
    fatal, shape = analyses[_padded_axes] | _fatal_if_empty(node.op), node.inputs[0].shape
    steps, batch = (axis in fatal and not dims.is_nonnegative(shape[axis] - 1) for axis in (0, 1))
    return range(0 if steps else 1, 2 if batch else 1)


def _ends_in_zeros(out: OnnxGraph, op: ops.Recurrent) -> bool:
    """Whether a state can be cut to the number of steps, and summed: that is quicker than choosing zeros."""
    return len(_padded_axes(out)) == 2 and not op.has_states and len(op.reversals) == 1


@around(Fault.EMPTY_RECURRENCE, recurrent, when=lambda node: not node.op.has_lengths)
def keep_states_without_steps(plain: Emit, out: OnnxGraph, op: ops.Recurrent, *values: Value) -> list[Ref]:
    """Unless a step is padded on, an LSTM's kernel clears its last output by itself, but not its cell."""
    operands, (outputs, *last) = op.unpack(values), plain(out, op, *values)
    if dims.is_nonnegative(operands.x.shape[0] - 1) or _ends_in_zeros(out, op):
        return [outputs, *last]
    has_steps = out.cast(Filling.of(out, operands.x, range(1)).sizes, DType.BOOL)
    first: Sequence[Operand] = operands.states or [out.const(0, operands.x.dtype)] * len(last)
    kept = [out.node("Where", has_steps, new, old) for new, old in zip(last, first, strict=True)]
    clears_output = isinstance(op, ops.LSTM) and not op.has_states and 0 not in _padded_axes(out)
    return [outputs, last[0], kept[1]] if clears_output else [outputs, *kept]


@around(Fault.EMPTY_RECURRENCE, recurrent)
def run_on_some(plain: Emit, out: OnnxGraph, op: ops.Recurrent, *values: Value) -> list[Ref]:
    """Pads an empty batch or sequence, and cuts that off the results.

    An If would hide the layer from quantizers, and few runtimes load it. A layer takes the padded outputs of the one
    before it.
    """
    operands, axes = op.unpack(values), _padded_axes(out)
    if not axes:
        return list(plain(out, op, *values))
    x, source = operands.x, operands.x.producer
    filling = Filling.of(out, x, axes)
    if source.op == ops.Squeeze((1,)) and (earlier := out.remembered.get((source.inputs[0], axes))):
        padded = out.node("Squeeze", earlier, [1])
    else:
        padded = filling.pad(out, x, 3, axes.start)
    filled = Operands[Value | Ref](padded, *operands[1:])
    rows = Filling.of(out, x, range(1, 2)) if 1 in axes else None
    if rows is not None:
        lengths = None if operands.lengths is None else rows.pad(out, operands.lengths, 1, 0)
        filled = filled._replace(lengths=lengths, states=[rows.pad(out, state, 3, 1) for state in operands.states])
    outputs, *last = plain(out, op, *filled.flat())
    out.remembered[out.source.outputs[0], axes] = outputs
    if _ends_in_zeros(out, op):
        last = [out.node("ReduceSum", filling.cut(out, state, 0, 1), [0]) for state in last]
    elif rows is not None:
        last = [rows.cut(out, state, 1) for state in last]
    return [filling.cut(out, outputs, *(2 * axis for axis in axes)), *last]


def _mistakes_idle_rows(node: Node[ops.Recurrent]) -> bool:
    return node.op.has_lengths and (node.op.has_states or isinstance(node.op, ops.RNN))


@around(Fault.ROWS_WITHOUT_STEPS, recurrent, when=_mistakes_idle_rows)
def keep_idle_states(plain: Emit, out: OnnxGraph, op: ops.Recurrent, *values: Value | Ref) -> list[Ref]:
    """For such a row, an older RNN reads before the start of its outputs. So it gets one step."""
    operands, zero = op.unpack(values), out.const(0, values[0].dtype)
    has_steps = out.node("Unsqueeze", out.cast(operands.lengths, DType.BOOL), [1])
    if isinstance(op, ops.RNN):
        lengths = out.node("Max", operands.lengths, out.const(1, DType.I32))
        outputs, *last = plain(out, op, *operands._replace(lengths=lengths).flat())
        outputs = out.node("Where", has_steps, outputs, zero)
    else:
        outputs, *last = plain(out, op, *values)
    first = operands.states or [zero]
    return [outputs, *(out.node("Where", has_steps, new, old) for new, old in zip(last, first, strict=True))]


@around(Fault.FLOAT64_RECURRENCE, recurrent, when=lambda node: node.inputs[0].dtype is DType.F64)
def run_in_float32(plain: Emit, out: OnnxGraph, op: ops.Recurrent, *values: Value) -> list[Ref]:
    out.shared.imprecise[out.source.origin or op.mnemonic] = None
    narrowed = [out.cast(value, DType.F32) if value.dtype is DType.F64 else value for value in values]
    return [out.cast(ref, DType.F64) for ref in plain(out, op, *narrowed)]
