"""Which old pixels new ones come from. The arithmetic is float32 in a fixed order: its rounding picks neighbours.

`old` and `new` are the sizes of a resized axis, as int64 scalars. See `ops.Resize` for `coordinates`.
"""

from __future__ import annotations

from tfport.ir import fn, ops
from tfport.ir.dtype import DType
from tfport.ir.fn.shapes import folded, length
from tfport.ir.node import Value
from tfport.ir.op import expansion


def as_float(x: Value) -> Value:
    return fn.cast(x, DType.F32)


def as_index(x: Value) -> Value:
    return fn.cast(x, DType.I64)


def counting(count: Value) -> Value:
    """0, 1, ... as `count` floats."""
    return as_float(fn.arange(count.graph, count))


def round_half_up(x: Value) -> Value:
    """Unlike floor(x + 0.5), this is right just below a half."""
    whole = fn.floor(x)
    return whole + fn.cast_like(x - whole >= 0.5, x)


def lerp(first: Value, second: Value, share: Value) -> Value:
    return first + (second - first) * share


def step(old: Value, new: Value, coordinates: str) -> Value:
    """How many old pixels one new pixel spans."""
    if coordinates == "align_corners":
        ends = as_index(new > 1)
        old, new = old - ends, new - ends
    return as_float(old) / as_float(new)


def _scaled(old: Value, new: Value, coordinates: str) -> Value:
    return (counting(new) + 0.5 if coordinates == "half_pixel" else counting(new)) * step(old, new, coordinates)


def centres(old: Value, new: Value, coordinates: str) -> Value:
    """Where the centre of each new pixel lies among the centres of the old ones."""
    places = _scaled(old, new, coordinates)
    return places - 0.5 if coordinates == "half_pixel" else places


def nearest_sources(old: Value, new: Value, coordinates: str) -> Value:
    """The old pixel that each new one copies."""
    places = _scaled(old, new, coordinates)
    return fn.minimum(as_index(round_half_up(places) if coordinates == "align_corners" else places), old - 1)


def neighbours(places: Value, size: Value) -> tuple[Value, Value, Value]:
    """The pixels on either side of each place, on an axis of this size, and the share of the second."""
    low, high = (clamped(side(places), size) for side in (fn.floor, fn.ceil))
    return low, high, places - fn.floor(places)


def clamped(place: Value, size: Value) -> Value:
    return fn.clip(as_index(place), 0, size - 1)


@expansion(ops.Resize)
def _resize(op: ops.Resize, x: Value, sizes: Value) -> Value:
    def take(indices: Value, axis: int) -> Value:
        if not 0 < axis == x.rank - 1:
            return fn.gather(x, indices, axis)
        rows = fn.gather(fn.moveaxis(x, -1, -2), indices, -2)  # far faster than gathering single elements
        return fn.moveaxis(rows, -1, -2)

    for position, axis in sorted(enumerate(op.axes), key=lambda pair: -pair[1]):
        old, new = length(x, axis), fn.gather(sizes, position)
        if op.mode == "nearest":
            x = take(folded(nearest_sources(old, new, op.coordinates)), axis)
        else:
            low, high, share = map(folded, neighbours(centres(old, new, op.coordinates), old))
            share = fn.unsqueeze(fn.cast_like(share, x), range(1, x.rank - axis))
            x = lerp(take(low, axis), take(high, axis), share)
    return x
