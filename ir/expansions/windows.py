"""Functions that lay sliding windows out as axes, for the ops that have no operator of their own."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from tfport.ir import fn
from tfport.ir.fn.shapes import length
from tfport.ir.node import Value
from tfport.ir.ops.window import Pads, check_window


class Slide(NamedTuple):
    """How a window moves along one axis. No `pads` means "same" padding. Sizes are int64 scalars."""

    axis: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    pads: tuple[int, int] | None = None

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def windows(self, size: Value) -> Value:
        """The number of windows."""
        return (size + (self.stride - (1 if self.pads is None else self.span - sum(self.pads)))) // self.stride

    def padding(self, size: Value) -> tuple[fn.Size, fn.Size]:
        if self.pads is not None:
            return self.pads
        total = fn.maximum(self.span - 1 - (size - 1) % self.stride, 0)
        before = total / 2
        return before, total - before

    def places(self, size: Value) -> Value:
        """[window, cell]: where each cell lies on the unpadded axis."""
        starts = fn.arange(size.graph, self.windows(size)) * self.stride - self.padding(size)[0]
        return fn.unsqueeze(starts, 1) + fn.arange(size.graph, self.span, 0, self.dilation)

    def clamped_places(self, size: Value) -> Value:
        """Like `places`, with the nearest real cell for each one in the padding."""
        return fn.clip(self.places(size), 0, size - 1)


def slides_over(
    first_axis: int, kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int], pads: Pads
) -> list[Slide]:
    """For consecutive axes."""
    check_window(kernel)
    amounts = [None] * len(kernel) if isinstance(pads, str) else pads
    rows = zip(kernel, strides, dilations, amounts, strict=True)
    return [Slide(axis, *row) for axis, row in enumerate(rows, first_axis)]


def pad_for(x: Value, slides: Sequence[Slide], fill: Any = 0) -> Value:
    if all(slide.pads == (0, 0) for slide in slides):
        return x
    before, after = zip(*(slide.padding(length(x, slide.axis)) for slide in slides), strict=True)
    return fn.pad(x, before, after, [slide.axis for slide in slides], fill=fill)


def cells(x: Value, slides: Sequence[Slide], fill: Any = None) -> Value:
    """`x` with the axes of `slides` replaced by one each for the windows, then by one for all the cells of a window.

    Padding holds `fill`; without one it repeats the nearest real cell.
    """
    if fill is not None:
        x, slides = pad_for(x, slides, fill), [slide._replace(pads=(0, 0)) for slide in slides]
    for slide in reversed(slides):
        x = _unfold(x, slide)
    first, end = slides[0].axis, slides[0].axis + 2 * len(slides)
    x = fn.transpose(x, [*range(first), *range(first, end, 2), *range(first + 1, end, 2), *range(end, x.rank)])
    return fn.merge_axes(x, first + len(slides), end)


def _unfold(x: Value, slide: Slide) -> Value:
    axis, size = slide.axis, length(x, slide.axis)
    if slide.pads != (0, 0):
        return fn.gather(x, slide.clamped_places(size), axis)
    if not slide.kernel == slide.span == slide.stride:
        return fn.gather(x, slide.places(size), axis)
    sizes, count = fn.sizes(x), slide.windows(size)  # the windows tile the axis
    whole = x if x.shape[axis] % slide.kernel == 0 else fn.slice_axis(x, axis, 0, count * slide.kernel)
    return fn.reshape(whole, [*sizes[:axis], count, slide.kernel, *sizes[axis + 1 :]])


def flat_indices(x: Value) -> Value:
    """Each element's index in the flattened `x`."""
    return fn.reshape(fn.arange(x.graph, fn.size(x)), fn.shape_of(x))


def add_at(like: Value, places: Value, updates: Value) -> Value:
    """Zeros in the shape of `like`, with each update added at its place in the flattened result."""
    zeros = fn.full(like.graph, [fn.size(like)], 0, updates.dtype)
    sums = fn.scatter_rows(zeros, fn.flatten(places), fn.flatten(updates), "sum")
    return fn.reshape(sums, fn.shape_of(like))


def sum_nearby_channels(x: Value, radius: int) -> Value:
    return fn.reduce("sum", cells(x, [Slide(1, 2 * radius + 1, pads=(radius, radius))], 0), 2)
