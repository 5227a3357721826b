"""Convolves an upsampled map without upsampling it. Twofold, a 3x3 window then takes 16 products in place of 36."""

from __future__ import annotations

from itertools import product

import numpy as np

from tfport.ir import Array, DType, Graph, Node, Shape, Value, fn, ops
from tfport.knobs import Tuning
from tfport.passes.analysis.match import likely_size, producer
from tfport.passes.analysis.neighbours import stored
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.convolution.resampling import resized_copies

MIN_CHANNELS = 64  # with fewer, adding up the overlapping windows takes what the products save
MIN_POSITIONS = 16  # with fewer, the time goes to fetching the weights, of which there are then more


def _upsampling(x: Value) -> tuple[Value, tuple[int, ...]] | None:
    """The map whose pixels `x` repeats, and how often along each axis, if that is worth avoiding."""
    if len(x.uses) != 1 or (found := resized_copies(x)) is None or found.factors[:2] != [1, 1]:
        return None
    small, factors = found.x, tuple(found.factors[2:])
    is_large = likely_size(Shape(small.shape[2:])) >= MIN_POSITIONS and likely_size(Shape([x.shape[1]])) >= MIN_CHANNELS
    return (small, factors) if is_large and min(factors) > 1 else None


def _footprint(weights: Array, factors: tuple[int, ...]) -> Array:
    """What one pixel adds to the result through all its copies, as the filter of a transposed convolution."""
    flipped = weights[:, :, ::-1, ::-1].swapaxes(0, 1)
    channels, filters, rows, columns = flipped.shape
    total = np.zeros((channels, filters, rows + factors[0] - 1, columns + factors[1] - 1), weights.dtype)
    for row, column in product(*map(range, factors)):
        total[:, :, row : row + rows, column : column + columns] += flipped
    return total


@rule(ops.Conv, knob="ReduceConvWork", stage=Stage.LATE, quirk=Tuning.FAST_TRANSPOSED_CONV, rounds=True)
def convolve_before_upsampling(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """As in a U-Net, the upsampled map may be one of several that are joined. The others keep their convolution."""
    (x, filter, *bias), op = node.inputs, node.op
    if x.rank != 4 or x.dtype is not DType.F32 or (weights := stored(filter)) is None or isinstance(op.pads, str):
        return None
    if op != ops.Conv((1, 1), op.pads, (1, 1)) or max(kernel := weights.shape[2:]) == 1:
        return None
    join = producer(x, ops.Concat, only_use=True)
    parts = join.inputs if join is not None and join.op.axis == 1 else [x]
    place, found = next(((i, found) for i, part in enumerate(parts) if (found := _upsampling(part))), (0, None))
    if found is None:
        return None
    crops = tuple((size - 1 - before, size - 1 - after) for size, (before, after) in zip(kernel, op.pads, strict=True))
    if (widths := Shape([part.shape[1] for part in parts]).static) is None or np.min(crops) < 0:
        return None
    small, factors = found
    channels = slice(sum(widths[:place]), sum(widths[: place + 1]))
    if not np.isfinite(footprint := _footprint(weights[:, channels], factors)).all():
        return None
    with g.named(filter.producer.origin):
        spread, others = g.const(footprint), g.const(np.delete(weights, channels, 1))
    result = g.emit(ops.ConvTranspose(factors, crops, (1, 1)), small, spread, *bias)
    return result + g.emit(op, fn.concat([*parts[:place], *parts[place + 1 :]], 1), others) if parts[1:] else result
