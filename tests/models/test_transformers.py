"""Transformer layers as Keras 2, Keras 3 and plain TensorFlow write them: right, and fused."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import tfport
from support.runtime import assert_close, count_ops, run_onnx

TOKENS, IMAGES = (None, None, 8), (None, None, None, 8)
RANDOM_AFFINE = {"gamma_initializer": "normal", "beta_initializer": "normal"}


def self_attention(layer):
    return lambda x: layer(x, x, attention_mask=x[:, None, :, 0] > 0.5, use_causal_mask=True)


def hugging_face_attention():
    query, key, value, output = (tf_keras.layers.Dense(8, bias_initializer="normal") for _ in range(4))

    def call(x):
        batch = tf.shape(x)[0]
        q, k, v = (tf.transpose(tf.reshape(f(x), (batch, -1, 2, 4)), (0, 2, 1, 3)) for f in (query, key, value))
        mask = (1 - tf.cast(x[:, None, None, :, 0] > 0, tf.float32)) * tf.float32.min
        mixed = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / tf.sqrt(4.0) + mask + 1e-9) @ v
        return output(tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (batch, -1, 8)))

    return call


def heads_first(x, heads):
    return tf.transpose(tf.reshape(x, (tf.shape(x)[0], -1, heads, 4)), (0, 2, 1, 3))


def joined(mixed):
    return tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (tf.shape(mixed)[0], -1, mixed.shape[1] * 4))


def projections(*widths):
    return [tf_keras.layers.Dense(width, bias_initializer="normal") for width in widths]


def causal(x):
    positions = tf.range(tf.shape(x)[1])
    return tf.cast(positions[:, None] >= positions, tf.float32)[None, None]


def padding(x):
    return tf.cast(x[:, None, None, :, 0] < 0, tf.float32)


def gpt2_attention(gain=1.0, is_padded=True):
    """A padded first token attends to the later ones, and so does any token whose scores are huge."""
    layers = projections(8, 8, 8)

    def call(x):
        q, k, v = (heads_first(layer(x), 2) for layer in layers)
        scores = tf.matmul(q * gain, k, transpose_b=True) / 2 * causal(x) - 1e4 * (1 - causal(x))
        return joined(tf.nn.softmax(scores - 1e4 * padding(x) if is_padded else scores) @ v)

    return call


def whisper_attention(is_masked):
    layers = projections(8, 8, 8)

    def call(x):
        batch, length = tf.shape(x)[0], tf.shape(x)[1]
        q, k, v = (tf.reshape(heads_first(layer(x), 2), (batch * 2, -1, 4)) for layer in layers)
        scores = tf.matmul(q, k, transpose_b=True)
        if is_masked:
            scores = tf.reshape(scores, (batch, 2, length, length)) + (causal(x) - 1) * 1e8
            scores = tf.reshape(scores, (batch * 2, length, length))
        return joined(tf.reshape(tf.nn.softmax(scores) @ v, (batch, 2, length, 4)))

    return call


def llama_attention():
    """With a cache, and two heads of queries for each of keys."""
    query, *layers = projections(16, 8, 8)

    def call(x):
        k, v = (tf.concat([heads_first(x[:, 1:], 2), heads_first(layer(x), 2)], 2) for layer in layers)
        scores = tf.matmul(heads_first(query(x), 4), tf.repeat(k, 2, 1), transpose_b=True)
        return joined(tf.nn.softmax(scores) @ tf.repeat(v, 2, 1))

    return call


def gemma_attention(key_heads):
    query, *layers = projections(16, 4 * key_heads, 4 * key_heads)

    def call(x):
        batch, length, mask = tf.shape(x)[0], tf.shape(x)[1], (causal(x) > padding(x))[:, None]
        q = tf.reshape(query(x), (batch, length, key_heads, 4 // key_heads, 4))
        k, v = (tf.reshape(layer(x), (batch, length, key_heads, 4)) for layer in layers)
        weights = keras.layers.Softmax()(tf.einsum("btkgh,bskh->bkgts", q, k), mask=mask)
        return tf.reshape(tf.einsum("bkgts,bskh->btkgh", weights, v), (batch, length, 16))

    return call


LAYERS = {
    "layer norm": (lambda: keras.layers.LayerNormalization(**RANDOM_AFFINE), TOKENS, "LayerNormalization"),
    "layer norm 2": (lambda: tf_keras.layers.LayerNormalization(**RANDOM_AFFINE), TOKENS, "LayerNormalization"),
    "rms norm": (keras.layers.RMSNormalization, TOKENS, "RMSNormalization"),
    "group norm": (lambda: keras.layers.GroupNormalization(2, **RANDOM_AFFINE), IMAGES, "InstanceNormalization"),
    "group norm 2": (lambda: tf_keras.layers.GroupNormalization(2, **RANDOM_AFFINE), IMAGES, "InstanceNormalization"),
    "gelu": (lambda: keras.layers.Dense(4, "gelu"), TOKENS, "Gelu"),
    "approximate gelu": (lambda: lambda x: tf.nn.gelu(x, approximate=True), TOKENS, "Gelu"),
    "attention": (lambda: self_attention(keras.layers.MultiHeadAttention(2, 4)), TOKENS, "Attention"),
    "with dropout": (lambda: self_attention(keras.layers.MultiHeadAttention(2, 4, dropout=0.1)), TOKENS, "Attention"),
    "grouped queries": (lambda: self_attention(keras.layers.GroupQueryAttention(4, 4, 2)), TOKENS, "Attention"),
    "attention 2": (lambda: self_attention(tf_keras.layers.MultiHeadAttention(2, 4)), TOKENS, "Attention"),
    "hugging face": (hugging_face_attention, TOKENS, "Attention"),
    "gpt-2": (lambda: gpt2_attention(is_padded=False), TOKENS, "Attention"),
    "gpt-2 with huge scores": (lambda: gpt2_attention(2.0**20, is_padded=False), TOKENS, "Attention"),
    "whisper's encoder": (lambda: whisper_attention(is_masked=False), TOKENS, "Attention"),
    "whisper's decoder": (lambda: whisper_attention(is_masked=True), TOKENS, "Attention"),
    "llama": (llama_attention, TOKENS, "Attention"),
    "gemma": (lambda: gemma_attention(2), TOKENS, "Attention"),
    "gemma with one key head": (lambda: gemma_attention(1), TOKENS, "Attention"),
}


@pytest.mark.parametrize(("make", "shape", "operator"), LAYERS.values(), ids=LAYERS)
def test_layer(make, shape, operator):
    keras.utils.set_random_seed(0)
    layer, rng = make(), np.random.default_rng(0)
    feeds = [rng.standard_normal([size or unknown for size in shape], np.float32) for unknown in (2, 5)]
    layer(feeds[0])
    function = tf.function(lambda x: layer(x), autograph=False).get_concrete_function(tf.TensorSpec(shape, name="x"))
    for opset in (None, 23):
        model = tfport.convert(function, opset=opset).to_bytes()
        for x in feeds:
            (got,) = run_onnx(model, {"x": x}).values()
            assert_close(got, function(x).numpy(), 1e-4)
    assert count_ops(model)[operator] == 1
    assert "Tile" not in count_ops(model)


def test_padded_first_token_of_gpt2_attends_to_the_later_ones():
    """Its scores are rounded to a thousandth, by the mask."""
    keras.utils.set_random_seed(0)
    layer, x = gpt2_attention(), np.random.default_rng(0).standard_normal((2, 5, 8), np.float32)
    layer(x)
    function = tf.function(layer, autograph=False).get_concrete_function(tf.TensorSpec(TOKENS, name="x"))
    model = tfport.convert(function, opset=23).to_bytes()
    for x[:, :, 0] in ([-1, -1, 1, 1, 1], [1, 1, 1, -1, -1]):
        assert_close(*run_onnx(model, {"x": x}).values(), function(x).numpy(), 3e-3)
    assert count_ops(model)["Attention"] == 1
