"""Masks, which let some rows of the batch skip a step.

The recurrent operators know only a length for each row. So the steps that a row keeps are gathered to the front, and
the outputs gathered back.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from tfport.ir import DType, Value, fn, ops
from tfport.passes.analysis.loop_parts import LoopParts
from tfport.passes.analysis.match import producer

# For each comparison: where the trip's number has to be, and the result while it is below the other operand.
_LENGTH_TESTS: dict[type, tuple[int, bool | None]] = {
    ops.Less: (0, True),
    ops.Greater: (1, True),
    ops.GreaterEqual: (0, False),
    ops.LessEqual: (1, False),
}


class Mask(NamedTuple):
    """A row takes the step where `flags`, [batch] or [batch, 1], equal `when`."""

    flags: Value
    when: bool

    def given_lengths(self, loop: LoopParts) -> Value | None:
        """The lengths, if a row takes just the steps before its length."""
        node = self.flags.producer
        place, when = _LENGTH_TESTS.get(type(node.op), (0, None))
        if when != self.when or not loop.is_trip(node.inputs[place]) or loop.defines(node.inputs[1 - place]):
            return None
        return node.inputs[1 - place]


def choices(value: Value) -> dict[Mask, tuple[Value, Value]]:
    """If `value` chooses between two values row by row: for both readings, the value taken and the other one."""
    if (select := producer(value, ops.Select)) is None or not select.inputs[0].shape.is_ranked:
        return {}
    (flags, a, b), when, is_column = select.inputs, True, False
    while flags.rank == 2 or is_column:
        is_column |= flags.rank == 2 and flags.shape[1] == 1
        source = flags.producer.inputs[0] if flags.producer.inputs else flags
        if flags.made_by(ops.Not):
            when = not when
        elif not _keeps_rows(flags, source):
            break
        flags = source
    return {Mask(flags, when): (a, b), Mask(flags, not when): (b, a)} if is_column else {}


def _keeps_rows(flags: Value, source: Value) -> bool:
    if not source.shape.is_ranked or not source.rank or source.shape[0] != flags.shape[0]:
        return False
    if isinstance(flags.producer.op, ops.Tile | ops.Broadcast):
        return source.rank == flags.rank
    return isinstance(flags.producer.op, ops.Unsqueeze | ops.Reshape) and source.rank == 1


class Steps:
    """The steps that each row takes. `taken` is bool[steps, batch]; `prefix` has the lengths, if they are given."""

    def __init__(self, taken: Value, prefix: Value | None, *, reverse: bool) -> None:
        self.counts, self.prefix, self.reverse = fn.cast(taken, DType.I64), prefix, reverse

    @cached_property
    def lengths(self) -> Value:
        return fn.reduce("sum", self.counts, 0) if self.prefix is None else self.prefix

    def pack(self, x: Value) -> Value:
        """`x`, [steps, batch, features], with the steps that are taken first."""
        if self.prefix is not None:
            return x
        steps = fn.dim(self.counts, 0)
        ranks = self.counts * steps - fn.unsqueeze(fn.arange(x.graph, steps), 1)  # runtimes order ties differently
        never_empty = fn.pad(ranks, [0, 0], [1, 1], fill=DType.I32.lowest)  # costs less than the guards of TopK
        order = fn.top_k(never_empty, steps + 1, 0)[1]
        return self._take(x, fn.slice_axes(order, [0, 0], [-1, -1], [0, 1]))

    def spread(self, packed: Value) -> Value:
        """Undoes `pack` for a layer's outputs. A row that skips a step ends in zeros, which stand in for it."""
        return packed if self.prefix is not None else self._take(packed, fn.cumsum(self.counts) * self.counts - 1)

    def hold(self, packed: Value, first: Value | None) -> Value:
        """Like `spread`, but a skipped step repeats the one before it, or `first`; None for the zeros at the end."""
        held = self._take(
            packed, fn.cumsum(self.counts, exclusive=True) if self.reverse else fn.cumsum(self.counts) - 1
        )
        if first is None:
            return held
        return fn.where(fn.unsqueeze(fn.cumsum(self.counts, reverse=self.reverse) > 0, 2), held, first)

    def _take(self, x: Value, steps: Value) -> Value:
        """x[steps[t, b], b]. One Gather of whole rows is much faster than GatherElements."""
        batch = fn.dim(self.counts, 1)
        return fn.gather(fn.reshape(x, [-1, fn.dim(x, -1)]), steps * batch + fn.arange(x.graph, batch))
