"""The step of an LSTM, in all its variants. A pass makes `ops.LSTM` of a loop over those that it has a place for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tfport.ir import Value, fn

INPUT, FORGET, CANDIDATE, OUTPUT, CELL = range(5)


class LstmStep(NamedTuple):
    gates: Sequence[Value]  # activated
    cell: Value
    squashed: Value  # the activated cell
    output: Value


def _usual_activation(place: int, x: Value) -> Value:
    return fn.tanh(x) if place in (CANDIDATE, CELL) else fn.sigmoid(x)


def lstm_step(
    gate: Callable[[int], Value],
    cell: Value,
    peepholes: Sequence[Value | None] = (),
    cell_clip: float = 0,
    activate: Callable[[int, Value], Value] = _usual_activation,
    is_coupled: bool = False,
) -> LstmStep:
    """`gate(place)` is not yet activated. `peepholes` skip the candidate. A coupled input gate is 1 - forget."""
    weights = dict(zip((INPUT, FORGET, OUTPUT), peepholes, strict=False))

    def opened(place: int, seen: Value) -> Value:
        peephole = weights.get(place)
        return activate(place, gate(place) if peephole is None else gate(place) + seen * peephole)

    forget, candidate = opened(FORGET, cell), opened(CANDIDATE, cell)
    admit = 1 - forget if is_coupled else opened(INPUT, cell)
    cell = candidate * admit + cell * forget
    if 0 < cell_clip < float("inf"):
        cell = fn.clip(cell, -cell_clip, cell_clip)
    output, squashed = opened(OUTPUT, cell), activate(CELL, cell)
    return LstmStep([admit, forget, candidate, output], cell, squashed, squashed * output)
