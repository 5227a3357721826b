"""Windows and resizings of generated sizes."""

import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from op_cases.convolution import input_gradient
from op_cases.resizing import conventions

from support.oracle import Case, Variant, f32, weights


def pairs(low, high):
    return st.lists(st.integers(low, high), min_size=2, max_size=2)


def check(function, **arguments):
    """Only as users convert: the op tables cover the other variants."""
    Case("", function, **arguments).check([Variant(None)])


PADDINGS = st.sampled_from(["SAME", "VALID"])


@given(kernel=pairs(1, 4), strides=pairs(1, 5), padding=PADDINGS, heights=pairs(4, 12), widths=pairs(4, 12))
def test_windows(kernel, strides, padding, heights, widths):
    def conv(x):
        return tf.nn.conv2d(x, weights(*kernel, 2, 3), strides, padding)

    def function(x):
        pools = [pool(x, kernel, strides, padding) for pool in (tf.nn.max_pool2d, tf.nn.avg_pool2d)]
        patches = tf.image.extract_patches(x, [1, *kernel, 1], [1, *strides, 1], [1] * 4, padding)
        return [conv(x), input_gradient(conv, x), *pools, patches]

    check(function, x=f32("n", "h", "w", 2), sizes={"h": heights, "w": widths})


@given(old=pairs(1, 60), new=pairs(1, 120))
def test_nearest_pixel(old, new):
    check(lambda x: conventions("ResizeNearestNeighbor")(x, new), x=f32("n", *old, 1), tolerance=0)


@given(op=st.sampled_from(["ResizeBilinear", "ResizeBicubic", "ResizeArea"]), old=pairs(2, 16), new=pairs(1, 24))
def test_interpolation(op, old, new):
    check(lambda x: conventions(op)(x, new), x=f32("n", *old, 1))
