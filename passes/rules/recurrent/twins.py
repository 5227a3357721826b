"""Twins are values that the same ops compute, one for each step. A loop's body needs only one of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from tfport.ir import Node, Value, fn, ops
from tfport.passes.analysis.loop_parts import MismatchError, same_value
from tfport.passes.analysis.match import integers, producer, same_shape, uniform
from tfport.passes.analysis.repeats import STEPWISE

Twins: TypeAlias = tuple[Value, ...]

_MAX_DEPTH = 16


class _Element(NamedTuple):
    """The part of `whole` at `place` along `axis`, which it lacks."""

    whole: Value
    axis: int
    place: int


def _element(value: Value) -> _Element | None:
    if gather := producer(value, ops.Gather):
        whole, index = gather.inputs
        return _counted(whole, gather.op.axis, integers(index) if index.shape.static == () else None)
    if (squeeze := producer(value, ops.Squeeze)) is None or len(squeeze.op.axes) != 1:
        return None
    (axis,), (part,) = squeeze.op.axes, squeeze.inputs
    cut = part.producer
    if cut.op == ops.Split(axis) and uniform(cut.inputs[1]) == 1:
        return _counted(cut.inputs[0], axis, [part.index])
    return _counted(cut.inputs[0], axis, integers(cut.inputs[1])) if cut.op == ops.Slice((axis,), (1,)) else None


def _counted(whole: Value, axis: int, places: list[int] | None) -> _Element | None:
    """Only a place that provably exists, since a slice would pass over one that does not."""
    size = whole.shape[axis] if whole.shape.is_ranked else None
    if not places or not isinstance(size, int) or not -size <= places[0] < size:
        return None
    return _Element(whole, axis, places[0] % size)


def _runs(values: Twins) -> list[list[Value]]:
    """The values, in groups of neighbouring elements of one tensor."""
    runs: list[list[Value]] = []
    last, direction = None, 0
    for value in values:
        element = _element(value)
        move = element.place - last.place if element and last and element[:2] == last[:2] else 0
        if abs(move) == 1 and direction in (0, move):
            runs[-1].append(value)
            direction = move
        else:
            runs.append([value])
            direction = 0
        last = element
    return runs


def _stack_run(run: Sequence[Value]) -> Value:
    first, last = _element(run[0]), _element(run[-1])
    if first is None or last is None:
        return fn.unsqueeze(run[0], 0)
    start, end = sorted((first.place, last.place))
    part = fn.moveaxis(fn.slice_axis(first.whole, first.axis, start, end + 1), first.axis, 0)
    return fn.reverse(part, 0) if first.place > last.place else part


def _are_all_of_a_split(values: Twins) -> bool:
    source = values[0].producer
    return isinstance(source.op, ops.Split) and source.outputs in (values, values[::-1])


def _stack(values: Twins) -> Value:
    first = values[0]
    if not all(same_shape(first, value) for value in values):
        raise MismatchError("its steps' inputs may differ in shape")
    if (split := producer(first, ops.Split)) is None or not _are_all_of_a_split(values):
        return fn.concat([_stack_run(run) for run in _runs(values)])
    whole, axis = split.inputs[0], split.op.axis
    sizes = fn.sizes(whole)
    parts = fn.reshape(whole, [*sizes[:axis], len(values), sizes[axis] // len(values), *sizes[axis + 1 :]])
    sequence = fn.moveaxis(parts, axis, 0)
    return fn.reverse(sequence, 0) if first.index else sequence


def _is_shared(values: Twins) -> bool:
    return all(same_value(values[0], value) for value in values)


def _operands(values: Twins) -> list[Twins] | None:
    """The twins' operands, if each comes from a node of its own, and all from the same op."""
    first, nodes = values[0], [value.producer for value in values]
    if not isinstance(first.producer.op, STEPWISE) or len(set(nodes)) < len(nodes):
        return None
    forms = {(node.op, len(node.inputs), value.index) for node, value in zip(nodes, values, strict=True)}
    return list(zip(*(node.inputs for node in nodes), strict=True)) if len(forms) == 1 else None


class TwinReader:
    """Writes, into a loop's body, the twin of the trip. What they are cut from is stacked before `loop_place`."""

    def __init__(self, loop_place: Node) -> None:
        self.loop_place = loop_place
        self._are_cut: dict[Twins, bool] = {}

    def are_cut_from_sequences(self, values: Twins, depth: int = _MAX_DEPTH) -> bool:
        """Whether the twins can be had all at once. One step may stand apart, as a first one often does."""
        if values not in self._are_cut:
            self._are_cut[values] = _is_shared(values) or _are_parts(values) or self._follow_from_parts(values, depth)
        return self._are_cut[values]

    def _follow_from_parts(self, values: Twins, depth: int) -> bool:
        operands = _operands(values) if depth else None
        return operands is not None and all(self.are_cut_from_sequences(twins, depth - 1) for twins in operands)

    def at(self, trip: Value) -> Callable[[Twins], Value]:
        g, written = trip.graph, dict[Twins, Value]()

        def read(values: Twins) -> Value:
            if _is_shared(values):
                return values[0]
            if values not in written:
                operands = None if _are_parts(values) else _operands(values)
                if operands and (self.are_cut_from_sequences(values) or _is_projection(values[0].producer, operands)):
                    results = g.emit_all(values[0].producer.op, *map(read, operands))
                    written.update(zip(zip(*(x.producer.outputs for x in values), strict=True), results, strict=True))
                else:
                    with g.before(self.loop_place):
                        sequence = _stack(values)
                    written[values] = fn.gather(sequence, trip)
            return written[values]

        return read


def _are_parts(values: Twins) -> bool:
    return _are_all_of_a_split(values) or len(_runs(values)) <= 2


def _is_projection(node: Node, operands: Sequence[Twins]) -> bool:
    """The product of a step's input with a kernel, which belongs to the cell, and its bias and gates."""
    if not all(map(_is_shared, operands[1:])):
        return False
    if isinstance(node.op, ops.MatMul):
        return True
    source = node.inputs[0]
    is_biased = source.made_by(ops.Add) is not None and isinstance(node.op, ops.Split)
    return isinstance(node.op, ops.Add | ops.Split) and (is_biased or source.made_by(ops.MatMul) is not None)
