"""Moves a slice up through the ops that treat positions separately, so that only what it keeps is computed.

A classifier that reads one token, or a language model that reads the last, saves most of its last layer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfport.ir import Graph, Node, Region, Value, fn, ops
from tfport.passes.analysis.match import integers
from tfport.passes.engine import erase_if_dead

_COSTLY = (ops.MatMul, ops.Attention, ops.Normalize, ops.Softmax)  # without one, moving a slice only multiplies it


class _Window(NamedTuple):
    axis: int
    start: int
    stop: int


def _window_read(node: Node) -> _Window | None:
    """The part of its first operand that a Gather or Slice reads, if that is one position or at most half of all."""
    if isinstance(node.op, ops.Gather) and not (index := node.inputs[1]).shape.static and index.const is not None:
        start = int(index.const)
        return _Window(node.op.axis, start, start + 1 or ops.END)
    if isinstance(node.op, ops.Slice) and node.op.steps == (1,) and node.inputs[0].shape.is_ranked:
        starts, stops, (axis,) = integers(node.inputs[1]), integers(node.inputs[2]), node.op.axes
        whole, kept = node.inputs[0].shape[axis], node.output.shape[axis]
        is_half = isinstance(whole, int) and isinstance(kept, int) and 2 * kept <= whole
        if starts and stops and (is_half or stops[0] == (starts[0] + 1 or ops.END)):
            return _Window(axis, starts[0], stops[0])
    return None


def _operand_axes(node: Node, window: _Window) -> Sequence[int | None] | None:
    """Each operand's axis that goes with the window's; None for an operand that every position needs whole."""
    op, rank, axis = node.op, node.output.rank, window.axis
    aligned = [place if (place := axis - rank + x.rank) >= 0 else None for x in node.inputs]
    if isinstance(op, ops.Elementwise):
        return aligned
    if isinstance(op, ops.Normalize) and axis not in op.axes:
        return aligned
    if isinstance(op, ops.Softmax) and axis != op.axis:
        return aligned
    if isinstance(op, ops.Transpose):
        return [op.perm[axis]]
    if isinstance(op, ops.Reshape) and op.zero_copies and (target := integers(node.inputs[1])):
        may_be_empty = window.start not in (0, -1) or window.stop == window.start  # where -1 would say nothing
        return None if any(target[: axis + 1]) or (may_be_empty and -1 in target) else [axis, None]
    if isinstance(op, ops.MatMul) and axis < rank - 1:
        return aligned if axis < rank - 2 else [aligned[0], None]
    if isinstance(op, ops.Attention) and axis == op.position_axis:
        return [axis, None, None, 2, 2][: len(node.inputs)]
    return None


def _operand_windows(node: Node, window: _Window) -> list[_Window | None] | None:
    if len(node.outputs) != 1 or not all(x.shape.is_ranked for x in (node.output, *node.inputs)):
        return None
    if (axes := _operand_axes(node, window)) is None:
        return None
    windows: list[_Window | None] = []
    for x, axis in zip(node.inputs, axes, strict=True):
        if axis is None or x.shape[axis] == 1:
            windows.append(None)
        elif x.shape[axis] == node.output.shape[window.axis]:
            windows.append(window._replace(axis=axis))
        else:
            return None  # it may be broadcast, or not
    return windows if any(windows) else None


def _plan(nodes: Sequence[Node]) -> dict[Node, list[_Window | None]]:
    """For the slices, and the nodes of whose result all users read the same part: what they read of their operands."""
    plan: dict[Node, list[_Window | None]] = {}
    for node in reversed(nodes):
        if window := _window_read(node):
            plan[node] = [window, None, None][: len(node.inputs)]
        elif plan and len(node.outputs) == 1 and not node.output.is_const:
            read = {plan[user][position] if user in plan else None for user, position in node.output.uses}
            if len(read) == 1 and (window := read.pop()) and (windows := _operand_windows(node, window)):
                plan[node] = windows
    return plan


def _narrow(g: Graph, region: Region) -> None:
    nodes = list(region)
    plan, narrowed, slices = _plan(nodes), dict[Value, Value](), []

    def part(x: Value, window: _Window | None) -> Value:
        return x if window is None else narrowed[x] if x in narrowed else fn.slice_axis(x, *window)

    for node in nodes:
        for inner in node.regions:
            _narrow(g, inner)
        if node not in plan or not (isinstance(node.op, _COSTLY) or any(x in narrowed for x in node.inputs)):
            continue
        with g.before(node):
            operands = list(map(part, node.inputs, plan[node]))
            if isinstance(node.op, ops.Gather | ops.Slice):
                slices.append(
                    (node, fn.gather(operands[0], 0, node.op.axis) if isinstance(node.op, ops.Gather) else operands[0])
                )
            else:
                narrowed[node.output] = g.emit(node.op, *operands)
    for node, result in slices:
        node.output.replace_uses(result)
    erase_if_dead(node for node, _ in slices)


def slice_early(graph: Graph) -> None:
    _narrow(graph, graph.body)
