"""Models that look up strings and ids."""

import keras
import numpy as np
from keras import layers
from numpy.random import Generator

from models.recipe import Recipe, as_if_trained, normal

WORDS = "the a cat dog sat ran on under mat tree quickly never good bad film plot café don't".split()


def tabular(rng: Generator) -> Recipe:
    cities, items = ["oslo", "lima", "são paulo", "pune"], [7, 42, 1001, 2**40]
    city, item = keras.Input((1,), dtype="string", name="city"), keras.Input((1,), dtype="int64", name="item")
    age, stats = keras.Input((1,), name="age"), keras.Input((3,), name="stats")
    ids = [
        layers.StringLookup(vocabulary=cities)(city),
        layers.IntegerLookup(vocabulary=items)(item),
        layers.Discretization([18.0, 30.0, 45.0, 65.0])(age),
    ]
    wide = [
        layers.StringLookup(vocabulary=cities, output_mode="one_hot")(city),
        layers.Normalization(mean=[1.0, -2.0, 0.5], variance=[4.0, 9.0, 0.25])(stats),
    ]
    x = layers.Concatenate()([*(20 * layers.Flatten()(layers.Embedding(5, 8)(i)) for i in ids), *wide])
    model = keras.Model([city, item, age, stats], layers.Dense(2)(layers.Dense(32, "relu")(x)))
    feeds = [
        {
            "city": np.resize(rng.permutation([*cities, "unseen"]), (n, 1)),
            "stats": normal(rng, n, 3),
            "item": np.resize(rng.permutation([*items, 5]), (n, 1)),
            "age": np.resize(np.float32([30, 5, 18, 44.5, 65, 90, 50]), (n, 1)),
        }
        for n in (2, 7)
    ]
    return Recipe(as_if_trained(model, rng), feeds)


def text_vectorization(rng: Generator) -> Recipe:
    text = keras.Input((1,), dtype="string", name="text")
    ids = layers.TextVectorization(vocabulary=[w.replace("'", "") for w in WORDS], output_sequence_length=10)(text)
    x = layers.GlobalAveragePooling1D()(layers.Embedding(32, 16, mask_zero=True)(ids))
    model = as_if_trained(keras.Model(text, {"ids": ids, "logits": layers.Dense(3)(20 * x)}), rng)
    lines = (["The cat sat on the mat."], ["Good film,  BAD plot!", " don't\tgo: café ", " ".join(WORDS)])
    return Recipe(model, [{"text": np.array(batch)[:, None]} for batch in lines])
