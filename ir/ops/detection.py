"""Ops on bounding boxes. A box is two opposite corners: y, x, y, x."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tfport.ir import dims
from tfport.ir.dtype import Array, DType
from tfport.ir.op import Op, common_dtype, require
from tfport.ir.shape import Shape, TensorType

if TYPE_CHECKING:
    from tfport.ir.node import Value

__all__ = ["NonMaxSuppression"]


class NonMaxSuppression(Op):
    """For each image and class, take boxes by falling score, but none that overlaps a taken one too much.

    Operands: float32 boxes [image, box, 4] and scores [image, class, box]; then scalars: the most boxes to take, the
    greatest intersection over union to allow, and the score to exceed. Ties go to the earlier box.
    The result has a row (image, class, box) for each box, by image, then by class, then in the order taken.
    """

    def infer(self, boxes: Value, scores: Value, limit: Value, overlap: Value, threshold: Value) -> TensorType:
        fits = boxes.rank == scores.rank == 3 and not dims.differ(boxes.shape[2], 4)
        fits = fits and Shape(boxes.shape[:2]).admits(Shape(scores.shape[::2]))
        require(fits, f"boxes of shape {boxes.shape} do not suit scores of shape {scores.shape}")
        require(common_dtype(boxes, scores, overlap, threshold) is DType.F32, "boxes and scores must be float32")
        require(overlap.const is None or 0 <= overlap.const <= 1, "the threshold of overlap must be from 0 to 1")
        return TensorType(DType.I64, Shape([None, 3]))

    def evaluate(self, boxes: Array, scores: Array, limit: Array, overlap: Array, threshold: Array) -> Array:
        near, far = np.minimum(boxes[..., :2], boxes[..., 2:]), np.maximum(boxes[..., :2], boxes[..., 2:])
        areas, rows = (far - near).prod(-1), []
        for image, kind in np.ndindex(scores.shape[:2]):
            order = np.argsort(-scores[image, kind], kind="stable")
            left = order[scores[image, kind, order] > threshold]
            for _ in range(min(int(limit), len(left))):
                if not len(left):
                    break
                best, left = left[0], left[1:]
                sides = np.minimum(far[image, left], far[image, best]) - np.maximum(
                    near[image, left], near[image, best]
                )
                shared = np.maximum(sides, 0).prod(-1)
                left = left[~(shared / (areas[image, left] + areas[image, best] - shared) > overlap)]
                rows.append((image, kind, best))
        return np.array(rows, np.int64).reshape(-1, 3)
