"""Reads where a node's windows lie: their strides, dilations and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from tfport.importer.tf_node import TFNode
from tfport.ir import Value, ops
from tfport.ir.dims import Dim
from tfport.ir.fn.windows import Slide, slides_over
from tfport.ir.ops.window import Pads, same_padding


class Geometry(NamedTuple):
    """All but `layout` is for the spatial axes alone. `pads` is as in `ops.Windowed`."""

    layout: str
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: Pads

    def pads_for(self, sizes: Sequence[Dim], kernel: Sequence[int]) -> Pads:
        """The padding for these spatial sizes: in numbers, unless it depends on a size that is not known."""
        if not isinstance(self.pads, str):
            return self.pads
        pads = list(map(same_padding, sizes, kernel, self.strides, self.dilations))
        known = tuple((a, b) for a, b in pads if isinstance(a, int) and isinstance(b, int))
        return known if len(known) == len(pads) else "same"

    def slides(self, x: Value, kernel: Sequence[int]) -> list[Slide]:
        """For features whose channels are last."""
        return slides_over(1, kernel, self.strides, self.dilations, self.pads_for(x.shape[1:-1], kernel))

    def encode(self, x: Value) -> Value:
        return x.graph.emit(ops.FeatureEncode(self.layout), x)

    def decode(self, x: Value) -> Value:
        return x.graph.emit(ops.FeatureDecode(self.layout), x)


def layout_of(node: TFNode, rank: int) -> str:
    """The node's data format, spelt with one letter for each axis."""
    if node.attr("data_format", "") == "NCHW_VECT_C":
        raise node.unsupported("the data format NCHW_VECT_C is not supported")
    spatial = "DHW"[5 - rank :]
    is_channels_first = node.attr("data_format", "NHWC").startswith(("NC", "CHANNELS_FIRST"))
    return f"NC{spatial}" if is_channels_first else f"N{spatial}C"


def spatial_part(node: TFNode, role: str, values: Sequence[int], layout: str) -> tuple[int, ...]:
    """Of positive integers, one for each axis, those of the spatial axes. The others have to be 1."""
    if len(values) != len(layout) or min(values) < 1:
        raise node.invalid(f"{role} is {list(values)}; expected {len(layout)} positive integers")
    if any(value != 1 for letter, value in zip(layout, values, strict=True) if letter in "NC"):
        raise node.unsupported(f"{role} is {list(values)}, but must be 1 along the batch and the channels")
    return tuple(value for letter, value in zip(layout, values, strict=True) if letter not in "NC")


def geometry_of(node: TFNode, rank: int, strides: Sequence[int] | None = None) -> Geometry:
    """`strides` is for the ops that take them as an operand."""
    layout = layout_of(node, rank)
    rates = "rates" if node.has_attr("rates") else "dilations"
    return Geometry(
        layout,
        spatial_part(node, "strides", node.attr("strides") if strides is None else strides, layout),
        spatial_part(node, rates, node.attr(rates, ()) or (1,) * rank, layout),
        _pads(node, layout),
    )


def _pads(node: TFNode, layout: str) -> Pads:
    if node.attr("padding") != "EXPLICIT":
        return "same" if node.attr("padding") == "SAME" else ((0, 0),) * (len(layout) - 2)
    amounts = node.attr("explicit_paddings")
    if len(amounts) != 2 * len(layout) or min(amounts) < 0:
        raise node.invalid(f"explicit_paddings is {list(amounts)}; expected {2 * len(layout)} natural numbers")
    pads = dict(zip(layout, zip(amounts[::2], amounts[1::2], strict=True), strict=True))
    if any(pads.pop("N") + pads.pop("C")):
        raise node.invalid(f"explicit_paddings is {list(amounts)}, but must be 0 along the batch and the channels")
    return tuple(pads.values())
