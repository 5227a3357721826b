import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw

from op_cases.convolution import IMAGES, VOLUMES, input_gradient
from support.oracle import Case, Given, f16, f32, f64, i32, i64, u8

WINDOWS = [([3, 2], 2, "SAME"), (2, [1, 3], "VALID"), (1, 2, "SAME"), (2, 4, "SAME"), (9, 2, "SAME")]
WINDOWS_3D = [([2, 3, 2], [1, 2, 2], "SAME"), (2, 2, "VALID"), (2, 3, "SAME")]
PATCHES = [(3, 2, 1, "SAME"), (2, 2, 1, "VALID"), (3, 3, 1, "SAME"), (2, 1, 3, "SAME"), (2, 3, 2, "VALID")]


def each(pool, windows=WINDOWS):
    return lambda x: [pool(x, *window) for window in windows]


def gradient_of(pool):
    return lambda x, *window: input_gradient(lambda x: pool(x, *window), x)


def with_argmax(include_batch=False):
    return lambda x, *window: tf.nn.max_pool_with_argmax(x, *window, include_batch_in_index=include_batch)


def max_pool_v2(x):
    return raw.MaxPoolV2(input=x, ksize=[1, 3, 2, 1], strides=[1, 2, 1, 1], padding="SAME")


def patches(x, kernel, stride, rate, padding):
    return tf.image.extract_patches(x, [1, kernel, 2, 1], [1, stride, 2, 1], [1, rate, 1, 1], padding)


def dilations(x, w):
    return [tf.nn.dilation2d(x, w, [1, stride, 1, 1], padding, "NHWC", [1, rate, 2, 1])
            for stride, rate, padding in ((2, 1, "SAME"), (1, 2, "VALID"), (1, 11, "SAME"))]  # fmt: skip


CASES = [
    Case("MaxPool", each(tf.nn.max_pool2d, [*WINDOWS, (3, 2, [[0, 0], [2, 1], [0, 2], [0, 0]])]), x=IMAGES),
    Case("MaxPool", each(tf.nn.max_pool2d, WINDOWS[:2]), id="wide", x=f32("n", "h", "w", 16)),
    Case("MaxPool", lambda x: tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID"),
         id="after_zeros", x=f32("n", "h", "w", 2, low=-2, high=-1)),
    Case("MaxPool", lambda x: tf.nn.max_pool2d(x, 4, 1, "VALID"), id="no_window", x=f32("n", "k", 5, 2)),
    Case("MaxPool", lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME"), id="no_images", x=f32("z", 3, 5, 2)),
    Case("MaxPool", lambda x: tf.nn.max_pool1d(x, 2, 2, "SAME"), id="infinite",
         x=Given([[[-np.inf], [-3], [np.inf], [1], [-np.inf]]])),
    Case("MaxPool", lambda x: tf.nn.max_pool2d(tf.where(x > 1, tf.nn.relu(x), -np.inf), 2, 2, "VALID"), id="masked",
         x=IMAGES),
    Case("MaxPool", lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 2], [1, 1, 1, 2], "VALID"), id="channels", x=IMAGES),
    *(
        Case("MaxPool", each(tf.nn.max_pool2d, WINDOWS[:2]), id=x.dtype.name, x=x)
        for x in (f16("n", "h", 5, 2), f64("n", "h", 5, 2), u8("n", "h", 5, 2), i32("n", "h", 5, 2, high=2**31),
                  i64("n", "h", 5, 2, low=-2**62, high=2**62))
    ),
    Case("MaxPoolV2", max_pool_v2, x=IMAGES),
    Case("MaxPool3D", each(tf.nn.max_pool3d, WINDOWS_3D), x=VOLUMES),
    Case("AvgPool", each(tf.nn.avg_pool2d), x=IMAGES),
    Case("AvgPool", each(tf.nn.avg_pool2d, WINDOWS[:2]), id="wide", x=f32("n", "h", "w", 16)),
    Case("AvgPool", lambda x: tf.nn.avg_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 0], [0, 0]]), 3, 1, "SAME"),
         id="after_zeros", x=IMAGES),
    Case("AvgPool3D", each(tf.nn.avg_pool3d, WINDOWS_3D), x=VOLUMES),
    Case("MaxPoolWithArgmax", each(with_argmax(), WINDOWS[::3]), x=IMAGES),
    Case("MaxPoolWithArgmax", lambda x: each(with_argmax(True), WINDOWS[:2])(tf.round(x)), id="ties", x=IMAGES),
    Case("MaxPoolWithArgmax", each(with_argmax(), WINDOWS[:2]), id="int64", x=i64("n", "h", 5, 2)),
    Case("MaxPoolGrad", lambda x: each(gradient_of(tf.nn.max_pool2d), WINDOWS[:2])(tf.round(x)), x=IMAGES),
    Case("MaxPoolGradV2", gradient_of(max_pool_v2), x=IMAGES),
    Case("MaxPoolGradWithArgmax",
         lambda x: [input_gradient(lambda x, b=b: with_argmax(b)(x, 3, 2, "SAME")[0], x) for b in (False, True)],
         x=IMAGES),
    Case("MaxPool3DGrad", lambda x: each(gradient_of(tf.nn.max_pool3d), WINDOWS_3D[:1])(tf.round(x)), x=VOLUMES),
    Case("AvgPoolGrad", each(gradient_of(tf.nn.avg_pool2d), WINDOWS[:2] + WINDOWS[3:4]), x=IMAGES),
    Case("AvgPool3DGrad", each(gradient_of(tf.nn.avg_pool3d), WINDOWS_3D[:1]), x=VOLUMES),
    Case("ExtractImagePatches", each(patches, PATCHES), x=IMAGES),
    Case("ExtractImagePatches", each(patches, PATCHES[:2]), id="integers", x=u8("n", 6, 4, "k")),
    Case("ExtractVolumePatches",
         lambda x: [tf.extract_volume_patches(x, [1, 2, 3, 2, 1], [1, 1, 2, 2, 1], p) for p in ("SAME", "VALID")],
         x=VOLUMES),
    Case("Dilation2D", dilations, x=IMAGES, w=f32(2, 3, 4)),
    Case("Dilation2D", dilations, id="integers", x=i32("n", "h", "w", 2), w=i32(2, 3, 2)),
    Case("Dilation2D", lambda x, w: tf.nn.erosion2d(x, w, [1] * 4, "SAME", "NHWC", [1] * 4), id="erosion", x=IMAGES,
         w=f32(3, 3, 4)),
]  # fmt: skip
