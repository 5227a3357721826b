"""Layers and operations whose operands are no floats."""

import numpy as np
import pytest
import tensorflow as tf

import tfport
from support.keras_models import both, keras_2, keras_3, quiet, randomize
from support.runtime import assert_close, run_onnx
from tfport.importer import ReadOptions
from tfport.importer.keras.reader import read
from tfport.importer.refusals import NeedsFrameworkError

pytestmark = quiet

SHAPE = (2, 4, 3)


def saved(keras, dtype, function, folder):
    x = keras.Input(SHAPE[1:], dtype=dtype, name="x")
    model = randomize(keras.Model(x, function(x)))
    model.save(str(path := folder / ("model.keras" if keras is keras_3 else "model.h5")))
    return model, path


def assert_same(keras, dtype, function, folder):
    """On numbers whose sums and products overflow 8 bits."""
    model, path = saved(keras, dtype, function, folder)
    read(path, ReadOptions())  # it would raise where Keras has to step in
    numbers = np.random.default_rng(0).integers(0 if dtype == "uint8" else -80, 80, SHAPE)
    array = {"bool": numbers > 0, "float32": np.float32(numbers / 10)}.get(dtype, numbers).astype(dtype)
    results = run_onnx(tfport.convert(path).to_bytes(), {"x": array})
    for (name, got), want in zip(results.items(), model(tf.constant(array), training=False), strict=True):
        assert_close(got, np.asarray(want), 1e-4, name)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int32", "int64"])
def test_operations_of_keras_3(dtype, tmp_path):
    ops = keras_3.ops
    unary = "arctan ceil exp hard_sigmoid hard_silu isfinite normalize sigmoid softmax square tanh"
    reductions = "cumsum logsumexp mean prod std sum"

    def function(x):
        return [
            *(getattr(ops, name)(x) for name in unary.split()),
            *(getattr(ops, name)(x, axis=1) for name in reductions.split()),
            *(ops.divide(x, 3), ops.divide(x, 2.5), ops.mod(x, 300), ops.arctan2(x, 2), ops.clip(x, 0, 9)),
        ]

    assert_same(keras_3, dtype, function, tmp_path)


def test_floor_division_of_floats(tmp_path):
    assert_same(keras_3, "float32", lambda x: [x // 0.1, x // -0.3, x // 0.0], tmp_path)


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_layers_of_keras_3(dtype, tmp_path):
    layers = keras_3.layers

    def function(x):
        kinds = [layers.Activation("sigmoid"), layers.Activation("relu"), layers.Softmax(), layers.LeakyReLU()]
        kinds += [layers.GlobalAveragePooling1D(), layers.EinsumDense("abc,cd->abd", (4, 2)), layers.GRU(2)]
        return [*(layer(x) for layer in kinds), layers.Average()([x, x[:, ::-1]])]

    assert_same(keras_3, dtype, function, tmp_path)


@both
@pytest.mark.parametrize("method", ["bilinear", "nearest"])
def test_resizing_an_image_of_bytes(keras, method, tmp_path):
    def function(x):
        image, layers = x[..., None], keras.layers
        return [layers.Resizing(7, 5, method)(image), layers.UpSampling2D(interpolation=method)(image)]

    assert_same(keras, "uint8", function, tmp_path)


def test_tensorflow_functions_in_keras_2(tmp_path):
    def function(x):
        padded = tf.pad(x, [[0, 0], [1, 1], [0, 0]], constant_values=tf.reduce_max(x))
        return [tf.reduce_sum(x, 1), x / 3, tf.nn.leaky_relu(x, 0.3), padded]

    assert_same(keras_2, "int8", function, tmp_path)


@pytest.mark.parametrize(
    "keras, function, reason",
    [
        (keras_3, lambda x: keras_3.layers.LayerNormalization()(x), "its input is i8"),
        (keras_3, lambda x: keras_3.layers.Dot(2)([x, x]), "products of i8"),
        (keras_3, lambda x: x + keras_3.ops.cast(x, "uint32"), "mixes the types"),
        (keras_2, lambda x: keras_2.layers.GlobalAveragePooling1D()(x), "its input is i8"),
    ],
)
def test_what_releases_differ_in_is_left_to_keras(keras, function, reason, tmp_path):
    with pytest.raises(NeedsFrameworkError, match=reason):
        read(saved(keras, "int8", function, tmp_path)[1], ReadOptions())
