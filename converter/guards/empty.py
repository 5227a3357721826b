"""Gives an axis that may be empty some elements, in as few nodes as can be, since they run on every input."""

from __future__ import annotations

from typing import NamedTuple

from tfport.converter.onnx_graph import OnnxGraph, Operand, Ref
from tfport.ir import Value


class Filling(NamedTuple):
    """For neighbouring axes: their sizes, and the amounts that pad both ends of those that are 0."""

    sizes: Ref
    amounts: Ref
    axis_count: int

    @staticmethod
    def of(out: OnnxGraph, x: Value, axes: range) -> Filling:
        """Tensors of equal sizes share one."""
        if (key := (Filling, *x.shape[axes.start : axes.stop])) not in out.remembered:
            if out.opset >= 15:
                sizes = out.node("Shape", x, start=axes.start, end=axes.stop)
            else:
                sizes = out.node("Slice", out.node("Shape", x), [axes.start], [axes.stop])
            is_zero = out.node("Pow", [0, 0] if len(axes) == 1 else [0], sizes)
            amounts = is_zero if len(axes) == 1 else out.node("Concat", is_zero, is_zero, axis=0)
            out.remembered[key] = Filling(sizes, amounts, len(axes))
        filling: Filling = out.remembered[key]
        return filling

    def pad(self, out: OnnxGraph, x: Operand, rank: int, first_axis: int) -> Ref:
        axes = range(first_axis, first_axis + self.axis_count)
        if len(axes) == rank:
            return out.node("Pad", x, self.amounts)
        if out.opset >= 18:
            return out.node("Pad", x, self.amounts, None, axes)
        places = [axes.index(axis) if axis in axes else -1 for axis in range(rank)]
        return out.node("Pad", x, out.node("Gather", out.node("Concat", self.amounts, [0], axis=0), places * 2))

    def cut(self, out: OnnxGraph, x: Ref, *axes: int) -> Ref:
        return out.node("Slice", x, [0] * self.axis_count, self.sizes, axes)
