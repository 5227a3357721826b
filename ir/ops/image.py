"""Ops that resample images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tfport.ir.dtype import DType
from tfport.ir.op import Op, check_axes, permute_axes, require
from tfport.ir.ops.shaping import sizes_in
from tfport.ir.shape import TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["Resize"]


class Resize(Op):
    """Resample `x` along `axes` to the sizes in the second operand. `mode` is "nearest" or "linear".

    `coordinates` is "half_pixel", "asymmetric" or "align_corners". They are computed in float32, whose rounding
    decides which neighbour is nearest where two are equally near.
    """

    axes: tuple[int, ...]
    mode: str
    coordinates: str
    data_operands = 1

    def infer(self, x: Value, sizes: Value) -> TensorType:
        check_axes(x, self.axes)
        wanted = sizes_in(sizes)
        require(len(wanted) == len(self.axes), f"the size has {len(wanted)} elements; expected {len(self.axes)}")
        require(not any(isinstance(size, int) and size < 1 for size in wanted), f"cannot resize to {wanted}")
        require(self.mode == "nearest" or x.dtype.is_float, f"cannot interpolate {x.dtype}")
        return x.type.with_shape(x.shape.with_dims(self.axes, wanted))

    def expand(self, x: Value, sizes: Value) -> Value:
        from tfport.ir import fn

        for position, axis in reversed(list(enumerate(self.axes))):
            old, new = fn.gather(fn.shape_of(x), axis), fn.gather(sizes, position)
            if self.mode == "nearest":
                x = fn.gather(x, nearest_sources(old, new, self.coordinates), axis)
            else:
                low, high, share = linear_sources(old, new, self.coordinates)
                first, weight = fn.gather(x, low, axis), fn.unsqueeze(fn.cast_like(share, x), range(1, x.rank - axis))
                x = first + (fn.gather(x, high, axis) - first) * weight
        return x

    def permuted(self, perm: tuple[int, ...]) -> Op:
        return self.replace(axes=permute_axes(self.axes, perm))


def resize_step(old: Value, new: Value, coordinates: str) -> Value:
    """How many old pixels one new pixel spans. `old` and `new` are sizes, as int64 scalars."""
    from tfport.ir import fn

    if coordinates == "align_corners":
        ends = fn.cast(new > 1, DType.I64)
        old, new = old - ends, new - ends
    return fn.cast(old, DType.F32) / fn.cast(new, DType.F32)


def _scaled(old: Value, new: Value, coordinates: str) -> Value:
    from tfport.ir import fn

    places = fn.cast(fn.arange(new.graph, new), DType.F32)
    return (places + 0.5 if coordinates == "half_pixel" else places) * resize_step(old, new, coordinates)


def source_positions(old: Value, new: Value, coordinates: str) -> Value:
    """Where the centre of each new pixel lies among the centres of the old ones."""
    places = _scaled(old, new, coordinates)
    return places - 0.5 if coordinates == "half_pixel" else places


def nearest_sources(old: Value, new: Value, coordinates: str) -> Value:
    """The old pixel that each new one copies."""
    from tfport.ir import fn

    places = _scaled(old, new, coordinates)
    sources = fn.cast(places, DType.I64)
    if coordinates == "align_corners":
        sources += fn.cast(places - fn.floor(places) >= 0.5, DType.I64)
    return fn.minimum(sources, old - 1)


def linear_sources(old: Value, new: Value, coordinates: str) -> tuple[Value, Value, Value]:
    """The two old pixels that each new one mixes, and the share of the second."""
    from tfport.ir import fn

    places = source_positions(old, new, coordinates)
    low, high = (fn.clip(fn.cast(side(places), DType.I64), 0, old - 1) for side in (fn.floor, fn.ceil))
    return low, high, places - fn.floor(places)
