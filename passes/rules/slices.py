"""Cutting, joining and reversing that cancel out, or that one op can do."""

from __future__ import annotations

from itertools import accumulate

from tfport.ir import Graph, Node, Value, fn, ops
from tfport.passes.analysis.match import integers, producer, same_shape, uniform
from tfport.passes.rule import Replacement, rule

_MAX_PARTS = 64  # beyond this, rules that read all the parts of a Concat for each use would take quadratic time


def _bounds(node: Node[ops.Slice]) -> dict[int, slice] | None:
    """A Slice's bounds by axis, if they are constant."""
    starts, stops = integers(node.inputs[1]), integers(node.inputs[2])
    if starts is None or stops is None:
        return None
    return dict(zip(node.op.axes, map(slice, starts, stops, node.op.steps), strict=True))


def _sliced(x: Value, bounds: dict[int, slice]) -> Value:
    cuts = [bounds[axis] for axis in sorted(bounds)]
    return fn.slice_axes(x, [c.start for c in cuts], [c.stop for c in cuts], sorted(bounds), [c.step for c in cuts])


def _reversed_axis(node: Node) -> int | None:
    if not isinstance(node.op, ops.Slice) or node.op.steps != (-1,) or integers(node.inputs[1]) != [-1]:
        return None
    return int(node.op.axes[0]) if integers(node.inputs[2]) == [-ops.END] else None


def unreversed(value: Value, axis: int) -> Value | None:
    """`value` reversed along `axis`, if that only undoes a reversal."""
    if _reversed_axis(value.producer) == axis:
        return value.producer.inputs[0]
    transpose = producer(value, ops.Transpose)
    if transpose is not None and _reversed_axis(inner := transpose.inputs[0].producer) == transpose.op.perm[axis]:
        return fn.transpose(inner.inputs[0], transpose.op.perm)
    return None


@rule(ops.Slice, knob="Simplify")
def cancel_reversals(g: Graph, node: Node) -> Replacement:
    axis = _reversed_axis(node)
    return None if axis is None else unreversed(node.inputs[0], axis)


@rule(ops.Slice, knob="Simplify")
def drop_whole_axes(g: Graph, node: Node[ops.Slice]) -> Replacement:
    x, op = node.inputs[0], node.op
    if not x.shape.is_ranked:
        return None
    whole = [
        axis
        for axis, step in zip(op.axes, op.steps, strict=True)
        if node.output.shape[axis] == x.shape[axis] and (step == 1 or x.shape[axis] == 1)
    ]
    if len(whole) == len(op.axes):
        return x
    if not whole:
        return None
    kept = [place for place, axis in enumerate(op.axes) if axis not in whole]
    starts, stops = (fn.gather(bound, kept) for bound in node.inputs[1:])
    return fn.slice_axes(x, starts, stops, [op.axes[place] for place in kept], [op.steps[place] for place in kept])


@rule(ops.Slice, knob="Simplify")
def merge_slices(g: Graph, node: Node[ops.Slice]) -> Replacement:
    inner = producer(node.inputs[0], ops.Slice, only_use=True)
    if inner is None or (first := _bounds(inner)) is None or (second := _bounds(node)) is None:
        return None
    x, merged = inner.inputs[0], first | second
    for axis in first.keys() & second.keys():
        if not x.shape.is_ranked or not isinstance(size := x.shape[axis], int):
            return None
        kept = range(size)[first[axis]][second[axis]]
        merged[axis] = (
            slice(kept.start, kept.stop if kept.stop >= 0 else -ops.END, kept.step) if kept else slice(0, 0, 1)
        )
    return _sliced(x, merged)


def _part_holding(x: Value, axis: int, start: int, stop: int) -> tuple[Value, int] | None:
    """If `x` is joined along `axis`, the part that holds all of `start:stop`, and where that part begins."""
    concat = producer(x, ops.Concat)
    if concat is None or concat.op.axis != axis or len(concat.inputs) > _MAX_PARTS:
        return None
    offset = 0
    for part in concat.inputs:
        if not part.shape.is_ranked or not isinstance(size := part.shape[axis], int):
            return None
        if offset <= start < stop <= offset + size:
            return part, offset
        offset += size
    return None


