"""Values at which a kernel's small error, or a rewrite, would change the result altogether."""

import numpy as np
import onnx
import pytest
import tensorflow as tf

import tfport
from support.oracle import Given, assert_matches_tf, f32, weights
from support.runtime import count_ops, run_onnx

FAR_BELOW = Given([[-19, -25, -18.5, -22]], [[-17, -18, -30, -21], [-40, -41, -42, -43]])
SATURATING = Given(np.linspace(8, 9.1, 400), -np.linspace(8, 9.1, 300))


def shares(y):
    return y / tf.reduce_sum(y, -1, keepdims=True)


def through_loop(y):
    return tf.while_loop(lambda i, _: i < tf.shape(y)[0], lambda i, z: (i + 1, z + y), (0, y))[1]


WAYS = {
    "top_k": lambda y: tf.math.top_k(y, 2).values,
    "product": lambda y: y * y[:, ::-1],
    "select": lambda y: tf.where([True, False, True, True], y, 2 * y),
    "reduction": lambda y: tf.reduce_max(tf.reshape(y, [-1, 2, 2]), 1),
    "positive weights": lambda y: y @ np.abs(weights(4, 3)),
    "branch": lambda y: tf.cond(tf.shape(y)[0] > 1, lambda: y + y, lambda: y),
    "loop": through_loop,
    "map": lambda y: tf.map_fn(lambda row: row * 3, y),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_tiny_sigmoid_keeps_its_digits(way):
    assert_matches_tf(lambda x: shares(WAYS[way](tf.sigmoid(x))), x=FAR_BELOW, tolerance=1e-4)


def test_a_sigmoid_inside_a_loop_keeps_its_digits():
    assert_matches_tf(lambda x: tf.math.log(tf.map_fn(tf.sigmoid, x)), x=FAR_BELOW)


@pytest.mark.parametrize("squash", [tf.tanh, lambda x: tf.sigmoid(2 * x) * 2 - 1])
@pytest.mark.parametrize("after", [tf.asin, lambda y: tf.sqrt(1 - y * y), lambda y: ((y + 1) / 2) ** 2.2])
def test_a_saturated_function_stays_in_its_range(squash, after):
    def is_defined(x):
        return ~tf.math.is_nan(after(squash(x)))

    model = tfport.convert(tf.function(is_defined), input_signature=[tf.TensorSpec([None], name="x")])
    for x in SATURATING.arrays:
        assert all(y.all() for y in run_onnx(model.to_bytes(), {"x": x}).values())


def test_a_trunk_keeps_the_fast_kernels():
    function = tf.function(lambda x: shares(tf.exp(tf.tanh(tf.nn.swish(x) @ weights(4, 4)) @ weights(4, 3))))
    found = count_ops(tfport.convert(function, input_signature=[tf.TensorSpec([None, 4])]).to_bytes())
    assert found["Sigmoid"] == found["Tanh"] == 1 and not found["Clip"]


def test_a_division_by_zero_in_a_branch_that_is_not_taken():
    def divide(x):
        return tf.cond(x[0] > 99, lambda: x // 0 + x % 0, lambda: x)

    assert_matches_tf(divide, x=Given([1, 2], [3], np.int32))


def test_integer_reciprocals():
    def function(a, b):
        return tf.truncatediv(1, a) * b, (1 // a) * b, tf.truncatemod(1, a)

    assert_matches_tf(function, a=Given([2, 1, -1, -3], dtype=np.int32), b=Given([6, 7, 8, 9], dtype=np.int32))


def test_top_k_never_asks_onnx_for_nothing():
    def function(x):
        return tf.math.top_k(x, 0), tf.math.top_k(x, tf.minimum(2, tf.shape(x)[1])), tf.sort(x)

    assert_matches_tf(function, x=f32(2, "z"))
    proto = tfport.convert(tf.function(function), input_signature=[tf.TensorSpec([2, None])]).to_proto()
    makers = {name: node.op_type for node in proto.graph.node for name in node.output}
    assert {makers[node.input[1]] for node in proto.graph.node if node.op_type == "TopK"} == {"Max"}
    onnx.checker.check_model(proto, full_check=True)


def test_strings_that_are_not_utf_8_get_a_warning():
    function = tf.function(lambda text: tf.equal(text, b"caf\xe9", name="is_latin"))
    with pytest.warns(tfport.TfportWarning, match="only UTF-8.*is_latin"):
        tfport.convert(function, input_signature=[tf.TensorSpec([None], tf.string)])


def test_a_global_max_pool_keeps_infinity_and_nan():
    images = np.ones((3, 2, 2, 1), np.float32) * [[[[-np.inf]]], [[[1]]], [[[2]]]]
    images[1, 0, 1] = np.nan
    assert_matches_tf(
        lambda x: tf.reduce_max(tf.nn.conv2d(x, np.ones((1, 1, 1, 8), "f"), 1, "SAME"), [1, 2]), x=Given(images)
    )


@pytest.mark.parametrize("jump", [tf.floor, tf.math.ceil, lambda y: tf.cast(y, tf.int32), lambda y: y >= 7])
def test_a_scale_is_not_folded_before_a_jump(jump):
    rows = np.arange(50).repeat(10).reshape(50, 10)
    assert_matches_tf(lambda x: jump(x @ np.ones((10, 1), np.float32) / 10), x=Given(rows, rows + 50))


def test_what_may_fail_stays_in_a_loop_without_trips():
    def function(x):
        return tf.while_loop(
            lambda i, _: i < tf.size(x), lambda i, s: (i + 1, s + tf.reduce_sum(x * [1.0, 2, 3])), (0, 0.0)
        )

    assert_matches_tf(function, x=Given([], [1, 2, 3]), constant=())


BACK_TO_INTEGERS = {
    "cast": lambda x, size: tf.cast(tf.image.resize(x, size), tf.uint8),
    "round": lambda x, size: tf.saturate_cast(tf.round(tf.image.resize(x, size)), tf.uint8),
    "scaled": lambda x, size: tf.cast(tf.image.resize(tf.cast(x, tf.float32) / 256, size)[0] * 256, tf.uint8),
}


@pytest.mark.parametrize("way", BACK_TO_INTEGERS)
@pytest.mark.parametrize("size", [(23, 22), (5, 4)])
def test_a_resized_image_goes_back_to_the_same_integers(way, size):
    white, noise = np.full((1, 10, 7, 3), 255), np.random.default_rng(0).integers(0, 256, (1, 11, 9, 3))
    assert_matches_tf(lambda x: BACK_TO_INTEGERS[way](x, size), x=Given(white, noise, np.uint8))
