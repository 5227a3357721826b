"""Generated slices, reshapes, gathers, scatters and bands, against TensorFlow."""

import math

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from support.arrays import ints, with_shape
from support.oracle import QUICK, Case, Given, f32, i32, i64

bounds = st.none() | st.integers(-7, 7) | st.sampled_from([-(2**31), 2**31 - 1])
slices = st.builds(slice, bounds, bounds, st.none() | st.integers(-3, 3).filter(bool))
sizes = st.lists(st.integers(0, 4), min_size=2, max_size=3)


def check(function, **arguments):
    """On dynamic shapes only: the table of cases has the static variants."""
    Case("", function, **arguments).check(QUICK[:2])


@given(st.lists(slices | st.none(), max_size=2), st.booleans(), st.lists(slices | st.integers(-3, 2), max_size=1))
def test_strided_slice(head, has_ellipsis, tail):
    index = (*head, ..., *tail) if has_ellipsis or tail else (*head,)
    check(lambda x: with_shape(x[index]), x=f32("z", "k", 3))


@given(st.data())
def test_slice_with_fed_bounds(data):
    vectors = st.lists(st.integers(-8, 8), min_size=2, max_size=2)
    step = data.draw(st.integers(-3, 3).filter(bool))
    check(
        lambda x, i, stride: [with_shape(x[i[0] : i[1] : step]), x[i[0] : i[1] : stride]],
        x=f32("t"),
        i=ints(data.draw(vectors), data.draw(vectors)),
        stride=ints(step, -step),
    )


@given(st.permutations(range(3)), st.booleans(), sizes)
def test_reshape_to_sizes_that_may_be_zero(order, is_open, runs):
    def function(x):
        shape = [-1 if is_open and axis == 2 else tf.shape(x)[axis] for axis in order]
        return with_shape(tf.reshape(x, shape))

    check(function, x=f32("a", "b", 2), sizes={"a": runs[:2], "b": (runs[-1], 1)})


@given(st.integers(-50, 50), st.integers(0, 60), st.sampled_from([0.1, -0.1, 0.3, 1 / 3, -0.7, 1e-3]))
def test_float_range_that_ends_on_a_step(first, count, step):
    bounds = [first * step, (first + count) * step, step]
    check(lambda x: tf.range(x[0], x[1], x[2]), x=Given(bounds), tolerance=1e-6)


@given(st.data(), st.lists(st.integers(1, 3), min_size=1, max_size=4), st.lists(st.integers(0, 2), max_size=2))
def test_gather(data, shape, extra):
    axis = data.draw(st.integers(0, len(shape) - 1))
    batch = data.draw(st.integers(0, axis))
    check(
        lambda x, i: with_shape(tf.raw_ops.GatherV2(params=x, indices=i, axis=axis, batch_dims=batch)),
        x=f32(*shape),
        i=i32(*shape[:batch], *extra, low=0, high=shape[axis]),
    )


@given(st.sampled_from(["update", "add", "sub", "max", "min"]), st.integers(1, 3), st.integers(0, 20))
def test_scatter_with_repeats(kind, depth, count):
    check(
        getattr(tf, f"tensor_scatter_nd_{kind}"),
        tensor=i64("n", 2, 3),
        indices=i32(count, depth, low=0, high=2),
        updates=i64(count, *(2, 3)[depth - 1 :]),
    )


@given(st.data(), st.integers(1, 4), st.integers(1, 4), st.lists(st.sampled_from(["LEFT", "RIGHT"]), min_size=2))
def test_bands(data, rows, columns, sides):
    k = sorted(data.draw(st.lists(st.integers(1 - rows, columns - 1), min_size=2, max_size=2)))
    options = {"k": k, "align": "_".join(sides[:2])}

    def function(x):
        packed = tf.linalg.diag_part(x, padding_value=math.inf, **options)
        square = tf.linalg.diag(packed, padding_value=7, **options)
        return packed, square, tf.linalg.set_diag(-x, packed, **options)

    check(function, x=f32(2, rows, columns))


@given(st.lists(st.integers(0, 5), max_size=12), st.sampled_from(["sum", "prod", "max", "min", "mean"]))
def test_sorted_segments(ids, kind):
    check(getattr(tf.math, f"segment_{kind}"), data=f32(len(ids), "n"), segment_ids=ints(np.sort(ids)))
