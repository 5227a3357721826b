"""Fused recurrent operators. Integer ones are computed in floats between their quantized ends."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfport.importer.lowerings.recurrent import CANDIDATE, CELL, lstm_step
from tfport.importer.tflite.builders.elementwise import RELU, TANH, activated
from tfport.importer.tflite.file.tensors import LiteTensor
from tfport.importer.tflite.levels import bounds, expanded, levels_of
from tfport.importer.tflite.table import Call, Sees, operator
from tfport.ir import DType, InvalidModelError, UnsupportedError, Value, fn, ops
from tfport.ir.errors import warn
from tfport.ir.ops import recurrent

Maybe = Value | None
_STATE = "without --expose-state, each call starts from zero, and a model that takes one step a call is refused"
_LSTM_PLACES = 24
_RARELY_REACHED = 6  # as a limit for the cell


class _Cell(NamedTuple):
    """Gates are input, forget, candidate and output. Without an input gate, it is 1 - forget."""

    kernels: Sequence[Maybe]
    recurrences: Sequence[Maybe]
    peepholes: Sequence[Maybe]
    biases: Sequence[Maybe]
    projection: Sequence[Maybe]  # and its bias
    norms: Sequence[Maybe]


def _floats(call: Call, operands: Sequence[Maybe], count: int) -> list[Maybe]:
    """The weights as constants. An integer bias goes by its own scale."""

    def real(x: Maybe, tensor: LiteTensor | None) -> Maybe:
        if x is None or tensor is None or x.dtype.is_float:
            return x if x is None or not x.made_by(ops.Dequantize) else expanded(x)
        if tensor.stated_scale.size != 1:
            raise InvalidModelError(f"{tensor.name!r} is an integer without a scale")
        return fn.cast(x, DType.F32) * float(tensor.stated_scale[0])

    return [operands[0], *map(real, operands[1:], call.inputs[1:]), *[None] * count][:count]


def _steps(call: Call, x: Maybe) -> Value:
    """[step, batch, features]."""
    if x is None or x.rank != (3 if "SEQUENCE" in call.name else 2):
        raise InvalidModelError("its input is absent, or has a wrong rank")
    return fn.unsqueeze(x, 0) if x.rank == 2 else x if call.options["time_major"] else fn.moveaxis(x, 1, 0)


def _as_given(call: Call, y: Value) -> Value:
    return (
        fn.squeeze(y, 0) if "SEQUENCE" not in call.name else y if call.options["time_major"] else fn.moveaxis(y, 0, 1)
    )


def _with_state(
    call: Call, x: Value, places: Sequence[int], run: Callable[[list[Value], bool], Sequence[Value]]
) -> Value:
    """`run(states, are_zero)` gives the outputs and then the states, which TFLite keeps in the tensors at `places`."""
    plain, tensors = call.run.plain, [x for place in places for x in call.inputs[place : place + 1] if x]
    if len(tensors) != len(places) or not all(tensor.is_variable and tensor.sizes for tensor in tensors):
        raise InvalidModelError("its state is not in variable tensors")
    if call.g.region is not call.g.body:
        raise UnsupportedError("it keeps state inside a branch or a loop")
    if not plain.options.expose_state:
        if x.shape[0] == 1:
            raise UnsupportedError(
                "it takes one step a call, and keeps its state for the next; "
                "--expose-state turns that into inputs and outputs"
            )
        warn("TFLite keeps recurrent state between calls, but this file starts each from zero; see --expose-state")
        return run([fn.full(call.g, [fn.dim(x, 1), tensor.sizes[-1]], 0, DType.F32) for tensor in tensors], True)[0]
    names = [call.run.nodes_of(call.run.stack[-1]).tensor_names[tensor].node for tensor in tensors]
    first = [plain.variable(name, tensor.initial_state()) for name, tensor in zip(names, tensors, strict=True)]
    y, *last = run(list(map(call.run.levels.reals, first, tensors)), False)
    for name, tensor, state in zip(names, tensors, last, strict=True):
        plain.state[name] = levels_of(state, tensor)
    return y


def _function(call: Call, x: Value) -> Value:
    return fn.tanh(x) if call.options["function"] == TANH else activated(x, call.options["function"])


def _times(x: Value, weights: Maybe) -> Value:
    if weights is None:
        raise InvalidModelError("one of its weights is absent")
    return x * weights if weights.rank == 1 else fn.matmul(x, fn.transpose(weights, (1, 0)))


def _scan(x: Value, states: Sequence[Value], step: Callable[..., list[Value]]) -> list[Value]:
    """The first state is also the output."""

    def body(trip: Value, *old: Value) -> list[Value]:
        new = step(fn.gather(x, trip), *old)
        return [*new, new[0]]

    *last, outputs = fn.repeat(x.graph, fn.dim(x, 0), body, states)
    return [outputs, *last]


def _operator(op: recurrent.Recurrent, x: Value, weights: Sequence[Value], states: Sequence[Value]) -> list[Value]:
    kernel, recurrence, bias = weights
    stacked = [fn.unsqueeze(y, 0) for y in (kernel, recurrence, fn.concat([bias, fn.full_like(bias, 0)]), *states)]
    outputs, *last = op.apply(recurrent.Operands(x, stacked[0], stacked[1], stacked[2], states=stacked[3:]))
    return [fn.squeeze(outputs, 1), *(fn.squeeze(state, 0) for state in last)]


def _rnn(call: Call, x: Value, weights: Sequence[Maybe], place: int) -> Value:
    kernel, recurrence, bias = weights
    if kernel is None or recurrence is None or bias is None:
        raise InvalidModelError("one of its weights is absent")

    def run(states: list[Value], are_zero: bool) -> Sequence[Value]:
        if function := {TANH: recurrent.TANH, RELU: recurrent.RELU}.get(call.options["function"]):
            return _operator(ops.RNN((function,)), x, [kernel, recurrence, bias], states)
        return _scan(x, states, lambda row, h: [_function(call, _times(row, kernel) + _times(h, recurrence) + bias)])

    return _with_state(call, x, [place], run)


def _lstm_step(call: Call, cell: _Cell, limit: float, x: Value, h: Value, c: Value) -> list[Value]:
    def gate(place: int) -> Value:
        return _times(x, cell.kernels[place]) + _times(h, cell.recurrences[place])

    def activate(place: int, y: Value) -> Value:
        if place != CELL and (norm := cell.norms[place]) is not None:
            centred = y - fn.reduce("mean", y, -1, keepdims=True)
            variance = fn.reduce("mean", centred * centred, -1, keepdims=True)
            y = centred / fn.sqrt(variance + 1e-8) * norm
        if place != CELL and (bias := cell.biases[place]) is not None:
            y = y + bias
        return _function(call, y) if place in (CANDIDATE, CELL) else fn.sigmoid(y)

    _, c, _, y = lstm_step(gate, c, cell.peepholes, limit, activate, is_coupled=cell.kernels[0] is None)
    weights, bias = cell.projection
    if weights is not None:
        y = _times(y, weights) if bias is None else _times(y, weights) + bias
        y = fn.clip(y, -clip, clip) if (clip := call.options["proj_clip"]) > 0 else y
    return [y, c]


def _lstm(call: Call, x: Value, operands: Sequence[Maybe], norms: Sequence[Maybe], place: int) -> Value:
    """ONNX's operator cannot clip the cell, so a loop repeats the work if the cell may have come near the limit."""
    cell = _Cell(operands[:4], operands[4:8], operands[8:11], operands[11:15], operands[15:17], norms)
    limit = call.options["cell_clip"] if call.options["cell_clip"] > 0 else math.inf
    for tensor in call.inputs[place + 1 : place + 2]:
        limit = min(limit, bounds(tensor.quantization)[1]) if tensor and tensor.quantization else limit
    parts = [[y for y in part if y is not None] for part in (cell.kernels, cell.recurrences, cell.biases)]
    extras = (*cell.peepholes, *cell.projection, *norms)
    is_plain = sum(map(len, parts)) == 12 and all(y is None for y in extras) and parts[1][0].rank == 2

    def run(states: list[Value], are_zero: bool) -> Sequence[Value]:
        def exactly() -> list[Value]:
            return _scan(x, states, lambda *values: _lstm_step(call, cell, limit, *values))

        if x.shape[0] == 1:
            h, c = _lstm_step(call, cell, limit, fn.squeeze(x, 0), *states)
            return [fn.unsqueeze(h, 0), h, c]
        never_clips = limit == math.inf or (are_zero and isinstance(steps := x.shape[0], int) and steps <= limit)
        if not is_plain or call.options["function"] != TANH or (limit < _RARELY_REACHED and not never_clips):
            return exactly()
        results = _operator(ops.LSTM(), x, [fn.concat([i, o, f, c]) for i, f, c, o in parts], states)
        if never_clips:  # a step moves the cell by less than 1
            return results
        before = fn.slice_axis(fn.concat([fn.unsqueeze(states[0], 0), results[0]]), 0, 0, -1)
        gate = fn.sigmoid(_times(x, parts[0][3]) + _times(before, parts[1][3]) + parts[2][3])
        return fn.cond(fn.reduce("max", abs(results[0]) >= gate * math.tanh(limit) - 2e-6), exactly, lambda: results)

    return _with_state(call, x, [place, place + 1], run)


