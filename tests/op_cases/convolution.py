import tensorflow as tf

from support.oracle import Case, Given, f32, weights

CASES = [
    Case(
        "Conv2DBackpropInput",
        lambda x, size: tf.nn.conv2d_transpose(x, weights(3, 3, 3, 2), size, 2, "SAME"),
        x=f32("n", "h", "w", 2),
        size=Given([2, 13, 16, 3], [3, 20, 9, 3], "int32"),
        constant=(),
    ),
    Case(
        "Conv2DBackpropInput",
        lambda x: tf.nn.conv2d_transpose(
            x, weights(3, 3, 3, 2), [tf.shape(x)[0], tf.shape(x)[1] * 2, tf.shape(x)[2] * 2, 3], 2, "SAME"
        ),
        x=f32("n", "h", "w", 2),
    ),
]
