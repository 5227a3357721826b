import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw

from support.oracle import Case, Given, f16, f32

SIZES = {"b": (30, 12), "e": (0, 9)}
BOXES, SCORES = f32("b", 4, low=0, high=1), f32("b", low=0, high=1)  # most of these boxes are flipped
EDGES = {
    "boxes": Given([[0, 0, 1, 1], [0, 0, 1, 0.5], [0, 0, 0, 0], [0, 0, 0, 0], [1, 1, 0, 0], [2, 2, 3, 3], [4, 4, 5, 5],
                    [6, 6, 7, 7], [8, 8, 9, 9]]),
    "scores": Given([0.9, 0.8, 0.7, 0.7, 0.9, 0.5, np.nan, -np.inf, np.finfo(np.float32).min]),
}  # fmt: skip
LIMIT = Given(20, 3, np.int32)


def v5(boxes, scores, limit=20, sigma=0.5, threshold=0.2, padded=False):
    return raw.NonMaxSuppressionV5(
        boxes=boxes, scores=scores, max_output_size=limit, iou_threshold=0.3, score_threshold=threshold,
        soft_nms_sigma=sigma, pad_to_max_output_size=padded,
    )  # fmt: skip


def combined(boxes, scores, limit=20):
    return [
        tf.image.combined_non_max_suppression(boxes, scores, 4, limit, 0.3, 0.4, pad_per_class=flag, clip_boxes=flag)
        for flag in (False, True)
    ]


def case(*arguments, **options):
    return Case(*arguments, sizes=SIZES, **options)


CASES = [
    Case("NonMaxSuppression",
         lambda boxes, scores: raw.NonMaxSuppression(boxes=boxes, scores=scores, max_output_size=9),
         **EDGES),
    case("NonMaxSuppressionV2",
         lambda boxes, scores, limit, iou: raw.NonMaxSuppressionV2(boxes=boxes, scores=scores - 0.5,
                                                                   max_output_size=limit, iou_threshold=iou),
         boxes=BOXES, scores=SCORES, limit=LIMIT, iou=Given(0.2, 0.6)),
    case("NonMaxSuppressionV3", lambda boxes, scores: tf.image.non_max_suppression(boxes, scores, 9, 0.3, 0.2),
         boxes=f16("e", 4, low=0, high=1), scores=f16("e", low=0, high=1)),
    Case("NonMaxSuppressionV3",
         lambda boxes, scores: [tf.image.non_max_suppression(boxes, scores, *settings)
                                for settings in ((9, 0.5, 0.5), (9, 0.0), (9, 1.0), (0,))],
         id="edges", **EDGES),
    case("NonMaxSuppressionV4",
         lambda boxes, scores, limit: [raw.NonMaxSuppressionV4(boxes=boxes, scores=scores, max_output_size=limit,
                                                               iou_threshold=0.3, score_threshold=0.2,
                                                               pad_to_max_output_size=flag) for flag in (False, True)],
         boxes=BOXES, scores=SCORES, limit=LIMIT),
    case("NonMaxSuppressionV5", v5, boxes=BOXES, scores=SCORES, limit=LIMIT, sigma=Given(0.1, 0)),
    case("NonMaxSuppressionV5",
         lambda boxes, scores: [v5(boxes, scores, threshold=-np.inf), v5(boxes, scores, padded=True)],
         id="negative", boxes=f32("e", 4), scores=f32("e")),
    Case("NonMaxSuppressionV5", v5, id="edges", **EDGES),
    case("NonMaxSuppressionWithOverlaps",
         lambda overlaps, scores, limit: tf.image.non_max_suppression_overlaps(overlaps, scores, limit, 0.8, 0.1),
         overlaps=f32("b", "b", low=0, high=1), scores=SCORES, limit=LIMIT),
    case("CombinedNonMaxSuppression", combined, id="shared_boxes", boxes=f32("n", "b", 1, 4),
         scores=f32("n", "b", 3), limit=LIMIT),
    case("CombinedNonMaxSuppression", combined, id="by_class", boxes=f32("n", "b", 3, 4), scores=f32("n", "b", 3)),
    case("CombinedNonMaxSuppression", combined, id="either", boxes=f32(2, "b", "m", 4), scores=f32(2, "b", 4)),
    case("CombinedNonMaxSuppression", combined, id="nothing_found", boxes=f32("n", 5, 1, 4),
         scores=f32("n", 5, 2, low=0, high=0.3)),
]  # fmt: skip
