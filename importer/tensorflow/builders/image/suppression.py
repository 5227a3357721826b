"""Non-maximum suppression."""

from __future__ import annotations

import numpy as np

from tfport.importer.builder import Results, TFNode, registry
from tfport.importer.lowerings.suppression import choose_greedily, detections, suppress_hard, suppress_softly
from tfport.ir import DType, Graph, Value, dims, fn, ops
from tfport.ir.expansions.resampling import as_float, as_index
from tfport.ir.fn.shapes import length

_RANKS = (2, 1, 0, 0, 0, 0)
_HALF = "float16 is computed in float32."
_COMBINED = (
    "equal scores come in the order of class and box, which TensorFlow leaves open; "
    "scores below -1 are kept, where TensorFlow may return its padding in their place"
)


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
    indices = fn.cast(suppress_hard(as_float(boxes), as_float(scores), limit, overlap, threshold), DType.I32)
    return _padded(node, limit, indices) if node.op.endswith("V4") else indices


@registry.lowering("NonMaxSuppressionV5", ranks=_RANKS, limits=_HALF)
def suppress_with_scores(
    g: Graph, node: TFNode, boxes: Value, scores: Value, limit: Value, *settings: Value
) -> Results:
    """Soft suppression ignores the threshold of overlap."""
    boxes, wide, overlap, threshold, sigma = map(as_float, (boxes, scores, *settings))

    def hard() -> list[Value]:
        indices = suppress_hard(boxes, wide, limit, overlap, threshold)
        return [indices, fn.gather(wide, indices)]

    indices, kept = fn.cond(sigma > 0, lambda: suppress_softly(boxes, wide, limit, threshold, sigma), hard)
    return _padded(node, limit, fn.cast(indices, DType.I32), fn.cast_like(kept, scores))


@registry.lowering("NonMaxSuppressionWithOverlaps", ranks=_RANKS)
def suppress_by_matrix(
    g: Graph, node: TFNode, overlaps: Value, scores: Value, limit: Value, allowed: Value, threshold: Value
) -> Results:
    def drop(current: Value, best: Value) -> Value:
        return fn.where(fn.gather(overlaps, best, 1) > allowed, -np.inf, current)

    return fn.cast(choose_greedily(scores, limit, threshold, drop)[0], DType.I32)


@registry.lowering("CombinedNonMaxSuppression", ranks=(4, 3, 0, 0, 0, 0), limits=_COMBINED)
def suppress_combined(
    g: Graph, node: TFNode, boxes: Value, scores: Value, per_class: Value, total: Value, *thresholds: Value
) -> Results:
    if dims.differ(boxes.shape[2], 1) and dims.differ(boxes.shape[2], scores.shape[2]):
        raise node.invalid(f"boxes has shape {boxes.shape}; expected one box for all classes, or one for each")
    per_class, total = as_index(per_class), as_index(total)
    if node.attr("pad_per_class"):
        total = fn.minimum(total, per_class * fn.dim(scores, 2))
    image, kind, box, score = detections(boxes, scores, per_class, *thresholds)

    # Each image ranks all detections. Blanks come first, so they win the ties with the other images' detections.
    def after_blanks(x: Value, axis: int = 0, fill: float = 0) -> Value:
        return fn.pad(x, [total], [0], [axis], fill=fill)

    is_own = fn.equal(fn.unsqueeze(fn.row_numbers(scores), 1), image)
    ranking = after_blanks(fn.where(is_own, score, -np.inf), 1, -np.inf)
    order = g.emit_all(ops.TopK(1), ranking, fn.vector(g, [total]))[1]
    columns = fn.clip(box, 0, 1) if node.attr("clip_boxes") else box, score, as_float(kind)
    count = fn.reduce("sum", fn.cast(order >= total, DType.I32), 1)
    return [*(fn.gather(after_blanks(column), order) for column in columns), count]
