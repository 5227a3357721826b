import numpy as np
import tensorflow as tf
from tensorflow import raw_ops as raw

from support.oracle import Case, Given, f16, f32, f64, i32, weights

IMAGES, VOLUMES = f32("n", "h", "w", 4), f32("n", "t", "h", "w", 2)
ONE_IMAGE = f32(1, "h", "w", 4)  # the fused kernels reuse the first image's rows for the others
EXPLICIT = [[0, 0], [2, 0], [1, 4], [0, 0]]
MIRROR = [[0, 0], [2, 1], [0, 3], [0, 0]]


def input_gradient(function, x):
    """Of an output weighted by its own values, so that no two places get the same gradient."""
    y = function(x)
    return tf.gradients(y, x, tf.sin(y))[0]


def enlarged(x, kernel, stride, padding, extra=0):
    n, h, w = tf.unstack(tf.shape(x))[:3]
    size = [n, h * stride + extra, w * stride + extra, 3]
    return tf.nn.conv2d_transpose(x, weights(kernel, kernel, 3, 4), size, stride, padding)


def general_conv(x, w, **options):
    return raw.Conv(input=x, filter=w, padding="SAME", **options)


@tf.function(jit_compile=True)
def beyond_the_cpu_kernels(x):
    """Channels first, and gradients of dilated and grouped convolutions: only XLA runs these on a CPU."""
    first = {"data_format": "NCHW"}
    forward = [
        lambda x: tf.nn.conv2d(x, weights(2, 3, 4, 3), [2, 1], [[0, 0], [0, 0], [1, 0], [2, 3]], **first),
        lambda x: tf.nn.conv2d(x, weights(2, 3, 4, 3), 1, "SAME", dilations=[3, 2], **first),
        lambda x: tf.nn.conv2d(x, weights(2, 3, 2, 6), 2, "SAME", **first),
        lambda x: tf.nn.depthwise_conv2d(x, weights(3, 2, 4, 2), [1, 1, 2, 2], "SAME", **first),
        lambda x: tf.nn.conv3d(tf.expand_dims(x, 2), weights(1, 2, 3, 4, 3), [1, 1, 1, 2, 1], "SAME", "NCDHW"),
        lambda x: tf.nn.avg_pool2d(x, [3, 2], [1, 2], "SAME", **first),
    ]
    pooled = tf.nn.max_pool2d(x, [3, 2], [1, 2], "SAME", **first)
    return [pooled, *(input_gradient(function, x) for function in forward)]


def paddings(function):
    return lambda x, w: [function(x, w, padding) for padding in ("SAME", "VALID")]


