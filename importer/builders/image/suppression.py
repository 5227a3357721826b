"""Non-maximum suppression."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from tfport.importer.builder import Results, registry
from tfport.importer.tf_node import TFNode
from tfport.ir import DType, Graph, Value, dims, fn, ops
from tfport.ir.fn.resampling import as_float, as_index
from tfport.ir.fn.windows import length

_RANKS = (2, 1, 0, 0, 0, 0)
_HALF = "float16 is computed in float32."
_COMBINED = (
    "equal scores come in the order of class and box, which TensorFlow leaves open; "
    "scores below -1 are kept, where TensorFlow may return its padding in their place"
)


def _suppress(boxes: Value, scores: Value, limit: Value, overlap: Value, threshold: Value) -> Value:
    """The indices of the chosen boxes, for one image and class."""
    operands = fn.unsqueeze(boxes, 0), fn.unsqueeze(scores, (0, 1)), as_index(limit), overlap, threshold
    return fn.gather(boxes.graph.emit(ops.NonMaxSuppression(), *operands), 2, 1)


def _choose_greedily(
    scores: Value, limit: Value, threshold: Value, rescore: Callable[[Value, Value], Value]
) -> Sequence[Value]:
    """The chosen indices and their scores. `rescore(scores, best)` gives the scores once `best` is chosen.

    A negative score rises when it is damped, but keeps its place in TensorFlow's queue.
    """
    g = scores.graph
    indices = fn.row_numbers(scores)

    def choose(_: Value, current: Value, is_open: Value) -> list[Value]:
        best = fn.argmax(fn.where(is_open, fn.minimum(current, scores), -np.inf), 0)
        following = rescore(current, best)
        is_open &= (following > threshold) & fn.not_equal(indices, best)
        return [fn.reduce("max", is_open), following, is_open, best, fn.gather(current, best)]

    is_open = scores > threshold
    return fn.loop(g, choose, [scores, is_open], limit=limit, condition=fn.reduce("max", is_open))[2:]


def _suppress_softly(boxes: Value, scores: Value, limit: Value, threshold: Value, sigma: Value) -> Sequence[Value]:
    corners = fn.split(boxes, [2, 2], 1)
    near, far = fn.minimum(*corners), fn.maximum(*corners)
    areas, rate = fn.reduce("prod", far - near, 1), -0.5 / sigma

    def damp(current: Value, best: Value) -> Value:
        sides = fn.minimum(far, fn.gather(far, best)) - fn.maximum(near, fn.gather(near, best))
        shared = fn.reduce("prod", fn.maximum(sides, 0), 1)
        overlap = fn.where(shared > 0, shared / (areas + fn.gather(areas, best) - shared), 0)
        return current * fn.exp(rate * overlap * overlap)

    return _choose_greedily(scores, limit, threshold, damp)


def _padded(node: TFNode, limit: Value, *vectors: Value) -> list[Value]:
    """The vectors, filled up to `limit` if the node says so, and their length without the filling."""
    count = length(vectors[0], 0)
    if node.attr("pad_to_max_output_size"):
        vectors = tuple(fn.pad(vector, [0], [as_index(limit) - count]) for vector in vectors)
    return [*vectors, fn.cast(count, DType.I32)]


@registry.lowering("NonMaxSuppression", ranks=_RANKS)
@registry.lowering("NonMaxSuppressionV2", "NonMaxSuppressionV3", "NonMaxSuppressionV4", ranks=_RANKS, limits=_HALF)
def suppress(g: Graph, node: TFNode, boxes: Value, scores: Value, limit: Value, *thresholds: Value) -> Results:
    overlap = as_float(thresholds[0]) if thresholds else g.const(node.attr("iou_threshold"), DType.F32)
    threshold = as_float(thresholds[1]) if len(thresholds) == 2 else g.const(np.finfo(np.float32).min)
    indices = fn.cast(_suppress(as_float(boxes), as_float(scores), limit, overlap, threshold), DType.I32)
    return _padded(node, limit, indices) if node.op.endswith("V4") else indices


@registry.lowering("NonMaxSuppressionV5", ranks=_RANKS, limits=_HALF)
def suppress_with_scores(
    g: Graph, node: TFNode, boxes: Value, scores: Value, limit: Value, *settings: Value
) -> Results:
    """Soft suppression ignores the threshold of overlap."""
    boxes, wide, overlap, threshold, sigma = map(as_float, (boxes, scores, *settings))

    def hard() -> list[Value]:
        indices = _suppress(boxes, wide, limit, overlap, threshold)
        return [indices, fn.gather(wide, indices)]

    indices, kept = fn.cond(sigma > 0, lambda: _suppress_softly(boxes, wide, limit, threshold, sigma), hard)
    return _padded(node, limit, fn.cast(indices, DType.I32), fn.cast_like(kept, scores))


@registry.lowering("NonMaxSuppressionWithOverlaps", ranks=_RANKS)
def suppress_by_matrix(
    g: Graph, node: TFNode, overlaps: Value, scores: Value, limit: Value, allowed: Value, threshold: Value
) -> Results:
    def drop(current: Value, best: Value) -> Value:
        return fn.where(fn.gather(overlaps, best, 1) > allowed, -np.inf, current)

    return fn.cast(_choose_greedily(scores, limit, threshold, drop)[0], DType.I32)


def _detections(boxes: Value, scores: Value, *settings: Value) -> tuple[Value, Value, Value, Value]:
    """The image, class, box and score of all that survive within their class, each as [detection, ...]."""
    g, classes = boxes.graph, fn.dim(scores, 2)
    scores, is_shared = fn.transpose(scores, (0, 2, 1)), boxes.shape[2] == 1
    if is_shared:
        boxes = fn.squeeze(boxes, 2)
    else:  # each class is an image of its own
        boxes = fn.merge_axes(fn.broadcast_to(fn.transpose(boxes, (0, 2, 1, 3)), [1, classes, 1, 1]), 0, 2)
        scores = fn.unsqueeze(fn.merge_axes(scores, 0, 2), 1)
    chosen = g.emit(ops.NonMaxSuppression(), boxes, scores, *settings)
    first = fn.gather(chosen, 0, 1)
    image, kind = (first, fn.gather(chosen, 1, 1)) if is_shared else (first // classes, first % classes)
    return image, kind, fn.gather_nd(boxes, fn.gather(chosen, [0, 2], 1)), fn.gather_nd(scores, chosen)


@registry.lowering("CombinedNonMaxSuppression", ranks=(4, 3, 0, 0, 0, 0), limits=_COMBINED)
def suppress_combined(
    g: Graph, node: TFNode, boxes: Value, scores: Value, per_class: Value, total: Value, *thresholds: Value
) -> Results:
    if dims.differ(boxes.shape[2], 1) and dims.differ(boxes.shape[2], scores.shape[2]):
        raise node.invalid(f"boxes has shape {boxes.shape}; expected one box for all classes, or one for each")
    per_class, total = as_index(per_class), as_index(total)
    if node.attr("pad_per_class"):
        total = fn.minimum(total, per_class * fn.dim(scores, 2))
    image, kind, box, score = _detections(boxes, scores, per_class, *thresholds)

    # Each image ranks all detections. Blanks come first, so they win the ties with the other images' detections.
    def after_blanks(x: Value, axis: int = 0, fill: float = 0) -> Value:
        return fn.pad(x, [total], [0], [axis], fill=fill)

    is_own = fn.equal(fn.unsqueeze(fn.row_numbers(scores), 1), image)
    ranking = after_blanks(fn.where(is_own, score, -np.inf), 1, -np.inf)
    order = g.emit_all(ops.TopK(1), ranking, fn.vector(g, [total]))[1]
    columns = fn.clip(box, 0, 1) if node.attr("clip_boxes") else box, score, as_float(kind)
    count = fn.reduce("sum", fn.cast(order >= total, DType.I32), 1)
    return [*(fn.gather(after_blanks(column), order) for column in columns), count]
