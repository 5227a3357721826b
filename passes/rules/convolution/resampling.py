"""Recognises upsampling and pixel shuffle that are spelled with reshapes."""

from __future__ import annotations

from typing import NamedTuple

from tfport.ir import Dim, Graph, Node, Value, dims, fn, ops
from tfport.passes.analysis.cheap_reshape import reshaped
from tfport.passes.analysis.match import RESHAPES, integers, producer
from tfport.passes.analysis.neighbours import FAST_FLOATS, follows_window, has_positions
from tfport.passes.rule import Replacement, Stage, rule

KNOB = "FuseResampling"

_MAX_SPATIAL_AXES = 3


class Repetition(NamedTuple):
    """Each element of `x`, reshaped to `sizes`, is repeated in place by `factors`."""

    x: Value
    sizes: list[Dim]
    factors: list[int]


def _tiled_units(node: Node) -> tuple[Value, list[tuple[Dim, Dim]]] | None:
    """For a node that repeats only axes of size 1: its operand, and each axis's size before and after."""
    is_stack = isinstance(node.op, ops.Concat) and len(set(node.inputs)) == 1
    if not (is_stack or isinstance(node.op, ops.Tile | ops.Broadcast)):
        return None
    x, result = node.inputs[0], node.output
    if not (x.shape.is_ranked and result.shape.is_ranked) or x.rank != result.rank:
        return None
    axes = list(zip(x.shape, result.shape, strict=True))
    return (
        (x, axes) if all(old == new or (old == 1 and isinstance(new, int) and new > 0) for old, new in axes) else None
    )


def _merged_copies(value: Value) -> Repetition | None:
    """A reshape that merges each tiled axis into the one before it."""
    node = value.producer
    if not isinstance(node.op, RESHAPES) or (tiled := _tiled_units(node.inputs[0].producer)) is None:
        return None
    runs: list[tuple[Dim, int]] = []
    for old, new in tiled[1]:
        if old != 1:
            runs.append((old, 1))
        elif isinstance(new, int) and new != 1:
            if not runs:
                return None
            runs[-1] = runs[-1][0], runs[-1][1] * new
    if [size * factor for size, factor in runs] != [size for size in value.shape if size != 1]:
        return None
    padded = [(1, 1) if size == 1 else runs.pop(0) for size in value.shape]
    return Repetition(tiled[0], [size for size, _ in padded], [factor for _, factor in padded])


def _joined_copies(value: Value) -> Repetition | None:
    """A split into single slices, and a Concat of each one several times over."""
    join = producer(value, ops.Concat)
    if join is None or (split := producer(join.inputs[0], ops.Split)) is None or split.op.axis != join.op.axis:
        return None
    x, factor = split.inputs[0], len(join.inputs) // len(split.outputs)
    if set(integers(split.inputs[1]) or ()) != {1} or join.inputs != [y for y in split.outputs for _ in range(factor)]:
        return None
    return Repetition(x, list(x.shape), [factor if axis == join.op.axis else 1 for axis in range(x.rank)])


def resized_copies(value: Value) -> Repetition | None:
    if (node := producer(value, ops.Resize)) is None or node.op != _nearest(node.op.axes):
        return None
    x = node.inputs[0]
    axes = [(old, new, new // old) for old, new in zip(x.shape, value.shape, strict=True) if old != 0]
    factors = [factor for old, new, factor in axes if isinstance(factor, int) and old * factor == new]
    return Repetition(x, list(x.shape), factors) if len(factors) == x.rank else None


def _nearest(axes: tuple[int, ...]) -> ops.Resize:
    return ops.Resize(axes, "nearest", "half_pixel")


def _repetition(value: Value, depth: int = _MAX_SPATIAL_AXES) -> Repetition | None:
    """`value` as one repetition, though its axes may be repeated one after another."""
    if not depth or not value.shape.is_ranked:
        return None
    if (outer := _merged_copies(value) or _joined_copies(value) or resized_copies(value)) is None:
        return None
    x = outer.x
    if isinstance(x.producer.op, ops.Unsqueeze):
        x = x.producer.inputs[0]
    if (inner := _repetition(x, depth - 1)) is None:
        return outer
    if [size for size in x.shape if size != 1] != [size for size in outer.sizes if size != 1]:
        return outer
    before = [
        pair for pair, size in zip(zip(inner.sizes, inner.factors, strict=True), x.shape, strict=True) if size != 1
    ]
    pairs = [(1, 1) if size == 1 else before.pop(0) for size in outer.sizes]
    factors = [first * second for (_, first), second in zip(pairs, outer.factors, strict=True)]
    return Repetition(inner.x, [size for size, _ in pairs], factors)


@rule(ops.Reshape, ops.Concat, knob=KNOB, stage=Stage.LOWER)
def repeat_as_resize(g: Graph, node: Node) -> Replacement:
    """Not for one axis of four, which is how attention shares keys among heads: copying whole rows is faster."""
    if node.output.dtype not in FAST_FLOATS or (found := _repetition(node.output)) is None:
        return None
    axes = tuple(axis for axis, factor in enumerate(found.factors) if factor != 1)
    rank = node.output.rank
    if rank < 3 or 0 in axes or len(axes) < (1 if rank == 3 and follows_window(found.x) else 2):
        return None
    if (x := reshaped(found.x, found.sizes)) is None or not has_positions(x, axes):
        return None
    return g.emit(_nearest(axes), x, fn.vector(g, [fn.dim(x, axis) * found.factors[axis] for axis in axes]))


# One letter an axis: batch, channel, row, column, and the row (i) and column (j) within a block.
_SPLITS = {"nhwijc": ("NHWC", False), "nhwcij": ("NHWC", True), "nijchw": ("NCHW", False), "ncijhw": ("NCHW", True)}
_MERGES = {"nhiwjc": "NHWC", "nchiwj": "NCHW"}


@rule(ops.Reshape, knob=KNOB, stage=Stage.LOWER)
def shuffle_as_depth_to_space(g: Graph, node: Node) -> Replacement:
    shuffle = producer(node.inputs[0], ops.Permutation, only_use=True)
    if shuffle is None or len(shuffle.op.order) != 6 or node.output.dtype not in FAST_FLOATS:
        return None
    if (split := producer(shuffle.inputs[0], ops.Reshape)) is None or not split.output.shape.is_ranked:
        return None
    x = split.inputs[0]
    for letters, (layout, channel_major) in _SPLITS.items():
        result_layout = _MERGES.get("".join(letters[axis] for axis in shuffle.op.order))
        size = dict(zip(letters, split.output.shape, strict=True))
        if result_layout is None or size["i"] != size["j"] or not isinstance(block := size["i"], int) or block < 2:
            continue
        if not (_has_sizes(x, layout, size, "n", "cij", "h", "w") and follows_window(x)):
            continue
        if _has_sizes(node.output, result_layout, size, "n", "c", "hi", "wj"):
            spread = g.emit(ops.DepthToSpace(block, channel_major), g.emit(ops.FeatureEncode(layout), x))
            return g.emit(ops.FeatureDecode(result_layout), spread)
    return None


def _has_sizes(x: Value, layout: str, size: dict[str, Dim], *groups: str) -> bool:
    """Whether the N, C, H and W of `x` are the products of the `groups` of letters."""
    expected = {name: dims.product(map(size.__getitem__, group)) for name, group in zip("NCHW", groups, strict=True)}
    return x.shape.is_ranked and list(x.shape) == [expected[name] for name in layout]
