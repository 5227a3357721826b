"""Recurrent layers and their wrappers. Each is a loop over its cell, which the passes fuse if they can."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfport.importer.keras.layers.activations import activate
from tfport.importer.keras.layers.convolution import WINDOW, convolved, filter_of, geometry_of, pads_of
from tfport.importer.keras.layers.core import plus_bias
from tfport.importer.keras.model import Layer, leaves
from tfport.importer.keras.table import Call, Config, layer
from tfport.importer.lowerings.recurrent import CANDIDATE, CELL, lstm_step
from tfport.importer.refusals import NeedsFrameworkError
from tfport.importer.signature import unique
from tfport.ir import DType, InvalidModelError, Tensor, UnsupportedError, Value, fn, ops

_CELL = "units activation recurrent_activation use_bias unit_forget_bias dropout recurrent_dropout implementation"
_LOOP = "return_sequences return_state go_backwards stateful unroll time_major zero_output_for_mask use_cudnn"
_FUSED = f"{_CELL} {_LOOP} separate_gates enable_caching_device"
_MERGES: dict[str, Callable[[Value, Value], Value]] = {
    "concat": lambda a, b: fn.concat([a, b], -1),
    "sum": operator.add,
    "mul": operator.mul,
    "ave": lambda a, b: (a + b) / 2,
}


class Cell(NamedTuple):
    shapes: list[list[fn.Size]]  # of its states, without the batch
    step: Callable[[Value, Sequence[Value]], list[Value]]  # the next states
    output: int = 0  # which state it is


def _weights(config: Config) -> str:
    roles = ["kernel", "recurrent_kernel", "bias"]
    return " ".join([f"{role}_{gate}" for gate in range(config.get("separate_gates", 0)) for role in roles] or roles)


def _gate(call: Call, x: Value) -> Value:
    return activate(call, x, "recurrent_activation", "sigmoid")


def _squash(call: Call, x: Value) -> Value:
    return activate(call, x, "activation", "tanh")


def _lstm_states(call: Call, gates: Value, cell: Value, axis: int) -> list[Value]:
    units = call.config.get("units") or call.config["filters"]

    def activated(place: int, x: Value) -> Value:
        return _squash(call, x) if place in (CANDIDATE, CELL) else _gate(call, x)

    step = lstm_step(fn.split(gates, [units] * 4, axis).__getitem__, cell, activate=activated)
    return [step.output, step.cell]


def _dense_cell(call: Call, x: Value) -> Cell:
    units, kind = call.config["units"], call.layer.kind.removesuffix("Cell")
    call.expect_size("recurrent_kernel", 0, units)
    kernel, recurrence = (call.weight(role, x.dtype) for role in ("kernel", "recurrent_kernel"))
    bias, state_bias = call.optional_weight("bias", x.dtype), None
    if bias is not None and call.config.get("reset_after"):
        bias, state_bias = fn.unstack(bias, 2)

    def step(x: Value, states: Sequence[Value]) -> list[Value]:
        h, given = states[0], fn.matmul(x, kernel) if bias is None else fn.matmul(x, kernel) + bias
        if kind == "LSTM":
            return _lstm_states(call, given + fn.matmul(h, recurrence), states[1], 1)
        if kind == "SimpleRNN":
            return [_squash(call, given + fn.matmul(h, recurrence))]
        if call.config.get("reset_after"):
            product = fn.matmul(h, recurrence)
            recalled = list(fn.split(product if state_bias is None else product + state_bias, [units] * 3, 1))
        else:
            recalled = list(fn.split(fn.matmul(h, fn.slice_axis(recurrence, 1, 0, 2 * units)), [units] * 2, 1))
        update, reset, candidate = fn.split(given, [units] * 3, 1)
        update, reset = _gate(call, update + recalled[0]), _gate(call, reset + recalled[1])
        memory = reset * recalled[2] if recalled[2:] else fn.matmul(reset * h, fn.slice_axis(recurrence, 1, 2 * units))
        return [update * h + (1 - update) * _squash(call, candidate + memory)]

    return Cell([[units]] * (2 if kind == "LSTM" else 1), step)


def _convolutional_cell(call: Call, x: Value) -> Cell:
    window, ones = call.per_axis("kernel_size", call.rank), (1,) * call.rank
    geometry, axis = geometry_of(call, window), 1 if call.is_channels_first else -1
    inner = geometry._replace(strides=ones, dilations=ones)
    inner = inner._replace(pads=pads_of(call, "same", window, inner))
    kernel, recurrence = (filter_of(call, role, x) for role in ("kernel", "recurrent_kernel"))

    def step(x: Value, states: Sequence[Value]) -> list[Value]:
        gates = plus_bias(call, convolved(x, kernel, geometry), axis) + convolved(states[0], recurrence, inner)
        return _lstm_states(call, gates, states[1], axis)

    sizes = fn.sizes(x)[3:] if call.is_channels_first else fn.sizes(x)[2:-1]
    spans = [
        1 if call.config.get("padding") == "same" else (k - 1) * d + 1
        for k, d in zip(window, geometry.dilations, strict=True)
    ]
    sizes = [(size - span) // stride + 1 for size, span, stride in zip(sizes, spans, geometry.strides, strict=True)]
    return Cell(
        [[call.config["filters"], *sizes] if call.is_channels_first else [*sizes, call.config["filters"]]] * 2, step
    )


def _cell(call: Call, x: Value) -> Cell:
    if call.layer.kind == "RNN":
        return _cell(Call(call.run, call.layer.child("cell")), x)
    if call.layer.kind != "StackedRNNCells":
        return _convolutional_cell(call, x) if call.layer.kind.startswith("Conv") else _dense_cell(call, x)
    cells = [_cell(Call(call.run, inner), x) for inner in call.layer.sublayers()]

    def step(x: Value, states: Sequence[Value]) -> list[Value]:
        results: list[Value] = []
        for cell in cells:
            own = cell.step(x, states[len(results) :][: len(cell.shapes)])
            x, results = own[cell.output], results + own
        return results

    shapes = [shape for cell in cells for shape in cell.shapes]
    return Cell(shapes, step, len(shapes) - len(cells[-1].shapes))


@layer("SimpleRNNCell LSTMCell", _CELL, _weights)
@layer("GRUCell", f"{_CELL} reset_after", _weights)
@layer("StackedRNNCells", "cells")
def one_step(call: Call, x: Value, states: Any) -> list[Value]:
    cell = _cell(call, x := call.floats(x))
    results = cell.step(x, list(leaves(states)))
    return [call.g.emit(ops.Forward(), results[cell.output]), *results]


@layer("SimpleRNN LSTM", _FUSED, _weights, limits="also CuDNNLSTM")
@layer("GRU", f"{_FUSED} reset_after", _weights, limits="also CuDNNGRU")
@layer("ConvLSTM#D", f"{_CELL} {_LOOP} {WINDOW}", _weights)
@layer("RNN", f"cell {_LOOP}")
def recurrent(call: Call, inputs: Any, initial_state: Any = None, mask: Value | None = None) -> Any:
    results = _run(call, inputs, initial_state, mask, call.config.get("zero_output_for_mask", False), call.run.scope)
    _pass_mask_on(call, results[:1] if call.config.get("return_sequences") else [], call.previous_mask)
    return results if results[1:] else results[0]


def _pass_mask_on(call: Call, sequences: Sequence[Value], mask: Value | None) -> None:
    """Keras 3.16 does not."""
    if mask is not None and sequences:
        if call.dialect.version > (3, 16):
            raise NeedsFrameworkError(f"it is not known whether {call.dialect} passes its mask on")
        call.masks |= dict.fromkeys(sequences, mask) if call.is_before(3, 16) else {}


def _run(
    call: Call, inputs: Any, initial_state: Any, mask: Value | None, zeros_for_mask: bool, scope: str
) -> list[Value]:
    """The output, and with `return_state` the states. Keras 2 passes the first states as further inputs."""
    g, config, (x, *given) = call.g, call.config, leaves([inputs, initial_state or []])
    x = call.floats(x)
    if config.get("time_major"):
        x, mask = fn.moveaxis(x, 0, 1), None if mask is None else fn.moveaxis(mask, 0, 1)
    cell = _cell(call, x)
    states = given or [fn.full(g, [fn.dim(x, 0), *shape], 0, x.dtype) for shape in cell.shapes]
    if len(states) != len(cell.shapes):
        raise NeedsFrameworkError(f"it has {len(cell.shapes)} states, but gets {len(states)} further tensors")
    names = _state_names(call, states, scope) if config.get("stateful") else []
    if names:
        remembered = [
            call.run.plain.variable(name, Tensor(np.zeros(x.shape.static or (), x.dtype.numpy)))
            for name, x in zip(names, states, strict=True)
        ]
        states = given or remembered

    def by_step(sequence: Value) -> Value:
        sequence = fn.moveaxis(sequence, 1, 0)
        return fn.reverse(sequence, 0) if config.get("go_backwards") else sequence

    flags = None if mask is None else by_step(fn.cast(mask, DType.BOOL))
    starts_from_state = flags is not None and bool(given or names) and _repeats_first_state(call)
    blank = fn.full_like(states[cell.output], 0) if (given or names) and not starts_from_state else None
    last, sequence, states = _loop(cell, by_step(x), flags, states, blank, zeros_for_mask)
    call.run.plain.state.update(zip(names, states, strict=False))
    output = (
        (sequence if config.get("time_major") else fn.moveaxis(sequence, 0, 1))
        if config.get("return_sequences")
        else last
    )
    return [g.emit(ops.Forward(), output), *(states if config.get("return_state") else [])]


def _repeats_first_state(call: Call) -> bool:
    """Whether masked steps at the start give the first state, and not zeros."""
    return call.dialect.backend != "theano" and not call.config.get("unroll") and call.is_before(2, 3)


def _state_names(call: Call, states: Sequence[Value], scope: str) -> list[str]:
    """As Keras calls its variables."""
    if any(state.shape.static is None for state in states):
        raise UnsupportedError("it is stateful, but the size of its batch is not known; give it with --inputs")
    names: list[str] = []
    for _ in states:
        names.append(
            unique(f"{scope}{call.layer.name}/{'rnn_state' if call.dialect.major >= 3 else 'Variable'}", names)
        )
    return names


def _loop(
    cell: Cell, x: Value, flags: Value | None, first: Sequence[Value], blank: Value | None, zeros_for_mask: bool
) -> tuple[Value, Value, list[Value]]:
    """The last output, all of them, and the last states. A masked step keeps the states, and repeats the output.

    `blank` is the output before the first step, where that is not the first state.
    """
    g, count = x.graph, len(first)
    carries_output = flags is not None and blank is not None and not zeros_for_mask

    def body(trip: Value, *old: Value) -> list[Value]:
        new = cell.step(fn.gather(x, trip), old[:count])
        if flags is None:
            return [*new, new[cell.output]]
        flag = fn.gather(flags, trip)

        def kept(taken: Value, other: Any) -> Value:
            return fn.where(fn.unsqueeze(flag, range(flag.rank, taken.rank)), taken, other)

        states = list(map(kept, new, old))
        if carries_output:
            return [*states, *[kept(new[cell.output], old[count])] * 2]
        return [*states, kept(new[cell.output], 0) if zeros_for_mask else states[cell.output]]

    *carried, sequence = fn.repeat(
        g, fn.dim(x, 0), body, [*first, *([blank] if blank is not None and carries_output else [])]
    )
    last = (
        fn.gather(sequence, -1)
        if flags is not None and zeros_for_mask
        else carried[-1 if carries_output else cell.output]
    )
    return last, sequence, carried[:count]


@layer("Bidirectional", "layer backward_layer merge_mode")
def bidirectional(call: Call, inputs: Any, initial_state: Any = None, mask: Value | None = None) -> list[Value]:
    x, *given = leaves([inputs, initial_state or []])
    halves, results = (given[: len(given) // 2], given[len(given) // 2 :]), []
    for inner, states in zip(call.layer.sublayers(), halves, strict=True):
        side, has_sequences = Call(call.run, inner), inner.config.get("return_sequences", False)
        forces_zeros = mask is not None and (call.dialect.is_tf_keras or not call.is_before(2, 4))
        with call.g.named(f"{call.g.origin}/{inner.name}"):
            results.append(
                _run(side, x, states, mask, has_sequences and forces_zeros, f"{call.run.scope}{call.layer.name}/")
            )
    (forward, *forward_states), (backward, *backward_states) = results
    backward = fn.reverse(backward, 0 if inner.config.get("time_major") else 1) if has_sequences else backward
    mode = call.choice("merge_mode", "concat", "sum", "mul", "ave", None)
    outputs = [forward, backward] if mode is None else [_MERGES[mode](forward, backward)]
    _pass_mask_on(call, outputs if has_sequences else [], call.previous_mask)
    return [*outputs, *forward_states, *backward_states]


@layer("TimeDistributed", "layer")
def time_distributed(call: Call, inputs: Any, mask: Value | None = None) -> list[Value]:
    """The steps join the batch."""
    inner: Layer = call.layer.child("layer")
    sequences = list(leaves(inputs))
    if min(x.rank for x in sequences) < 2:
        raise InvalidModelError("its input has no steps")
    rows = [fn.merge_axes(x, 0, 2) for x in sequences]
    if mask is not None:
        call.masks[rows[0]] = fn.merge_axes(mask, 0, 2)
    with call.g.named(f"{call.g.origin}/{inner.name}"):
        results = list(leaves(call.run.apply(inner, rows if isinstance(inputs, list) else rows[0])))

    def by_step(y: Value) -> Value:
        return fn.reshape(y, [*fn.sizes(sequences[0])[:2], *fn.sizes(y)[1:]])

    outputs, mask = list(map(by_step, results)), call.previous_mask
    if call.dialect.major < 3 and results[0] in call.masks and not call.is_before(2, 2):
        mask = by_step(call.masks[results[0]])
    elif call.dialect.major < 3 and mask is not None:
        mask = fn.reduce("max", mask, range(2, mask.rank))
    _pass_mask_on(call, outputs, mask)
    return outputs
