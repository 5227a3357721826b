"""Arithmetic, reductions and Einsum on generated shapes, types and attributes, against TensorFlow."""

import numpy as np
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, mutually_broadcastable_shapes, valid_tuple_axes

from support.oracle import Given, assert_matches_tf, f64, tensor
from support.values import INTEGERS, each, extremes

DTYPES = st.sampled_from([*INTEGERS, "float32", "float64"])


def operand(dtype, shape):
    return extremes(dtype, *shape, nonzero=True) if dtype in INTEGERS else tensor(dtype, *shape, low=0.5, high=2)


@given(DTYPES, mutually_broadcastable_shapes(num_shapes=2, min_side=0, max_side=3, max_dims=4))
def test_binary_ops_broadcast(dtype, shapes):
    x, y = (operand(dtype, shape) for shape in shapes.input_shapes)
    assert_matches_tf(lambda x, y: each("Sub FloorDiv FloorMod Maximum Less", x, y), x=x, y=y)


@given(DTYPES, array_shapes(min_side=0, max_side=3, max_dims=4), st.booleans(), st.data())
def test_reductions(dtype, shape, keep, data):
    axes = Given(data.draw(valid_tuple_axes(len(shape))), dtype=np.int32)
    x = operand(dtype, shape)
    assert_matches_tf(lambda x, axes: each("Sum Prod Mean Min", x, axes, keep_dims=keep), x=x, axes=axes)


@given(st.lists(st.text("abcd", max_size=3), min_size=1, max_size=2), st.data())
def test_einsum(terms, data):
    labels = data.draw(st.permutations(sorted(set("".join(terms)))))
    equation = f"{','.join(terms)}->{''.join(labels[: data.draw(st.integers(0, len(labels)))])}"
    sizes = {"a": "n", "b": 1, "c": 3, "d": 2}
    operands = {f"x{i}": f64(*map(sizes.get, term)) for i, term in enumerate(terms)}
    assert_matches_tf(lambda **x: tf.raw_ops.Einsum(inputs=list(x.values()), equation=equation), **operands)