@rule(ops.Slice, knob="Simplify")
def slice_of_concat(g: Graph, node: Node[ops.Slice]) -> Replacement:
    x = node.inputs[0]
    if (concat := x.made_by(ops.Concat)) is None or (bounds := _bounds(node)) is None or not x.shape.is_ranked:
        return None
    axis = concat.axis
    if axis not in bounds or bounds[axis].step != 1 or not isinstance(size := x.shape[axis], int):
        return None
    start, stop, _ = bounds[axis].indices(size)
    if (found := _part_holding(x, axis, start, stop)) is None:
        return None
    part, offset = found
    return _sliced(part, bounds | {axis: slice(start - offset, stop - offset, 1)})


@rule(ops.Gather, knob="Simplify")
def simplify_gather(g: Graph, node: Node[ops.Gather]) -> Replacement:
    """Taking one element of a stack, or the only element."""
    (x, indices), axis = node.inputs, node.op.axis
    if indices.const is None or indices.rank or not x.shape.is_ranked:
        return None
    index, size = int(indices.const), x.shape[axis]
    if size == 1 and index in (0, -1):
        return fn.squeeze(x, axis)
    index += size if index < 0 and isinstance(size, int) else 0
    stack = x.producer.inputs[0] if x.made_by(ops.Cast) and len(x.uses) == 1 else x
    if (found := _part_holding(stack, axis, index, index + 1)) is None:
        return None
    return fn.cast(fn.gather(found[0], index - found[1], axis), x.dtype)


@rule(ops.Split, knob="Simplify")
def simplify_split(g: Graph, node: Node[ops.Split]) -> Replacement:
    x, axis = node.inputs[0], node.op.axis
    if len(node.outputs) == 1:
        return x
    concat = producer(x, ops.Concat)
    if concat and concat.op.axis == axis and len(concat.inputs) == len(node.outputs):
        pairs = zip(concat.inputs, node.outputs, strict=True)
        if all(a.shape.is_ranked and b.shape.is_ranked and a.shape[axis] == b.shape[axis] for a, b in pairs):
            return list(concat.inputs)
    used = [value for value in node.outputs if value.uses]
    if len(used) != 1 or (sizes := integers(node.inputs[1])) is None:
        return None
    start, stop = [0, *accumulate(sizes)][used[0].index :][:2]
    return [fn.slice_axis(x, axis, start, stop) if value is used[0] else None for value in node.outputs]


@rule(ops.Concat, knob="Simplify")
def simplify_concat(g: Graph, node: Node[ops.Concat]) -> Replacement:
    """Drops empty parts, takes in nested Concats, and undoes a Split."""
    axis, first = node.op.axis, node.inputs[0].producer
    if isinstance(first.op, ops.Split) and first.op.axis == axis and list(first.outputs) == node.inputs:
        return first.inputs[0]
    parts: list[Value] = []
    for part in node.inputs:
        inner = producer(part, ops.Concat, only_use=True)
        if inner and inner.op.axis == axis and len(inner.inputs) + len(node.inputs) <= _MAX_PARTS:
            parts += inner.inputs
        elif not part.shape.is_ranked or part.shape[axis] != 0:
            parts.append(part)
    return fn.concat(parts or node.inputs[:1], axis) if parts != node.inputs or len(parts) == 1 else None


@rule(ops.Pad, knob="Simplify")
def drop_idle_pad(g: Graph, node: Node) -> Replacement:
    return node.inputs[0] if same_shape(node.inputs[0], node.output) else None


@rule(ops.Gather, knob="Simplify")
def drop_index_wrapping(g: Graph, node: Node[ops.Gather]) -> Replacement:
    """Keras adds the size to negative indices, which Gather does by itself."""
    x, indices = node.inputs
    if (select := producer(indices, ops.Select)) is None or not x.shape.is_ranked:
        return None
    less, total, raw = producer(select.inputs[0], ops.Less), producer(select.inputs[1], ops.Add), select.inputs[2]
    if not (less and total and less.inputs[0] is total.inputs[0] is raw and same_shape(raw, indices)):
        return None
    wraps = uniform(less.inputs[1]) == 0 and uniform(total.inputs[1]) == x.shape[node.op.axis]
    return g.emit(node.op, x, raw) if wraps else None