CASES = [
    Case("Conv2D", lambda x, w: [tf.nn.conv2d(x, w, [2, 3], padding) for padding in ("SAME", "VALID", EXPLICIT)],
         x=IMAGES, w=f32(4, 3, 4, 3)),
    Case("Conv2D", lambda x: [tf.nn.conv2d(x, weights(k, k, 4, 3), s, "SAME") for k, s in ((1, 2), (1, 4), (2, 5))],
         id="stride_beyond_kernel", x=IMAGES),
    Case("Conv2D", lambda x, w: [raw.Conv2D(input=x, filter=w, strides=[1, s, s, 1], padding="SAME",
                                            dilations=[1, 2, 3, 1]) for s in (1, 2)],
         id="dilated", x=IMAGES, w=f32(3, 2, 4, 3)),
    Case("Conv2D", lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), id="grouped", x=IMAGES, w=f32(3, 3, 2, 6)),
    Case("Conv2D", lambda x: tf.nn.conv2d(x, weights(3, 3, 16, 16), 2, "SAME"), id="wide", x=f32("n", "h", "w", 16)),
    Case("Conv2D", lambda x, w: tf.nn.conv2d(x, w, 1, "SAME"), id="unknown_channels", x=f32(1, 4, 4, "k"),
         w=f32(2, 2, "k", "n")),
    Case("Conv2D", lambda x, w: tf.nn.conv2d(x, w, 2, "SAME"), id="no_images", x=f32("z", 5, 5, 2), w=f32(3, 3, 2, 3)),
    Case("Conv2D", lambda x, w: tf.nn.conv1d(x, w, 2, "SAME"), id="1d", x=f32("n", "h", 2), w=f32(3, 2, 3)),
    *(
        Case("Conv2D", paddings(lambda x, w, padding: tf.nn.conv2d(x, w, 2, padding)), id=kind("n").dtype.name,
             x=kind("n", "h", "w", 2), w=kind(2, 3, 2, 3))
        for kind in (f16, f64, i32)
    ),
    Case("Conv2D Conv2DBackpropInput", lambda x: beyond_the_cpu_kernels(x), id="xla", x=f32(2, 4, 7, 6)),
    Case("Conv3D", paddings(lambda x, w, padding: tf.nn.conv3d(x, w, [1, 1, 2, 3, 1], padding)), x=VOLUMES,
         w=f32(2, 3, 2, 2, 3)),
    Case("Conv", lambda x, w: general_conv(x, w, strides=[1, 2, 1, 1]), x=IMAGES, w=f32(3, 3, 4, 6)),
    Case("Conv", lambda x, w: [general_conv(x, w, strides=[1, 2, 1, 1], batch_dims=2),
                               general_conv(x, w[None], strides=[1, 1, 2, 1, 1])],
         id="ranks", x=VOLUMES, w=f32(3, 3, 2, 3)),
    Case("DepthwiseConv2dNative",
         lambda x, w: [tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], padding) for padding in ("SAME", "VALID", EXPLICIT)],
         x=IMAGES, w=f32(3, 2, 4, 2)),
    Case("DepthwiseConv2dNative", lambda x, w: tf.nn.separable_conv2d(x, w, weights(1, 1, 4, 3), [1] * 4, "SAME",
                                                                      dilations=[2, 2]),
         id="separable", x=IMAGES, w=f32(3, 3, 4, 1)),
    Case("DepthwiseConv2dNative", lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
         id="unknown_channels", x=f32("n", "h", 5, "k"), w=f32(3, 2, "k", 2)),
    Case("FusedPadConv2D",
         lambda x, w: [raw.FusedPadConv2D(input=x, paddings=MIRROR, filter=w, mode=mode, strides=[1, 2, 1, 1],
                                          padding="SAME") for mode in ("REFLECT", "SYMMETRIC")],
         x=ONE_IMAGE, w=f32(3, 2, 4, 3)),
    Case("FusedResizeAndPadConv2D",
         lambda x, w: [raw.FusedResizeAndPadConv2D(input=x, size=[9, 6], paddings=MIRROR, filter=w, mode="REFLECT",
                                                   strides=[1] * 4, padding="VALID", resize_align_corners=aligned)
                       for aligned in (False, True)],
         x=ONE_IMAGE, w=f32(3, 2, 4, 3)),
    Case("Conv2DBackpropInput",
         lambda x: [enlarged(x, 3, 2, "SAME"), enlarged(x, 4, 2, "SAME", -1), enlarged(x, 1, 3, "SAME"),
                    enlarged(x, 3, 2, "VALID", 1), enlarged(x, 3, 2, "VALID", 2), enlarged(x, 2, 3, "VALID"),
                    enlarged(x, 3, 1, "SAME")],
         id="multiples", x=IMAGES),
    Case("Conv2DBackpropInput", lambda x, w, size: tf.nn.conv2d_transpose(x, w, size, 2, "SAME"), id="fed_sizes",
         x=f32("n", "h", "w", 2), w=f32(3, 3, 3, 2), size=Given([2, 13, 16, 3], [3, 20, 9, 3], np.int32),
         constant=["w"]),
    Case("Conv2DBackpropInput",
         lambda x, w: raw.Conv2DBackpropInput(input_sizes=[7, 8], filter=w, out_backprop=x, strides=[1, 2, 2, 1],
                                              padding="SAME"),
         id="spatial_sizes", x=f32("n", 4, 4, 2), w=f32(3, 3, 3, 2)),
    Case("Conv2DBackpropInput",
         lambda x, w: [input_gradient(lambda x, p=padding: tf.nn.conv2d(x, w, [2, 3], p), x)
                       for padding in ("SAME", "VALID", EXPLICIT)],
         id="gradient", x=IMAGES, w=f32(4, 2, 4, 3)),
    Case("Conv3DBackpropInputV2",
         paddings(lambda x, w, padding: input_gradient(lambda x: tf.nn.conv3d(x, w, [1, 1, 2, 3, 1], padding), x)),
         x=VOLUMES, w=f32(2, 3, 2, 2, 3)),
    Case("DepthwiseConv2dNativeBackpropInput",
         paddings(lambda x, w, p: input_gradient(lambda x: tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], p), x)),
         x=IMAGES, w=f32(3, 2, 4, 2)),
    Case("Conv2DBackpropFilter", paddings(lambda x, w, padding: tf.gradients(tf.nn.conv2d(x, w, 2, padding) ** 2, w)),
         x=IMAGES, w=f32(3, 2, 4, 3)),
    Case("Conv3DBackpropFilterV2", lambda x, w: tf.gradients(tf.nn.conv3d(x, w, [1, 1, 2, 3, 1], "SAME") ** 2, w),
         x=VOLUMES, w=f32(2, 3, 2, 2, 3)),
    Case("DepthwiseConv2dNativeBackpropFilter",
         lambda x, w: tf.gradients(tf.nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME") ** 2, w),
         x=IMAGES, w=f32(3, 2, 4, 2)),
]  # fmt: skip