@operator("RNN UNIDIRECTIONAL_SEQUENCE_RNN", Sees.WEIGHTS, _STATE)
def rnn(call: Call, first: Value, *others: Maybe) -> Value:
    x, *weights = _floats(call, [first, *others], 4)
    return _as_given(call, _rnn(call, _steps(call, x), weights, 4))


@operator("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", Sees.WEIGHTS, f"not the basic kernel; {_STATE}")
def lstm(call: Call, first: Value, *others: Maybe) -> Value:
    if call.options.get("kernel_type"):
        raise UnsupportedError("its basic kernel is not supported")
    x, *rest = _floats(call, [first, *others], _LSTM_PLACES)
    return _as_given(call, _lstm(call, _steps(call, x), rest[:17], rest[19:], 18))


@operator("BIDIRECTIONAL_SEQUENCE_LSTM BIDIRECTIONAL_SEQUENCE_RNN", Sees.WEIGHTS, f"no auxiliary input; {_STATE}")
def both_ways(call: Call, first: Value, *others: Maybe) -> list[Value]:
    is_lstm = call.name.endswith("LSTM")
    x, *rest, auxiliary = _floats(call, [first, *others], 40 if is_lstm else 10)
    if auxiliary is not None and auxiliary.shape.size != 0:
        raise UnsupportedError("its auxiliary input is not supported")

    def run(x: Value, side: int) -> Value:
        if is_lstm:
            return _lstm(call, x, rest[17 * side :][:17], [None] * 4, 35 + 2 * side)
        return _rnn(call, x, rest[4 * side :][:3], 4 + 4 * side)

    x = _steps(call, x)
    results = [_as_given(call, y) for y in (run(x, 0), fn.reverse(run(fn.reverse(x, 0), 1), 0))]
    return [fn.concat(results, -1)] if call.options["merge_outputs"] else results


