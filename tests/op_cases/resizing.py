import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw

from op_cases.convolution import input_gradient
from support.oracle import Case, Given, f16, f32, f64, i64, u8

IMAGES, SIZE = f32("n", "h", "w", 2), Given([4, 13], [25, 1], np.int32)
CONVENTIONS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
KERNELS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]


def conventions(op):
    chosen = CONVENTIONS[:2] if op == "ResizeArea" else CONVENTIONS
    return lambda x, size: [getattr(raw, op)(images=x, size=size, **flags) for flags in chosen]


def gradients(op, chosen=CONVENTIONS[1:]):
    def resize(flags):
        return lambda x: getattr(raw, op)(images=x, size=[4, 13], **flags)

    return lambda x: [input_gradient(resize(flags), x) for flags in chosen]


def scale_and_translate(kernel, antialias):
    options = {"size": [6, 9], "kernel_type": kernel, "antialias": antialias}
    return lambda x, scale, shift: raw.ScaleAndTranslate(images=x, scale=scale, translation=shift, **options)


bilinear, nearest = conventions("ResizeBilinear"), conventions("ResizeNearestNeighbor")

CASES = [
    *(
        Case(op, conventions(op), x=IMAGES, size=SIZE)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea")
    ),
    *(
        Case(op, lambda x, op=op: conventions(op)(x, tf.shape(x)[1:3] * [2, 3]), id="factor", x=IMAGES)
        for op in ("ResizeBilinear", "ResizeNearestNeighbor")
    ),
    Case("ResizeBilinear", lambda x: bilinear(x, [10, 12]), id="wide", x=f32("n", 5, 6, 16)),
    Case("ResizeBilinear", lambda x: bilinear(x, [3, 5]), id="uint8", x=u8("n", 1, "w", 3, high=256)),
    Case("ResizeBilinear", lambda x: bilinear(x, [3, 5]), id="no_images", x=f16("z", "h", 4, 3)),
    Case("ResizeNearestNeighbor", lambda x: nearest(x, [82, 94]), id="inexact_factor", x=f32(1, 2, 2, 1)),
    Case("ResizeNearestNeighbor", lambda x: nearest(x, [3, 8]) + nearest(x, [22, 46]), id="ties", x=f32("n", 6, 4, 1)),
    *(
        Case("ResizeNearestNeighbor", lambda x: nearest(x, [6, 8]), id=x.dtype.name, x=x, tolerance=0)
        for x in (u8("n", 3, 4, 2), f64("n", 3, 4, 2), i64("n", 3, 4, 2, high=2**62))
    ),
    Case("ResizeArea", lambda x: tf.image.resize(x, [1, 3], "area"), id="nan_stays_local",
         x=Given([[[[1], [2], [3], [4], [5], [np.nan], [7], [8]]]])),
    *(
        Case("ScaleAndTranslate", scale_and_translate(kernel, kernel != "lanczos5"), id=kernel, x=IMAGES,
             scale=Given([0.6, 1.5], [0.25, 2]), shift=Given([1.25, -2], [0, 0]))
        for kernel in KERNELS
    ),
    Case("ScaleAndTranslate", lambda x: tf.image.resize(x, [3, 11], antialias=True), id="antialias", x=IMAGES),
    Case("ResizeBilinearGrad", gradients("ResizeBilinear"), x=IMAGES),
    Case("ResizeBicubicGrad", gradients("ResizeBicubic", CONVENTIONS[2:]), x=IMAGES),
    Case("ScaleAndTranslateGrad", lambda x: input_gradient(lambda x: tf.image.resize(x, [3, 11], antialias=True), x),
         x=IMAGES),
    Case("ResizeNearestNeighborGrad", gradients("ResizeNearestNeighbor"), x=IMAGES),
]  # fmt: skip
