"""Lets a first convolution read an image as it is stored, with the colours of each pixel side by side.

Otherwise the image needs a Transpose, and ONNX Runtime's kernel goes over its whole result once for each colour.
"""

from __future__ import annotations

from tfport.ir import DType, Graph, Node, Shape, fn, ops
from tfport.knobs import Tuning
from tfport.passes.analysis.match import producer
from tfport.passes.analysis.neighbours import CHANNEL_ALIGNMENT, CHANNEL_BLOCK, stored
from tfport.passes.rule import Replacement, Stage, rule

# The padded ends of the rows become slower, which small images and wide padding do not make up for.
MIN_PIXELS, MAX_PADDING = 256, 2


@rule(ops.Conv, knob="ShapeConvForRuntime", stage=Stage.LATE, quirk=Tuning.BLOCKED_LAYOUT)
def convolve_interleaved(g: Graph, node: Node[ops.Conv]) -> Replacement:
    """A row of pixels is a longer row of one channel, along which the window moves by whole pixels."""
    (x, filter, *bias), op = node.inputs, node.op
    planes = producer(x, ops.Transpose, only_use=True)
    if planes is None or planes.op.perm != (0, 3, 1, 2) or (weights := stored(filter)) is None:
        return None
    if x.dtype is not DType.F32 or op.groups != 1 or isinstance(op.pads, str) or op.dilations[1] != 1:
        return None
    filters, channels, rows, columns = weights.shape
    has_blocks = channels >= CHANNEL_BLOCK and channels % CHANNEL_ALIGNMENT == 0
    if has_blocks or channels == 1 or (size := Shape(x.shape[2:]).static) is None or 0 in node.output.shape.dims:
        return None
    (height, width), (down, across), (vertical, (left, right)) = size, op.strides, op.pads
    if height * width < MIN_PIXELS or max(left, right) > MAX_PADDING:
        return None
    interleaved = fn.reshape(planes.inputs[0], [-1, 1, height, width * channels])
    with g.named(filter.producer.origin):
        kernel = g.const(weights.transpose(0, 2, 3, 1).reshape(filters, 1, rows, columns * channels))
    wide = op.replace(strides=(down, across * channels), pads=(vertical, (left * channels, right * channels)))
    return g.emit(wide, interleaved, kernel, *bias)
