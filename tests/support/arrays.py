"""Operands that the cases of array ops share."""

from functools import partial

import numpy as np
import tensorflow as tf

from support.oracle import Given, Input

ints, longs = partial(Given, dtype=np.int32), partial(Given, dtype=np.int64)
ODD_TYPES = (tf.bool, tf.int16, tf.uint64, tf.float16)


def words(*shape):
    return Input(object, shape, lambda rng, size: rng.choice(np.array(["", "a", "b", "ab", "é"], object), size))


def in_types(function, x, dtypes=ODD_TYPES):
    """`function` of `x` in each type."""
    return [function(tf.cast(x, dtype)) for dtype in dtypes]


def with_shape(x):
    """Checks shape inference too, since the passes fold a shape that is known."""
    return x, tf.raw_ops.Shape(input=x)


def unranked(x):
    """`x` with a rank that is not known before it runs."""
    shape = tf.raw_ops.Shape(input=x)
    return tf.reshape(x, tf.boolean_mask(shape, tf.cast(shape, tf.float32) >= 0))


def spelled_out(x):
    """The elements and the shape of a result whose rank may be unknown."""
    return tf.reshape(x, [-1]), tf.raw_ops.Shape(input=x)