@operator("SVDF", Sees.WEIGHTS, "needs --expose-state")
def low_rank_filter(call: Call, first: Value, *others: Maybe) -> Value:
    """Each filter remembers its last responses, and weighs them. A unit adds up `rank` filters."""
    x, by_feature, by_time, bias = _floats(call, [first, *others], 4)
    x, rank = _steps(call, x), call.options["rank"]
    shape = None if by_time is None else by_time.shape.static
    if by_time is None or shape is None or len(shape) != 2 or rank < 1 or 0 in shape or shape[0] % rank:
        raise InvalidModelError(f"its weights over time do not suit its rank, which is {rank}")
    filters, memory = shape

    def run(states: list[Value], are_zero: bool) -> Sequence[Value]:
        responses, kept_in = _times(fn.squeeze(x, 0), by_feature), call.inputs[4]
        newest = fn.unsqueeze(call.run.levels.settled(responses, kept_in) if kept_in else responses, 2)
        history = fn.concat([fn.slice_axis(fn.reshape(states[0], [-1, filters, memory]), 2, 1), newest], 2)
        y = fn.reduce("sum", fn.reshape(history * by_time, [-1, filters // rank, rank * memory]), 2)
        return y if bias is None else y + bias, fn.reshape(history, [-1, filters * memory])

    y = _with_state(call, x, [4], run)
    is_integer = any(tensor.quantization for tensor in call.operator.outputs)
    return y if is_integer else _function(call, y)  # the integer kernel demands a ReLU, and applies none
