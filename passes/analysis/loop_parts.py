"""A Loop node taken apart by role, and put together again."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tfport.ir import Dim, DType, Graph, Node, Region, Value, dims, fn, ops
from tfport.passes.analysis.match import producer, uniform

_MAX_COMPARED_ELEMENTS = 256  # larger constants with the same content have been merged into one value


class MismatchError(Exception):
    """Why a loop has to stay a loop, as a phrase for the user."""


class Carried(NamedTuple):
    first: Value  # before the loop
    current: Value  # the body's parameter
    next: Value  # the body's result
    last: Value  # the loop's result


class Scanned(NamedTuple):
    item: Value  # the body's result
    stacked: Value  # the loop's result


class LoopParts:
    """A rule may change these attributes and write into the body, provided that it ends with `rebuild`."""

    def __init__(self, node: Node) -> None:
        self.node, self.body = node, node.regions[0]
        self.limit, self.starts, *firsts = node.inputs
        self.trip, *parameters = self.body.parameters
        self.goes_on, *results = self.body.results
        self.carried = [Carried(*parts) for parts in zip(firsts, parameters, results, node.outputs, strict=False)]
        self.scanned = [Scanned(*parts) for parts in zip(results, node.outputs, strict=True)][len(firsts) :]

    def defines(self, value: Value) -> bool:
        """Whether a value that the body can see is its own."""
        return value.producer.parent is self.body

    @property
    def is_counted(self) -> bool:
        """Whether the number of trips is known when the loop starts."""
        return is_true(self.goes_on)

    @property
    def known_trips(self) -> Dim | None:
        return dims.maximum(self.limit.as_dims()[0], 0) if self.is_counted and is_true(self.starts) else None

    @property
    def always_runs(self) -> bool:
        return always_runs(self.node)

    def emit_trips(self) -> Value:
        """The number of trips of a counted loop."""
        trips = self.limit if dims.is_nonnegative(self.limit.as_dims()[0]) else fn.maximum(self.limit, 0)
        return trips if is_true(self.starts) else fn.where(self.starts, trips, 0)

    def indexed(self, value: Value) -> Node[ops.Gather] | None:
        """The Gather that makes `value`, if it takes the element at the trip's number from a tensor outside."""
        gather = producer(value, ops.Gather)
        if gather is None or self.defines(gather.inputs[0]) or not self.is_trip(gather.inputs[1]):
            return None
        return gather

    def is_trip(self, value: Value) -> bool:
        return without_casts(value) is self.trip

    def emit_results_without_trips(self, g: Graph) -> list[Value]:
        """The scanned items must have known ranks."""
        items = [value.item for value in self.scanned]
        shapes = [[0, *(size if isinstance(size, int) else 0 for size in item.shape)] for item in items]
        empties = [fn.reshape(g.const([], item.dtype), shape) for item, shape in zip(items, shapes, strict=True)]
        return [*(value.first for value in self.carried), *empties]

    def rebuild(self, g: Graph, replaced: Mapping[Value, Value] | None = None) -> list[Value | None]:
        """Emit the loop as it now is. Returns the results for the old node's, with `replaced` for those it lost."""
        return self.results_from({**self.emit(g), **(replaced or {})})

    def results_from(self, replaced: Mapping[Value, Value]) -> list[Value | None]:
        return [replaced.get(value) for value in self.node.outputs]

    def emit(self, g: Graph) -> dict[Value, Value]:
        """Emit the loop as it now is. Returns its results by their `last` and `stacked`."""
        if not self.carried and not self.scanned:
            return {}
        parameters = [self.trip, *(value.current for value in self.carried)]
        results = [self.goes_on, *(value.next for value in self.carried), *(value.item for value in self.scanned)]
        body = copy_region(g, self.body, parameters, results)
        firsts = [value.first for value in self.carried]
        outputs = g.emit_all(ops.Loop(), self.limit, self.starts, *firsts, regions=[body])
        old = [*(value.last for value in self.carried), *(value.stacked for value in self.scanned)]
        return dict(zip(old, outputs, strict=True))


def is_true(value: Value) -> bool:
    return uniform(value) == 1


def always_runs(loop: Node) -> bool:
    limit, starts = loop.inputs[:2]
    return is_true(starts) and dims.is_nonnegative(limit.as_dims()[0] - 1)


def without_casts(index: Value) -> Value:
    """For a number that is known to fit in 32 bits."""
    while index.made_by(ops.Cast) and index.dtype in (DType.I32, DType.I64):
        index = index.producer.inputs[0]
    return index


def enclosing_loop(node: Node) -> Node | None:
    """The Loop whose body holds the node itself."""
    owner = node.parent.owner if node.parent else None
    return owner if owner is not None and isinstance(owner.op, ops.Loop) else None


def content_key(value: Value) -> Hashable:
    """Equal for two values only if they are the same tensor."""
    size = value.shape.size if value.is_const and value.dtype is not DType.STRING else None
    is_small = isinstance(size, int) and size <= _MAX_COMPARED_ELEMENTS
    return (value.type, np.asarray(value.const).tobytes()) if is_small else value


def same_value(a: Value, b: Value) -> bool:
    return a is b or content_key(a) == content_key(b)


def needed_nodes(region: Region, results: Iterable[Value], given: Container[Value] = ()) -> list[Node]:
    """The region's nodes that compute `results` from the `given` values, parameters included, in order."""
    needed, found = {value.producer for value in results if value not in given}, []
    for node in reversed(list(region)):
        if node in needed:
            needed.update(value.producer for value in node.all_operands() if value not in given)
            found.append(node)
    return found[::-1]


def copy_values(g: Graph, region: Region, results: Sequence[Value], arguments: Mapping[Value, Value]) -> list[Value]:
    """Compute values of a region at the cursor, with `arguments` for the parameters that they need."""
    mapping = dict(arguments)
    g.copy_nodes([node for node in needed_nodes(region, results) if not isinstance(node.op, ops.Pull)], mapping)
    return [mapping.get(value, value) for value in results]


def copy_region(g: Graph, region: Region, parameters: Sequence[Value], results: Sequence[Value]) -> Region:
    """A copy that has only these parameters and results."""

    def write(*copies: Value) -> list[Value]:
        return copy_values(g, region, results, dict(zip(parameters, copies, strict=True)))

    return fn.write_region(g, write, [value.type for value in parameters])
