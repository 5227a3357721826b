"""Models of sequences: causal convolutions, recurrent layers and a decoding loop."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from numpy.random import Generator

from models.recipe import Recipe, as_if_trained, normal, tokens


def series_recipe(model: Any, rng: Generator) -> Recipe:
    return Recipe(as_if_trained(model, rng), [{"series": normal(rng, *size, 8)} for size in ((1, 40), (3, 17))])


def causal_conv1d(rng: Generator) -> Recipe:
    series = keras.Input((None, 8), name="series")
    x = layers.Conv1D(32, 1)(series)
    for rate in (1, 2, 4, 8):
        gates = [
            layers.Conv1D(32, 3, padding="causal", dilation_rate=rate, activation=activation)(x)
            for activation in ("tanh", "sigmoid")
        ]
        x = x + layers.Conv1D(32, 1)(layers.Multiply()(gates))
    return series_recipe(keras.Model(series, layers.Conv1D(4, 1)(x)), rng)


def recurrent(library: Any, kind: str, rng: Generator) -> Recipe:
    series, layer = library.Input((None, 8), name="series"), getattr(library.layers, kind)
    x = layer(32)(layer(64, return_sequences=True)(series))
    return series_recipe(library.Model(series, library.layers.Dense(4, name="logits")(x)), rng)


def bilstm_masked(rng: Generator) -> Recipe:
    ids = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Embedding(500, 32, embeddings_initializer=keras.initializers.RandomNormal(0, 1), mask_zero=True)(ids)
    x = layers.Bidirectional(layers.LSTM(48, return_sequences=True))(x)
    x = layers.Bidirectional(layers.LSTM(32))(x, mask=ops.not_equal(ids, 0))  # Keras 3.16 RNNs do not pass masks on
    model = as_if_trained(keras.Model(ids, layers.Dense(5)(x)), rng)
    return Recipe(model, [{"ids": tokens(rng, *size, 500)} for size in ((2, 9), (4, 21))])


class GreedyDecoder(tf.Module):
    """Reads the prompt, then feeds itself until every row has produced an end token (0 to 3) or `limit` steps pass."""

    def __init__(self, rng: Generator) -> None:
        self.embedding = tf.Variable(normal(rng, 40, 32))
        self.mix = tf.Variable(normal(rng, 64, 32, scale=0.12))
        self.head = tf.Variable(normal(rng, 32, 40))

    @tf.function(input_signature=[tf.TensorSpec((None, None), tf.int32), tf.TensorSpec((), tf.int32)])
    def serve(self, prompt: tf.Tensor, limit: tf.Tensor) -> dict[str, tf.Tensor]:
        batch, length = tf.unstack(tf.shape(prompt))

        def step(i: Any, last: Any, state: Any, done: Any, ids: Any, scores: Any) -> tuple[Any, ...]:
            token = tf.cond(i < length, lambda: prompt[:, i], lambda: last)
            state = tf.tanh(tf.concat([tf.gather(self.embedding, token), state], 1) @ self.mix)
            logits = tf.nn.log_softmax(state @ self.head)
            last = tf.where(done, 0, tf.argmax(logits, 1, tf.int32))
            done |= (last < 4) & (i >= length)
            return i + 1, last, state, done, ids.write(i, last), scores.write(i, tf.reduce_max(logits, 1))

        arrays = [tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=[None]) for dtype in (tf.int32, tf.float32)]
        start = (0, prompt[:, 0], tf.zeros((batch, 32)), tf.zeros([batch], tf.bool), *arrays)
        *_, ids, scores = tf.while_loop(lambda i, _, __, done, *___: (i < limit) & ~tf.reduce_all(done), step, start)
        return {"ids": tf.transpose(ids.stack()), "scores": tf.transpose(scores.stack())}


def greedy_decoder(rng: Generator) -> Recipe:
    feeds = [
        {"prompt": rng.integers(4, 40, size, np.int32), "limit": np.array(limit, np.int32)}
        for size, limit in (((1, 3), 60), ((4, 6), 10))
    ]
    return Recipe(GreedyDecoder(rng), feeds)
