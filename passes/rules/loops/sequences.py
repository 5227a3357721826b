"""Computes a value of a loop's body for all trips at once, along a new first axis."""

from __future__ import annotations

from collections.abc import Sequence

from tfport.ir import Graph, Node, Value, dims, fn, ops
from tfport.passes.analysis.failures import cannot_fail
from tfport.passes.analysis.loop_parts import LoopParts, MismatchError, needed_nodes
from tfport.passes.rule import Replacement, Skip, Stage, rule
from tfport.passes.rules.slices import unreversed

_SMALL_ELEMENTS = 32


@rule(ops.Loop, knob="SimplifyControlFlow", stage=Stage.FUSE)
def run_trips_at_once(g: Graph, node: Node) -> Replacement:
    """A loop that carries nothing is a map."""
    loop = LoopParts(node)
    if loop.carried or not loop.is_counted or not all(value.item.shape.is_ranked for value in loop.scanned):
        return None
    values = [value for inner in loop.body for value in inner.outputs]
    ends = [*(value.item for value in loop.scanned), *filter(loop.indexed, values)]
    bounds = {_SMALL_ELEMENTS, *(value.shape.size for value in ends)}
    if not all(any(dims.is_nonnegative(bound - value.shape.size) for bound in bounds) for value in values):
        return Skip("all trips at once might need much more memory")

    def at_once() -> list[Value]:
        sequences = Sequences(g, loop)
        return [sequences.in_trip_order(sequences.of(value.item)) for value in loop.scanned]

    try:
        if loop.always_runs or all(_cannot_fail_without_trips(loop, inner) for inner in loop.body):
            return at_once()
        return fn.cond(loop.emit_trips() > 0, at_once, lambda: loop.emit_results_without_trips(g))
    except MismatchError as error:
        return Skip(str(error))


def _cannot_fail_without_trips(loop: LoopParts, node: Node) -> bool:
    """Sizes that do not suit each other fail even in an operation on no elements, which the loop would not run."""
    takes_rows = isinstance(node.op, ops.Gather) and loop.defines(node.inputs[1]) and not loop.defines(node.inputs[0])
    return isinstance(node.op, ops.Pull | ops.Push) or takes_rows or cannot_fail(node)


class Sequences:
    """For a counted loop. If it reads all its sequences backwards, `reverse` is set and time runs as in those."""

    def __init__(self, g: Graph, loop: LoopParts) -> None:
        self.g, self.loop, self.count = g, loop, loop.emit_trips()
        self.known: dict[Value, Value] = {}
        self.reverse = self._read_backwards()

    def _read_backwards(self) -> bool:
        loop = self.loop
        users = [user for node in loop.body for value in node.outputs if loop.is_trip(value) for user in value.users]
        sources = {}
        for node in users:
            if not node.outputs or not loop.is_trip(node.outputs[0]):
                if not node.outputs or loop.indexed(node.outputs[0]) is None or node.op != ops.Gather(0):
                    return False
                x = node.inputs[0]
                if not x.shape.is_ranked or x.shape[0] != loop.known_trips or (source := unreversed(x, 0)) is None:
                    return False
                sources[node.output] = source
        self.known |= sources
        return bool(sources)

    def of(self, value: Value) -> Value:
        if not value.shape.is_ranked:
            raise MismatchError(f"the rank of {value.producer} is unknown")
        if not self.loop.defines(value):
            return fn.broadcast_to(value, [self.count, *[1] * value.rank])
        if value not in self.known:
            for node in needed_nodes(self.loop.body, [value], self.known):
                self.known.update(zip(node.outputs, self._lift(node), strict=True))
        return self.known[value]

    def in_trip_order(self, sequence: Value) -> Value:
        return fn.reverse(sequence, 0) if self.reverse else sequence

    def _operand(self, value: Value, rank: int) -> Value:
        """`value` for an elementwise op whose result has `rank` in the loop."""
        return fn.unsqueeze(self.of(value), range(1, 1 + rank - value.rank)) if self.loop.defines(value) else value

    def _lift(self, node: Node) -> Sequence[Value]:
        g, op, varies = self.g, node.op, [self.loop.defines(value) for value in node.inputs]
        if node.outputs == (self.loop.trip,):
            return [fn.arange(g, self.count)]
        if any(varies) and all(value.shape.is_ranked for value in (*node.inputs, *node.outputs)):
            x, *rest = node.inputs
            match op:
                case ops.Elementwise() if not op.is_pinned:
                    return g.emit_all(op, *(self._operand(value, node.output.rank) for value in node.inputs))
                case ops.Gather() if not varies[0]:
                    return [fn.moveaxis(self._gather(x, rest[0], op.axis), op.axis, 0)]
                case ops.Concat():
                    return [fn.concat([self.of(value) for value in node.inputs], op.axis + 1)]
                case _ if any(varies[1:]):
                    pass
                case ops.MatMul() if rest[0].rank == 2:
                    return g.emit_all(op, self.of(x), *rest)
                case ops.Split() | ops.Softmax() | ops.Gather():
                    return g.emit_all(op.replace(axis=op.axis + 1), self.of(x), *rest)
                case ops.Slice() | ops.Unsqueeze() | ops.Squeeze() | ops.Tile() | ops.Reduce():
                    return g.emit_all(op.replace(axes=tuple(axis + 1 for axis in op.axes)), self.of(x), *rest)
        if isinstance(op, ops.Pull):
            raise MismatchError("it needs a state at every step, and the recurrent operators give only the output")
        raise MismatchError(f"{node} cannot be computed for all steps at once")

    def _gather(self, x: Value, index: Value, axis: int) -> Value:
        if not self.loop.is_trip(index):
            return fn.gather(x, self.of(index), axis)
        is_whole = dims.is_nonnegative(self.count.as_dims()[0] - x.shape[axis])
        return x if is_whole else fn.slice_axis(x, axis, 0, self.count)
