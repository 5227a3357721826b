"""Runs 3-D convolutions and pools on ONNX Runtime's blocked kernels, which have two spatial axes.

The frames of a volume join the batch, and stay there from one layer to the next.
"""

from __future__ import annotations

import math
from functools import reduce
from operator import add
from typing import TypeVar

from tfport.ir import DType, Graph, Node, Value, fn, ops
from tfport.ir.expansions.windows import Slide, pad_for
from tfport.ir.fn.shapes import length
from tfport.knobs import Tuning
from tfport.passes.analysis.axis_orders import Order, without_axes
from tfport.passes.analysis.match import producer
from tfport.passes.analysis.neighbours import follows_window, stored
from tfport.passes.rule import Replacement, Stage, rule
from tfport.passes.rules.convolution.one_dimensional import per_axis

KNOB = "ShapeConvForRuntime"

MAX_LAYERS = 8  # of a window; each copies the frames that it meets

_Windowed = TypeVar("_Windowed", bound=ops.Windowed)
_SWAP = (0, 2, 1, 3, 4)  # between channels first and frames first


def _is_volume(x: Value) -> bool:
    return x.dtype is DType.F32 and x.shape.is_ranked and x.rank == 5 and 0 not in x.shape.dims


def _is_framed(x: Value) -> bool:
    return x.producer.op == ops.Transpose(_SWAP) and _is_volume(x) and follows_window(x, ops.Reshape)


def _clips_behind(x: Value) -> tuple[Value, Order]:
    """`x` as [batch, frames, ...], with the other axes as they are stored; and the Transpose to channels first."""
    transpose = producer(x, ops.Transpose)
    if transpose is None or transpose.op.perm[0:3:2] != (0, 1):
        return fn.transpose(x, _SWAP), (0, 1, 2, 3)
    return transpose.inputs[0], without_axes(transpose.op.perm, [1])


def _frames(x: Value) -> Value:
    return fn.merge_axes(fn.transpose(x, _SWAP), 0, 2)


def _clips(frames: Value, batch: fn.Size, depth: fn.Size) -> Value:
    return fn.reshape(frames, [batch, depth, *fn.sizes(frames)[1:]])


def _layers(clips: Value, slide: Slide, fill: float = 0) -> list[Value]:
    """For each layer of a window, the frames that it meets."""
    padded, starts = pad_for(clips, [slide], fill), range(0, slide.span, slide.dilation)
    return [fn.slice_axis(padded, 1, start, start + 1 - slide.span or ops.END, slide.stride) for start in starts]


def _within_frames(op: _Windowed) -> _Windowed:
    return op.replace(**{name: values[1:] for name, values in per_axis(op).items()})


@rule(ops.Conv, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def convolve_along_depth(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """A window of one pixel in each frame needs no copies: each frame is a row."""
    (x, filter, *bias), op = node.inputs, node.op
    if not (_is_volume(x) and _is_volume(node.output)) or stored(filter) is None or filter.shape[2] == 1:
        return None
    if filter.shape[3:] != (1, 1) or op.strides[1:] != (1, 1) or x.shape[3:] != node.output.shape[3:]:
        return None
    across = op.replace(**{name: values[:2] for name, values in per_axis(op).items()})
    y = g.emit(across, fn.merge_axes(x, 3, 5), fn.squeeze(filter, 4), *bias)
    return fn.reshape(y, [*fn.sizes(y)[:3], *fn.sizes(x)[3:]])


@rule(ops.Conv, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def convolve_by_frames(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """Each layer of the window is a 2-D convolution, and the kernel adds their results up."""
    (x, filter, *bias), op = node.inputs, node.op
    if not (_is_volume(x) and _is_volume(node.output)) or (weights := stored(filter)) is None:
        return None
    if weights.shape[2] > MAX_LAYERS:
        return None
    slide, (clips, order) = op.slides(weights.shape[2:], op.dilations)[0]._replace(axis=1), _clips_behind(x)
    terms: list[Value] = []
    for layer, met in enumerate(_layers(clips, slide)):
        with g.named(filter.producer.origin):
            kernel = g.const(weights[:, :, layer])
        frames = fn.transpose(fn.merge_axes(met, 0, 2), order)
        terms.append(g.emit(_within_frames(op), frames, kernel, *(() if layer else bias)))
    return fn.transpose(_clips(reduce(add, terms), fn.dim(x, 0), slide.windows(length(x, 2))), _SWAP)


@rule(ops.MaxPool, ops.AvgPool, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT, rounds=True)
def pool_by_frames(g: Graph, node: Node[ops.MaxPool | ops.AvgPool]) -> Replacement:
    """Within each frame, and then across the frames."""
    x, op = node.inputs[0], node.op
    if not (_is_framed(x) and _is_volume(node.output)) or op.kernel[0] > MAX_LAYERS:
        return None
    if isinstance(op, ops.AvgPool) and op.kernel[0] > op.strides[0]:
        return None  # tuning/averages.py copies less
    slide, within = op.slides(op.kernel)[0]._replace(axis=1), _within_frames(op)
    frames = _frames(x) if max(*within.kernel, *within.strides) == 1 else g.emit(within, _frames(x))
    clips = _clips(frames, fn.dim(x, 0), fn.dim(x, 2))
    if isinstance(op, ops.MaxPool):
        pooled = reduce(fn.maximum, _layers(clips, slide, -math.inf))
    else:
        counts = reduce(add, _layers(fn.full(g, [1, fn.dim(x, 2), 1, 1, 1], 1, x.dtype), slide))
        pooled = reduce(add, _layers(clips, slide)) / counts
    return fn.transpose(pooled, _SWAP)


@rule(ops.Elementwise, ops.ChannelAffine, ops.Concat, knob=KNOB, stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def stay_in_frames(g: Graph, node: Node) -> Replacement:
    """Moves the way back to a volume on, until it meets the next layer's way to frames."""
    data, result = node.inputs[: node.op.data_operands], node.output
    volumes = [x for x in data if not x.is_const or x.shape.size != 1 or x.rank > 4]
    if not volumes or not all(map(_is_framed, volumes)):
        return None
    if isinstance(node.op, ops.Concat):
        if node.op.axis != 1:
            return None
    elif any(x.shape != result.shape for x in volumes):
        return None
    operands = [_frames(x) if x in volumes else x for x in node.inputs]
    return fn.transpose(_clips(g.emit(node.op, *operands), fn.dim(volumes[0], 0), fn.dim(volumes[0], 2)), _SWAP)
