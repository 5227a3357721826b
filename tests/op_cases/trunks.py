"""Patterns that the rules for convolutions rewrite, as TensorFlow and Keras spell them."""

import keras
import numpy as np
import tensorflow as tf

from support.oracle import Case, Given, f32, weights

SPECIAL = Given([[np.nan, np.inf, -np.inf], [0, -3, 3], [-0.5, 1e30, -1e30]] * 6)


def conv(x, filters, size=3, **options):
    return tf.nn.conv2d(x, weights(size, size, x.shape[-1], filters) / 4, **{"strides": 1, "padding": "SAME"} | options)


def causal(x, rate):
    padded = tf.pad(x, [[0, 0], [2 * rate, 0], [0, 0]])
    return tf.tanh(tf.nn.convolution(padded, weights(3, 8, 8) / 4, dilations=rate) + weights(8)) + x


def norm(x):
    size = x.shape[-1]
    return tf.nn.batch_normalization(x, weights(size), abs(weights(size)) + 1, 0.5, weights(size) + 2, 1e-3)


def atrous_block(x):
    return tf.nn.with_space_to_batch(
        x, [2, 3], "SAME", lambda y, *_, **__: tf.nn.relu(norm(conv(y, 4, padding="VALID"))), filter_shape=[3, 3]
    )


CASES = [
    Case("SpaceToBatchND Conv2D", atrous_block, id="norm_inside", x=f32("n", "h", "w", 3)),
    Case("SpaceToBatchND Conv2D", lambda x: causal(causal(x, 2), 8), id="causal", x=f32("n", "t", 8)),
    Case("SpaceToBatchND DepthwiseConv2dNative",
         lambda x: tf.nn.depthwise_conv2d(x, weights(2, 3, 8, 1), [1] * 4, "SAME", dilations=[5, 5]),
         id="wider_than_the_image", x=f32("n", "h", "w", 8)),
    Case("SpaceToBatchND Conv3D", lambda x: tf.nn.convolution(x, weights(2, 2, 3, 8, 4) / 4, 1, "SAME", dilations=2),
         id="volume", x=f32("n", "t", "m", 5, 8)),
    Case("SpaceToBatchND MaxPool", lambda x: tf.nn.pool(x, [2, 2], "MAX", padding="VALID", dilations=[2, 2]),
         id="pool", x=f32("n", "h", "w", 3)),
    Case("Pad Conv2D", lambda x: conv(tf.pad(x, [[0, 0], [4, 5], [6, 0], [0, 0]]), 8, 2, padding="VALID"),
         id="wider_than_the_kernel", x=f32("n", "h", "w", 8)),
    Case("Tile Conv2D", lambda x: conv(keras.layers.UpSampling2D((2, 3))(conv(x, 8)), 2), id="upsampling",
         x=f32("n", "h", "w", 3)),
    Case("AvgPool Conv2D", lambda x: tf.nn.avg_pool2d(tf.nn.relu(conv(x, 5)), 3, 2, "SAME"), id="odd_channels",
         x=f32("n", "h", "w", 3)),
    Case("AvgPool3D", lambda x: tf.nn.avg_pool3d(x, 2, 2, "SAME"), id="whole_blocks", x=f32("z", "t", 3, 4, 8),
         since=14),
    Case("Mean Max", lambda x: [reduce(conv(x, 8), [1, 2]) for reduce in (tf.reduce_mean, tf.reduce_max)],
         id="global_pools", x=f32("z", "h", "w", 3)),
    Case("Relu6", lambda x: [keras.ops.hard_sigmoid(x), keras.ops.hard_silu(x)], id="hard_activations", x=SPECIAL),
    Case("Relu Neg", lambda x: tf.nn.relu(x) - [0.5, -2, 3] * tf.nn.relu(-x), id="prelu", x=SPECIAL),
    Case("Maximum Minimum", lambda x: [tf.maximum(x, 0), tf.maximum(x, x / 4), tf.minimum(tf.maximum(x, -1), 2)],
         id="rectifiers", x=SPECIAL),
]  # fmt: skip
