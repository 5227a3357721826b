"""Transformers for text and images."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops
from numpy.random import Generator

from models.recipe import Recipe, as_if_trained, image_recipe, tokens


def bert(rng: Generator) -> Recipe:
    ids, mask = (keras.Input((None,), dtype="int32", name=name) for name in ("ids", "mask"))
    places = layers.Lambda(lambda t: tf.range(tf.shape(t)[1])[None], output_shape=(None,))(ids)
    x = layers.LayerNormalization(epsilon=1e-12)(layers.Embedding(1000, 256)(ids) + layers.Embedding(128, 256)(places))
    visible = ops.cast(ops.expand_dims(mask, 1), "bool")
    for _ in range(4):
        x = layers.LayerNormalization(epsilon=1e-12)(x + layers.MultiHeadAttention(4, 64)(x, x, attention_mask=visible))
        x = layers.LayerNormalization(epsilon=1e-12)(x + layers.Dense(256)(layers.Dense(1024, "gelu")(x)))
    model = keras.Model([ids, mask], {"hidden": x, "pooled": layers.Dense(256, "tanh")(x[:, 0])})
    batches = [tokens(rng, *size, 1000) for size in ((2, 32), (3, 13))]
    return Recipe(as_if_trained(model, rng), [{"ids": t, "mask": np.sign(t)} for t in batches])


class ClassToken(layers.Layer):
    """Prepends a learned token and adds learned positions."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.token = self.add_weight((1, 1, shape[2]), "random_normal")
        self.positions = self.add_weight((1, shape[1] + 1, shape[2]), "random_normal")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.tile(self.token, [tf.shape(x)[0], 1, 1]), x], 1) + self.positions


def vit(rng: Generator) -> Recipe:
    image = keras.Input((64, 64, 3), name="image")
    x = ClassToken()(layers.Reshape((64, 96))(layers.Conv2D(96, 8, 8)(image)))
    for _ in range(3):
        y = layers.LayerNormalization(epsilon=1e-6)(x)
        x = x + layers.MultiHeadAttention(3, 32)(y, y)
        y = ops.gelu(layers.Dense(384)(layers.LayerNormalization(epsilon=1e-6)(x)), approximate=True)
        x = x + layers.Dense(96)(y)
    return image_recipe(keras.Model(image, layers.Dense(10)(layers.LayerNormalization()(x)[:, 0])), rng)
